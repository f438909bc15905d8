{{/*
One server: its account, pod, service, network policy and volume. Takes a dict:
  root     the chart's context
  part     its name, which is also the key of its values. "roadworks.PART" defines its container.
  user     the uid
  port
  volume   whether it keeps data in /data
  folders  what else it writes to
  client   the only part that may connect. Without it, the whole namespace may.
*/}}
{{- define "roadworks.server" -}}
{{- $values := .root.Values }}
{{- $own := get $values .part }}
{{- $this := list .root .part }}
{{- $name := printf "%s-%s" $values.cluster.name .part }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "roadworks.metadata" $this | nindent 2 }}
  annotations: {{ $own.account_annotations | default dict | toJson }}
---
# Unlike a Deployment, this never has two pods on the same data.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "roadworks.metadata" $this | nindent 2 }}
spec:
  serviceName: {{ $name }}
  podManagementPolicy: Parallel  # lets an upgrade replace a pod that never became ready
  selector:
    matchLabels:
      {{- include "roadworks.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "roadworks.selector" $this | nindent 8 }}
    spec:
      {{- include "roadworks.pod" (list .root .user) | nindent 6 }}
      serviceAccountName: {{ $name }}
      nodeSelector: {{ toJson $values.servers.node_selector }}
      tolerations: {{ toJson $values.servers.tolerations }}
      containers:
        - name: {{ .part }}
          {{- include "roadworks.container" (list .root $own.image) | nindent 10 }}
          {{- include (printf "roadworks.%s" .part) .root | nindent 10 }}
          ports:
            - {name: server, containerPort: {{ .port }}}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            {{- range .folders }}
            - {name: {{ base . }}, mountPath: {{ . }}}
            {{- end }}
            {{- if .volume }}
            - {name: data, mountPath: /data}
            {{- end }}
      volumes:
        {{- range .folders }}
        - {name: {{ base . }}, emptyDir: {}}
        {{- end }}
        {{- if .volume }}
        - {name: data, persistentVolumeClaim: {claimName: {{ $name }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "roadworks.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "roadworks.selector" $this | nindent 4 }}
  ports:
    - {port: {{ .port }}, targetPort: server}
{{- if $values.network_policy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "roadworks.metadata" $this | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "roadworks.selector" $this | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: {{ .port }}
      {{- if .client }}
      from:
        - podSelector:
            matchLabels:
              {{- include "roadworks.selector" (list .root .client) | nindent 14 }}
      {{- else }}
      from: {{ prepend $values.network_policy.allow_from (dict "podSelector" dict) | toJson }}
      {{- end }}
{{- end }}
{{- if .volume }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "roadworks.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $values.servers.storage_class }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $own.storage }}
{{- end }}
{{- end }}
