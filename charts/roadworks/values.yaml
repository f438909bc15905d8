# `roadworks compile --cluster` reads this key from your values file, and checks all of it.
# Here are the settings that the chart reads too. Every object is named after `name`.
cluster:
  name: roadworks
  namespace: roadworks
  service_account: roadworks-steps
  cpu:
    image: roadworks-cpu:0.1.0
  image_pull_policy: IfNotPresent
  image_pull_secrets: []
  # MLflow reaches the bucket as the steps do: it gets the AWS_* variables of these two.
  env: {}
  secrets: {}

engine: argo  # or kubeflow
# What `roadworks compile` wrote: --set-file pipeline=FILE
pipeline: ""

nightly:
  # The same, compiled with promote.enabled=true: --set-file nightly.pipeline=FILE
  pipeline: ""
  cron: 0 2 * * *
  timezone: Etc/UTC
  suspend: false
  # Kubeflow's API server, as a pod reaches it.
  kubeflow_url: http://ml-pipeline.kubeflow:8888

steps:
  # Of the service account, such as a cloud role that may use the bucket.
  account_annotations: {}
  # Official benchmarks need this. A step that may create Jobs can reach the namespace's Secrets.
  simulator_jobs: false
  # The Secrets that Kubeflow's launcher reads to store a step's outputs.
  kubeflow_secrets: [mlpipeline-minio-artifact]

mlflow:
  image: roadworks-mlflow:0.1.0
  # s3://BUCKET/PREFIX for reports and pictures. Without it they go on a volume of size `storage`.
  artifacts: ""
  storage: 20Gi
  workers: 2
  # Names under which your own proxy serves MLflow over HTTPS. MLflow itself has no login.
  public_hosts: []
  account_annotations: {}
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 4Gi}

postgres:
  image: postgres:17-bookworm
  storage: 20Gi
  # Your own Secret with the key `password`. Without it the chart makes one.
  secret: ""
  # postgresql://USER@HOST/DATABASE, to use that in place of the chart's own. Needs `secret`.
  external_uri: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

# One SeaweedFS pod with one bucket, for trials. See examples/trial.yaml.
s3:
  enabled: false
  image: chrislusf/seaweedfs:4.18
  bucket: roadworks
  storage: 100Gi
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 4Gi}

# For the three servers above.
servers:
  storage_class: ""
  node_selector: {}
  tolerations: []

network_policy:
  enabled: true
  # Who may reach MLflow and the S3 server from other namespaces, as NetworkPolicy peers.
  allow_from: []
