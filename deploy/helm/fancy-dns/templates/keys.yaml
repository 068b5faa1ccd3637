{{- if not .Values.keys.existingSecret }}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace "fancy-dns-keys").data | default dict -}}
apiVersion: v1
kind: Secret
{{ include "fancy-dns.metadata" (list . "keys" "fancy-dns-keys") }}
data:
  {{- range list "api-key" "console-key" "metrics-key" "valkey-password" }}
  {{ . }}: {{ get $stored . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
