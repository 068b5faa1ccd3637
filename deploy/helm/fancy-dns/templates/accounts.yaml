{{- $me := list . "access" }}
{{- $rules := .Files.Get "rules.yaml" | fromYaml }}
{{- if .Values.rbac.createRoles }}
{{- range list "fancy-dns-objects" "fancy-dns-console" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "fancy-dns.metadata" (append $me .) }}
rules: {{- get $rules . | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- if .Values.backup.enabled }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "fancy-dns.metadata" (append $me "fancy-dns-backup") }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "fancy-dns.metadata" (append $me "fancy-dns-objects-backup") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fancy-dns-objects}
subjects:
  - {kind: ServiceAccount, name: fancy-dns-backup, namespace: {{ quote .Release.Namespace }}}
---
# Helm makes accounts before Secrets. The other way round, the cluster would delete this one.
apiVersion: v1
kind: Secret
{{ include "fancy-dns.metadata" (append $me "fancy-dns-backup-token") }}
  annotations: {kubernetes.io/service-account.name: fancy-dns-backup}
type: kubernetes.io/service-account-token
{{- end }}
{{- if .Values.externalConsole.enabled }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "fancy-dns.metadata" (append $me "fancy-dns-console-ext") }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "fancy-dns.metadata" (append $me "fancy-dns-console-ext") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fancy-dns-console}
subjects:
  - {kind: ServiceAccount, name: fancy-dns-console-ext, namespace: {{ quote .Release.Namespace }}}
{{- end }}
