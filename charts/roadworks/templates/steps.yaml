{{/* Apart from simulators' Jobs, these rules are for what the engine adds to the steps' pods. */}}
{{- define "roadworks.step_rules" -}}
- {apiGroups: [argoproj.io], resources: [workflowtaskresults], verbs: [create, patch]}
{{- if .Values.steps.simulator_jobs }}
- {apiGroups: [batch], resources: [jobs], verbs: [create, list, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
{{- end }}
{{- if eq .Values.engine "kubeflow" }}
- {apiGroups: [""], resources: [pods], verbs: [get]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [kfp-launcher], verbs: [get]}
{{- with .Values.steps.kubeflow_secrets }}
- {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get]}
{{- end }}
{{- end }}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Values.cluster.service_account }}
  annotations: {{ toJson .Values.steps.account_annotations }}
{{- include "roadworks.grant" (list . .Values.cluster.service_account (include "roadworks.step_rules" .)) }}
