{{/* Unless a comment says otherwise, these take a list: the root context, then a component's name. */}}

{{- define "fancy-dns.selector" -}}
app.kubernetes.io/name: fancy-dns
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "fancy-dns.labels" -}}
{{ include "fancy-dns.selector" . }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{/* Takes the root context, the component, the resource's name and, if it differs, its namespace. */}}
{{- define "fancy-dns.metadata" -}}
metadata:
  name: {{ index . 2 }}
  namespace: {{ ternary (last .) (first .).Release.Namespace (eq (len .) 4) | quote }}
  labels:
    {{- include "fancy-dns.labels" . | nindent 4 }}
{{- end }}

{{/* The start of a pod template, as far as the pod's spec is the same for every component. */}}
{{- define "fancy-dns.pod" -}}
{{- $root := first . }}
{{- $values := get $root.Values (last .) -}}
metadata:
  labels:
    {{- include "fancy-dns.labels" . | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 10053
    runAsGroup: 10053
    fsGroup: 10053
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- with $root.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := pick $values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- if $value }}
  {{- dict $key $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* What every container has in common. */}}
{{- define "fancy-dns.container" -}}
imagePullPolicy: {{ (first .).Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources: {{- (get (first .).Values (last .)).resources | toYaml | nindent 2 }}
{{- end }}

{{/* Takes the root context, a variable's name, and the entry of the keys' Secret that fills it. */}}
{{- define "fancy-dns.keyVariable" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ include "fancy-dns.keys" (first .) }}, key: {{ index . 2 }}}
{{- end }}

{{/* The rest take the root context alone. */}}

{{- define "fancy-dns.keys" -}}
{{ .Values.keys.existingSecret | default "fancy-dns-keys" | quote }}
{{- end }}

{{- define "fancy-dns.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
