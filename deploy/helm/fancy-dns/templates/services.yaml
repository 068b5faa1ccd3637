{{- $me := list . "resolver" }}
{{- $service := .Values.service -}}
apiVersion: v1
kind: Service
{{ include "fancy-dns.metadata" (append $me "fancy-dns") }}
  {{- with $service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  {{- if ne $service.type "ClusterIP" }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy }}
  {{- end }}
  {{- range $key, $value := omit $service "type" "externalTrafficPolicy" "port" "annotations" }}
  {{- if $value }}
  {{- dict $key $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  selector: {{- include "fancy-dns.selector" $me | nindent 4 }}
  ports:
    - {name: dns-udp, port: {{ $service.port }}, targetPort: dns-udp, protocol: UDP}
    - {name: dns-tcp, port: {{ $service.port }}, targetPort: dns-tcp, protocol: TCP}
    {{- if .Values.dot.enabled }}
    - {name: dot, port: {{ .Values.dot.port }}, targetPort: dot, protocol: TCP}
    {{- end }}
    {{- if .Values.doh.enabled }}
    - {name: doh, port: {{ .Values.doh.port }}, targetPort: doh, protocol: TCP}
    {{- end }}
---
# Each replica's API, for the console and Prometheus. One that is not ready is the one to look at.
apiVersion: v1
kind: Service
{{ include "fancy-dns.metadata" (append $me "fancy-dns-pods") }}
    fancydns.io/metrics: "true"
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "fancy-dns.selector" $me | nindent 4 }}
  ports:
    - {name: api, port: 8080, targetPort: api, protocol: TCP}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "fancy-dns.metadata" (append $me "fancy-dns") }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {fancydns.io/metrics: "true"}
  endpoints:
    - port: api
      path: /metrics
      interval: {{ quote .Values.serviceMonitor.interval }}
      authorization:
        credentials: {name: {{ include "fancy-dns.keys" . }}, key: metrics-key}
{{- end }}
