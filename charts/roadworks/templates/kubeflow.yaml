{{- if and (eq .Values.engine "kubeflow") .Values.pipeline }}
{{- $name := .Values.cluster.name }}
{{- $json := include "roadworks.compiled" (list . .Values.pipeline) }}
{{- $compiled := fromJson $json }}
apiVersion: pipelines.kubeflow.org/v2beta1
kind: Pipeline
metadata:
  name: {{ $name }}
spec:
  displayName: {{ $name }}
---
# Kubeflow refuses a change to a version, so each is named after its content. Past runs refer to
# the old ones, which stay until Kubeflow removes them with their Pipeline.
apiVersion: pipelines.kubeflow.org/v2beta1
kind: PipelineVersion
metadata:
  name: {{ $name }}-{{ sha256sum $json | trunc 10 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  pipelineName: {{ $name }}
  pipelineSpec: {{ toJson $compiled.pipeline_spec }}
  platformSpec: {{ toJson $compiled.platform_spec }}
{{- end }}
