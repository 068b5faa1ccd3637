{{- if .Values.valkey.enabled }}
{{- $me := list . "valkey" }}
{{- $metadata := include "fancy-dns.metadata" (append $me "fancy-dns-valkey") -}}
apiVersion: apps/v1
kind: Deployment
{{ $metadata }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "fancy-dns.selector" $me | nindent 6 }}
  template:
    {{- include "fancy-dns.pod" $me | nindent 4 }}
      automountServiceAccountToken: false
      containers:
        - name: valkey
          image: {{ quote .Values.valkey.image }}
          {{- include "fancy-dns.container" $me | nindent 10 }}
          # The config comes on standard input, to keep the password out of the list of processes.
          command:
            - sh
            - -c
            - |
              exec valkey-server - <<END
              requirepass "$VALKEY_PASSWORD"
              save ""
              maxmemory {{ int .Values.valkey.maxMemoryMb }}mb
              maxmemory-policy allkeys-lru
              END
          env:
            {{- include "fancy-dns.keyVariable" (list . "VALKEY_PASSWORD" "valkey-password") | nindent 12 }}
          ports:
            - {name: valkey, containerPort: 6379, protocol: TCP}
          readinessProbe:
            tcpSocket: {port: valkey}
---
apiVersion: v1
kind: Service
{{ $metadata }}
spec:
  selector: {{- include "fancy-dns.selector" $me | nindent 4 }}
  ports:
    - {name: valkey, port: 6379, targetPort: valkey, protocol: TCP}
{{- end }}
