apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: capaks-multicluster-system

labels:
  - pairs:
      cluster.x-k8s.io/provider: addon-aks-multicluster

resources:
  - namespace.yaml
  - aks.addons.cluster.x-k8s.io_clustersets.yaml
  - role.yaml
  - rbac.yaml
  - manager.yaml
