# GKE with a pool of a3-highgpu-8g nodes (8 H100 each), with ephemeral storage on local SSDs.
# Logs and store are on Filestore, since Cloud Storage's S3 interface has no conditional write.
# Create both claims, then compile with store.uri=/store data.root=/data.
cluster:
  cpu:
    image: registry.example.com/roadworks-cpu:0.1.0
  gpu:
    image: registry.example.com/roadworks-cuda:0.1.0
    node_selector:
      cloud.google.com/gke-accelerator: nvidia-h100-80gb
    tolerations:
      - {key: nvidia.com/gpu}
  env:
    MLFLOW_TRACKING_URI: http://roadworks-mlflow:5000
  claims:
    driving-logs: /data
    roadworks-store: /store

mlflow:
  image: registry.example.com/roadworks-mlflow:0.1.0
servers:
  storage_class: standard-rwo
