# Lets node resolvers use `kubernetes.discovery` in every namespace.
# Written by `make generate` from fancydns/model and fancydns/schema; change those instead.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fancy-dns-discovery-backup
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fancy-dns-discovery
subjects:
  - {kind: ServiceAccount, name: fancy-dns-backup, namespace: dns}
