{{- define "roadworks.postgres_password" -}}
secretKeyRef:
  name: {{ .Values.postgres.secret | default (printf "%s-postgres" .Values.cluster.name) }}
  key: password
{{- end }}

{{- define "roadworks.postgres" -}}
env:
  - {name: PGDATA, value: /data/postgres}  # initdb refuses a volume's root, which has lost+found
  - {name: POSTGRES_USER, value: mlflow}
  - name: POSTGRES_PASSWORD
    valueFrom:
      {{- include "roadworks.postgres_password" . | nindent 6 }}
readinessProbe:
  exec:
    command: [pg_isready, --host=127.0.0.1, --username=mlflow]
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}

{{- if not .Values.postgres.secret }}
{{- include "roadworks.secret" (list . "postgres" (list "password")) }}
{{- end }}
{{- if not .Values.postgres.external_uri }}
{{- include "roadworks.server" (dict "root" . "part" "postgres" "user" 999 "port" 5432 "volume" true "folders" (list "/tmp" "/var/run/postgresql") "client" "mlflow") }}
{{- end }}
