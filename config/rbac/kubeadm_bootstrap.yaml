# A ClusterClass gives each pool a KubeadmConfig. The kubeadm bootstrap provider reads the control plane's version
# for it, but its own role covers only KubeadmControlPlanes, so it would fail for ever.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capaks-control-plane-reader
rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azuremanagedcontrolplanes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capaks-control-plane-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capaks-control-plane-reader
subjects:
  # It is named as a user because clusterctl moves every ServiceAccount subject into our namespace.
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:serviceaccount:capi-kubeadm-bootstrap-system:capi-kubeadm-bootstrap-manager
