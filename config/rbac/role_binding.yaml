apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capaks-manager-rolebinding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capaks-manager-role
subjects:
  - kind: ServiceAccount
    name: capz-manager
    namespace: capz-system
