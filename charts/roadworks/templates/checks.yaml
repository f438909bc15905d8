{{/* Mistakes that the schema cannot see, and that would otherwise show only in a run. */}}
{{- $cluster := .Values.cluster }}

{{- if ne $cluster.namespace .Release.Namespace }}
{{- fail (printf "cluster.namespace is %s, but the release goes into %s." $cluster.namespace .Release.Namespace) }}
{{- end }}

{{- if and (or .Values.pipeline .Values.nightly.pipeline) (not $cluster.env.MLFLOW_TRACKING_URI) }}
{{- fail (printf "Set cluster.env.MLFLOW_TRACKING_URI to http://%s-mlflow:5000, and compile again." $cluster.name) }}
{{- end }}

{{- if .Values.s3.enabled }}
{{- $s3 := printf "%s-s3" $cluster.name }}
{{- if not (and (hasPrefix (print "http://" $s3) (toString $cluster.env.AWS_ENDPOINT_URL)) (hasKey $cluster.secrets $s3)) }}
{{- fail (printf "With s3.enabled, set cluster.env.AWS_ENDPOINT_URL to http://%s:8333, and list %s in cluster.secrets." $s3 $s3) }}
{{- end }}
{{- end }}

{{- if and .Values.postgres.external_uri (not .Values.postgres.secret) }}
{{- fail "postgres.external_uri needs postgres.secret, which holds its password." }}
{{- end }}
