# A cluster of the class in the clusterclass flavor.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureClusterIdentity
metadata:
  name: "${CLUSTER_IDENTITY_NAME}"
  labels:
    clusterctl.cluster.x-k8s.io/move-hierarchy: "true"
spec:
  type: ${CLUSTER_IDENTITY_TYPE:=WorkloadIdentity}
  tenantID: "${AZURE_TENANT_ID}"
  clientID: "${AZURE_CLIENT_ID_USER_ASSIGNED_IDENTITY}"
  # Only clusters in this namespace may sign in with it.
  allowedNamespaces:
    list: ["${NAMESPACE}"]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  clusterNetwork:
    services:
      cidrBlocks: [192.168.0.0/16]
  topology:
    classRef:
      name: "${CLUSTER_CLASS_NAME:=aks}"
    version: "${KUBERNETES_VERSION}"
    variables:
      - name: subscriptionID
        value: "${AZURE_SUBSCRIPTION_ID}"
      - name: location
        value: "${AZURE_LOCATION}"
      - name: resourceGroup
        value: "${AZURE_RESOURCE_GROUP:=${CLUSTER_NAME}}"
      - name: identityName
        value: "${CLUSTER_IDENTITY_NAME}"
      - name: vmSize
        value: "${AZURE_NODE_MACHINE_TYPE}"
    workers:
      machinePools:
        - name: pool0
          class: default-system
          replicas: ${WORKER_MACHINE_COUNT:=2}
        - name: pool1
          class: default-worker
          replicas: ${WORKER_MACHINE_COUNT:=2}
