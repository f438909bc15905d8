# Your own H100 nodes, labelled by NVIDIA's GPU Operator, and your own S3 server.
# Create the two Secrets and the claim, then compile with store.uri=s3://roadworks/store.
cluster:
  cpu:
    image: registry.example.com/roadworks-cpu:0.1.0
  gpu:
    image: registry.example.com/roadworks-cuda:0.1.0
    node_selector:
      nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
    tolerations:
      - {key: nvidia.com/gpu}
    # A folder on each node's NVMe disk, owned by uid 1000. On Kubeflow, use scratch_claim.
    scratch_host_path: /mnt/nvme/roadworks
  image_pull_secrets: [registry-login]
  env:
    MLFLOW_TRACKING_URI: http://roadworks-mlflow:5000
    AWS_ENDPOINT_URL: https://s3.example.com
    AWS_DEFAULT_REGION: us-east-1
  secrets:
    bucket-keys: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY]
  claims:
    driving-logs: /data

mlflow:
  image: registry.example.com/roadworks-mlflow:0.1.0
  artifacts: s3://roadworks/mlflow
