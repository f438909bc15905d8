apiVersion: v2
name: roadworks
description: Roadworks' pipelines on Argo Workflows or Kubeflow Pipelines, with MLflow
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
