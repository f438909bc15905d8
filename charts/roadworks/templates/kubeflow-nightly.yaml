{{/*
Kubeflow runs a ScheduledWorkflow only if its own database has the recurring run, so no manifest
can declare one. A CronJob starts each night's run through the API instead.
*/}}
{{- if and (eq .Values.engine "kubeflow") .Values.nightly.pipeline }}
{{- $name := printf "%s-nightly" .Values.cluster.name }}
{{- $metadata := include "roadworks.metadata" (list . "nightly") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
{{- include "roadworks.grant" (list . $name "- {apiGroups: [pipelines.kubeflow.org], resources: [experiments, runs], verbs: [create, list]}") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $metadata | nindent 2 }}
data:
  start_run.py: {{ .Files.Get "files/start_run.py" | toJson }}
  pipeline.json: {{ include "roadworks.compiled" (list . .Values.nightly.pipeline) | toJson }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- $metadata | nindent 2 }}
spec:
  schedule: {{ quote .Values.nightly.cron }}
  timeZone: {{ quote .Values.nightly.timezone }}
  suspend: {{ .Values.nightly.suspend }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      activeDeadlineSeconds: 3600
      template:
        metadata:
          labels:
            sidecar.istio.io/inject: "false"  # a sidecar would keep the job from ending
        spec:
          {{- include "roadworks.pod" (list . 1000) | nindent 10 }}
          serviceAccountName: {{ $name }}
          restartPolicy: Never
          containers:
            - name: start
              {{- include "roadworks.container" (list . .Values.cluster.cpu.image) | nindent 14 }}
              command: [python, /nightly/start_run.py]
              args:
                - --url={{ .Values.nightly.kubeflow_url }}
                - --namespace={{ .Release.Namespace }}
                - --name={{ $name }}
                - --service-account={{ .Values.cluster.service_account }}
              resources:
                requests: {cpu: 50m, memory: 128Mi}
                limits: {memory: 128Mi}
              volumeMounts:
                - {name: nightly, mountPath: /nightly}
          volumes:
            - name: nightly
              projected:
                sources:
                  - configMap: {name: {{ $name }}}
                  - serviceAccountToken: {audience: pipelines.kubeflow.org, path: token}
{{- end }}
