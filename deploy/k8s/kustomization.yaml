# The resolvers and the console. Apply crds/ first. It is left out here so that `kubectl delete -k` can
# never take the CRDs, the namespace or the objects with it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [resolver, console]
