# Lets node resolvers use `records_configmap: tailscale/dnsrecords`.
# Written by `make generate` from fancydns/model and fancydns/schema; change those instead.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fancy-dns-records
  namespace: tailscale
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
    resourceNames: [dnsrecords]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fancy-dns-records-backup
  namespace: tailscale
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fancy-dns-records
subjects:
  - {kind: ServiceAccount, name: fancy-dns-backup, namespace: dns}
