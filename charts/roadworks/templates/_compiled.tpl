{{/*
Takes (list $ TEXT), a compiled file, and gives JSON. The text is parsed and never rendered, so
the engine's own placeholders in double braces pass through.
*/}}
{{- define "roadworks.compiled" -}}
{{- $values := (first .).Values }}
{{- $documents := regexSplit "(?m)^---$" (last .) -1 }}
{{- $main := first $documents | fromYaml }}
{{- if and (eq $values.engine "argo") (eq (toString $main.kind) "WorkflowTemplate") }}
{{- toJson $main }}
{{- else if and (eq $values.engine "kubeflow") $main.pipelineInfo (eq (len $documents) 2) }}
{{- dict "pipeline_spec" $main "platform_spec" (last $documents | fromYaml) | toJson }}
{{- else }}
{{- fail (printf "A pipeline is not what `roadworks compile %s` writes. Pass it with --set-file, and check `engine`." $values.engine) }}
{{- end }}
{{- end }}
