{{- define "roadworks.s3" -}}
command: [weed, server]
args:
  - -dir=/data
  - -master.telemetry=false
  - -master.volumeSizeLimitMB=1024
  - -volume.max=0  # as many as fit
  - -ip=127.0.0.1  # master, volume server and filer ask for no key
  - -ip.bind=127.0.0.1
  - -s3
  - -s3.ip.bind=0.0.0.0
  - -s3.port.iceberg=0
envFrom:
  - secretRef: {name: {{ .Values.cluster.name }}-s3}
# Not started until the bucket is there.
startupProbe:
  exec:
    command:
      - sh
      - -c
      - printf 's3.bucket.create -name %s\ns3.bucket.list\n' "$0" | weed shell -master=127.0.0.1:9333 | grep "$0.*size"
      - {{ quote .Values.s3.bucket }}
  periodSeconds: 5
  timeoutSeconds: 30
  failureThreshold: 60
readinessProbe:
  httpGet: {path: /healthz, port: server}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}

{{- if .Values.s3.enabled }}
{{- include "roadworks.secret" (list . "s3" (list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY")) }}
{{- include "roadworks.server" (dict "root" . "part" "s3" "user" 1000 "port" 8333 "volume" true "folders" (list "/tmp")) }}
{{- end }}
