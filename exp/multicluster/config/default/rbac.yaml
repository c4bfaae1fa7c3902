apiVersion: v1
kind: ServiceAccount
metadata:
  name: capaks-multicluster
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capaks-multicluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capaks-multicluster
subjects:
  - kind: ServiceAccount
    name: capaks-multicluster
    namespace: capaks-multicluster-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: capaks-multicluster-leader-election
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
  name: capaks-multicluster-leader-election
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: capaks-multicluster-leader-election
subjects:
  - kind: ServiceAccount
    name: capaks-multicluster
    namespace: capaks-multicluster-system
