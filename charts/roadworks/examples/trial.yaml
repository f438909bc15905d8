# A trial on any cluster, with the bundled S3 server. Compile with store.uri=s3://roadworks/store.
cluster:
  env:
    MLFLOW_TRACKING_URI: http://roadworks-mlflow:5000
    AWS_ENDPOINT_URL: http://roadworks-s3:8333
    AWS_DEFAULT_REGION: us-east-1
  secrets:
    roadworks-s3: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY]

mlflow:
  artifacts: s3://roadworks/mlflow
s3:
  enabled: true
