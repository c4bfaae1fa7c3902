apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: capaks-leader-election-role
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capaks-leader-election-rolebinding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: capaks-leader-election-role
subjects:
  - kind: ServiceAccount
    name: capz-manager
    namespace: capz-system
