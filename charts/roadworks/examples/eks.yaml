# EKS with a group of p5.48xlarge nodes (8 H100 each). IAM roles for service accounts give access
# to the bucket, so there is no key. Compile with store.uri=s3://YOUR-BUCKET/store.
cluster:
  cpu:
    image: registry.example.com/roadworks-cpu:0.1.0
  gpu:
    image: registry.example.com/roadworks-cuda:0.1.0
    node_selector:
      node.kubernetes.io/instance-type: p5.48xlarge
    tolerations:
      - {key: nvidia.com/gpu}
  env:
    MLFLOW_TRACKING_URI: http://roadworks-mlflow:5000
    AWS_DEFAULT_REGION: us-east-1

steps:
  account_annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::YOUR-ACCOUNT:role/roadworks-steps
mlflow:
  image: registry.example.com/roadworks-mlflow:0.1.0
  artifacts: s3://YOUR-BUCKET/mlflow
  account_annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::YOUR-ACCOUNT:role/roadworks-mlflow
servers:
  storage_class: gp3  # EKS has no such class until you make one, for the EBS CSI driver
