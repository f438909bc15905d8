{{/* Takes (list $ PART). The metadata of the object NAME-PART. */}}
{{- define "roadworks.metadata" -}}
{{- $root := first . -}}
name: {{ $root.Values.cluster.name }}-{{ last . }}
labels:
  {{- include "roadworks.selector" . | nindent 2 }}
{{- end }}

{{/* Takes (list $ PART). */}}
{{- define "roadworks.selector" -}}
app.kubernetes.io/name: roadworks
app.kubernetes.io/instance: {{ (first .).Values.cluster.name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ UID). The start of a pod's spec, for the "restricted" security standard. */}}
{{- define "roadworks.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.cluster.image_pull_secrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes (list $ IMAGE). The same for a container. */}}
{{- define "roadworks.container" -}}
image: {{ last . | quote }}
imagePullPolicy: {{ (first .).Values.cluster.image_pull_policy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/*
Takes (list $ PART KEYS). A Secret with a random value for each key. It is made once, and stays
on uninstall with the data that it unlocks.
*/}}
{{- define "roadworks.secret" -}}
{{- $root := first . }}
{{- $part := index . 1 }}
{{- $found := lookup "v1" "Secret" $root.Release.Namespace (printf "%s-%s" $root.Values.cluster.name $part) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "roadworks.metadata" (list $root $part) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  {{- range last . }}
  {{ . }}: {{ dig "data" . (randAlphaNum 32 | b64enc) $found | quote }}
  {{- end }}
{{- end }}

{{/* Takes (list $ ACCOUNT RULES). Grants rules, given as YAML, in this namespace. */}}
{{- define "roadworks.grant" -}}
{{- $account := index . 1 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $account }}
rules:
  {{- last . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $account }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ (first .).Release.Namespace | quote }}}
{{- end }}
