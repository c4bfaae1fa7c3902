# The subscription for control planes that name none.
apiVersion: v1
kind: Secret
metadata:
  name: capz-manager-bootstrap-credentials
type: Opaque
data:
  subscription-id: ${AZURE_SUBSCRIPTION_ID_B64:=""}
