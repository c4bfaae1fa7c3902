apiVersion: v1
kind: Service
metadata:
  name: capz-webhook-service
  namespace: capz-system
spec:
  selector:
    cluster.x-k8s.io/provider: infrastructure-aks
    control-plane: capz-controller-manager
  ports:
    - port: 443
      targetPort: webhook-server
