# One of each sort of thing that CAPZ installs. All get its provider label.
{apiVersion: v1, kind: Namespace, metadata: {name: capz-system}}
---
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Provider
metadata: {namespace: capz-system, name: infrastructure-azure}
providerName: azure
type: InfrastructureProvider
version: v1.26.0
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: capz-system, name: capz-manager}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: capz-manager-role}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: capz-manager-rolebinding}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capz-manager-role}
subjects: [{kind: ServiceAccount, namespace: capz-system, name: capz-manager}]
---
apiVersion: v1
kind: Secret
metadata: {namespace: capz-system, name: capz-manager-bootstrap-credentials}
data: {subscription-id: "${SUBSCRIPTION_B64}"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: capz-validating-webhook-configuration}
webhooks:
  - name: validation.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: "${SIMULATOR}/webhook"}
    rules: [{apiGroups: [infrastructure.cluster.x-k8s.io], apiVersions: ["*"], resources: ["*"], operations: [CONNECT]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: capz-system, name: capz-stand-in}
spec:
  selector: {matchLabels: {stand-in: capz}}
  template:
    metadata: {labels: {stand-in: capz}}
    spec:
      serviceAccountName: capz-manager
      containers:
        - name: manager
          image: localhost/stand-in
          securityContext: {allowPrivilegeEscalation: false, runAsNonRoot: true, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
          env:
            - name: AZURE_SUBSCRIPTION_ID
              valueFrom: {secretKeyRef: {name: capz-manager-bootstrap-credentials, key: subscription-id}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: capz-system, name: azureserviceoperator-controller-manager}
spec:
  selector: {matchLabels: {stand-in: aso}}
  template:
    metadata: {labels: {stand-in: aso}}
    spec:
      serviceAccountName: capz-manager
      containers:
        - name: manager
          image: localhost/stand-in
          securityContext: {allowPrivilegeEscalation: false, runAsNonRoot: true, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
