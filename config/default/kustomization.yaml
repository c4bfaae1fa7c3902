apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# Objects carry their full names. The namespace and the ServiceAccount are CAPZ's, because users' federated
# credentials trust them. Cluster-scoped objects are named capaks-*, because CAPZ's roles outlive CAPZ.
namespace: capz-system

labels:
  - pairs:
      cluster.x-k8s.io/provider: infrastructure-aks

resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../manager
  - ../webhook
  - ../certmanager
