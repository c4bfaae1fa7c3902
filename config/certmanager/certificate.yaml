apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: capz-selfsigned-issuer
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: capz-serving-cert
spec:
  secretName: capz-webhook-service-cert
  dnsNames:
    - capz-webhook-service.capz-system.svc
    - capz-webhook-service.capz-system.svc.cluster.local
  subject:
    organizations: [cluster-api-provider-aks]
  issuerRef:
    kind: Issuer
    name: capz-selfsigned-issuer
