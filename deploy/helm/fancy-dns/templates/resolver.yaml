{{- if kindIs "invalid" .Values.config.upstreams }}
{{- fail "config.upstreams is required, as in --set 'config.upstreams={9.9.9.9}': a pod's own nameserver may lead back to this resolver" }}
{{- end }}
{{- $me := list . "resolver" }}
{{- $values := .Values.resolver }}
{{- $tls := or .Values.dot.enabled .Values.doh.enabled -}}
apiVersion: v1
kind: ConfigMap
{{ include "fancy-dns.metadata" (append $me "fancy-dns") }}
data:
  config.yaml: |
    {{- $own := include "fancy-dns.resolverKeys" . }}
    {{- include "fancy-dns.configFile" (dict "user" .Values.config "own" $own "path" "config") | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "fancy-dns.metadata" (append $me "fancy-dns") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "fancy-dns.metadata" (append $me "fancy-dns-objects") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fancy-dns-objects}
subjects:
  - {kind: ServiceAccount, name: fancy-dns, namespace: {{ quote .Release.Namespace }}}
---
# A StatefulSet gives each replica a name, by which the console reaches every one of them.
apiVersion: apps/v1
kind: StatefulSet
{{ include "fancy-dns.metadata" (append $me "fancy-dns") }}
spec:
  replicas: {{ $values.replicas }}
  serviceName: fancy-dns-pods
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {{- include "fancy-dns.selector" $me | nindent 6 }}
  template:
    {{- include "fancy-dns.pod" $me | nindent 4 }}
      serviceAccountName: fancy-dns
      terminationGracePeriodSeconds: {{ add $values.drainSeconds 20 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: {{ $values.spread }}
          labelSelector:
            matchLabels: {{- include "fancy-dns.selector" $me | nindent 14 }}
      containers:
        - name: resolver
          image: {{ include "fancy-dns.image" . }}
          {{- include "fancy-dns.container" $me | nindent 10 }}
          command: [fancy-dns, -config, /etc/fancy-dns/config.yaml, -watch]
          env:
            {{- include "fancy-dns.keyVariable" (list . "FANCYDNS_API_KEY" "api-key") | nindent 12 }}
            {{- include "fancy-dns.keyVariable" (list . "FANCYDNS_METRICS_KEY" "metrics-key") | nindent 12 }}
            {{- if .Values.valkey.enabled }}
            {{- include "fancy-dns.keyVariable" (list . "FANCYDNS_VALKEY_PASSWORD" "valkey-password") | nindent 12 }}
            {{- end }}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: dns-udp, containerPort: 1053, protocol: UDP}
            - {name: dns-tcp, containerPort: 1053, protocol: TCP}
            {{- if .Values.dot.enabled }}
            - {name: dot, containerPort: 8853, protocol: TCP}
            {{- end }}
            {{- if .Values.doh.enabled }}
            - {name: doh, containerPort: 8443, protocol: TCP}
            {{- end }}
            - {name: api, containerPort: 8080, protocol: TCP}
          # healthz is 200 while degraded too: an outage elsewhere must not restart a working resolver.
          startupProbe:
            httpGet: {path: /api/healthz, port: api}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /api/healthz, port: api}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /api/readyz, port: api}
            periodSeconds: 5
            timeoutSeconds: 4
          {{- if $values.drainSeconds }}
          lifecycle:
            preStop:
              exec: {command: [sleep, {{ quote $values.drainSeconds }}]}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/fancy-dns, readOnly: true}
            - {name: data, mountPath: /var/lib/fancy-dns}
            - {name: tmp, mountPath: /tmp}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/fancy-dns-tls, readOnly: true}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: fancy-dns}}
        - {name: tmp, emptyDir: {}}
        {{- if not $values.persistence.enabled }}
        - {name: data, emptyDir: {}}
        {{- end }}
        {{- if $tls }}
        - {name: tls, secret: {secretName: {{ quote .Values.tls.secretName }}, defaultMode: 288}}  # 0440
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  {{- if $values.persistence.enabled }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $values.persistence.size }}}
  {{- end }}
{{- if $values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "fancy-dns.metadata" (append $me "fancy-dns") }}
spec:
  maxUnavailable: {{ $values.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "fancy-dns.selector" $me | nindent 6 }}
{{- end }}
