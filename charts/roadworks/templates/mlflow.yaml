{{- define "roadworks.mlflow" -}}
{{- $service := printf "%s-mlflow" .Values.cluster.name }}
{{- $qualified := printf "%s.%s" $service .Release.Namespace }}
{{- $hosts := list "localhost:*" "127.0.0.1:*" (print $service ":5000") (print $qualified ":5000") (print $qualified ".svc*") }}
{{- $origins := list }}
{{- range .Values.mlflow.public_hosts }}
{{- $hosts = append $hosts . }}
{{- $origins = append $origins (print "https://" .) }}
{{- end }}
{{- $database := .Values.postgres.external_uri | default (printf "postgresql://mlflow@%s-postgres/mlflow" .Values.cluster.name) -}}
# The first command waits for the database, and brings its schema up to this MLflow's version.
command: [sh, -c, 'mlflow db upgrade "$MLFLOW_BACKEND_STORE_URI" && exec mlflow server "$@"', mlflow]
args:
  - --host=0.0.0.0
  - --workers={{ .Values.mlflow.workers }}
  - --artifacts-destination={{ .Values.mlflow.artifacts | default "/data/artifacts" }}
  - --allowed-hosts={{ join "," $hosts }}
  {{- with $origins }}
  - --cors-allowed-origins={{ join "," . }}
  {{- end }}
env:
  - name: MLFLOW_BACKEND_STORE_URI
    value: {{ replace "postgresql://" "postgresql+psycopg2://" $database | quote }}
  - name: PGPASSWORD  # outside the URI, which shows in errors and process lists
    valueFrom:
      {{- include "roadworks.postgres_password" . | nindent 6 }}
  - {name: HOME, value: /tmp}
  - {name: MLFLOW_DISABLE_TELEMETRY, value: "true"}
  - {name: MLFLOW_MODEL_CATALOG_URI, value: ""}
  - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
  {{- if .Values.mlflow.artifacts }}
  {{- range $name, $value := .Values.cluster.env }}
  {{- if hasPrefix "AWS_" $name }}
  - {name: {{ $name }}, value: {{ quote $value }}}
  {{- end }}
  {{- end }}
  {{- range $secret, $keys := .Values.cluster.secrets }}
  {{- range $keys }}
  {{- if hasPrefix "AWS_" . }}
  - {name: {{ . }}, valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}}}}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- end }}
readinessProbe:
  httpGet: {path: /health, port: server}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}

{{- include "roadworks.server" (dict "root" . "part" "mlflow" "user" 1000 "port" 5000 "volume" (not .Values.mlflow.artifacts) "folders" (list "/tmp")) }}
