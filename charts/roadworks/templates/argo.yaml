{{- if eq .Values.engine "argo" }}
{{- with .Values.pipeline }}
{{- $template := include "roadworks.compiled" (list $ .) | fromJson }}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  {{- merge (dict "name" $.Values.cluster.name) (pick $template.metadata "labels" "annotations") | toYaml | nindent 2 }}
spec:
  {{- toYaml $template.spec | nindent 2 }}
{{- end }}

{{- with .Values.nightly.pipeline }}
{{- $template := include "roadworks.compiled" (list $ .) | fromJson }}
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  {{- include "roadworks.metadata" (list $ "nightly") | nindent 2 }}
spec:
  schedules: [{{ quote $.Values.nightly.cron }}]
  timezone: {{ quote $.Values.nightly.timezone }}
  suspend: {{ $.Values.nightly.suspend }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  workflowSpec:
    {{- toYaml $template.spec | nindent 4 }}
{{- end }}
{{- end }}
