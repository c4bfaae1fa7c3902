# An AKS cluster with a System pool and a User pool, in a resource group and a network of its own.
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
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AzureManagedCluster
    name: "${CLUSTER_NAME}"
  controlPlaneRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AzureManagedControlPlane
    name: "${CLUSTER_NAME}"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedCluster
metadata:
  name: "${CLUSTER_NAME}"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedControlPlane
metadata:
  name: "${CLUSTER_NAME}"
spec:
  version: "${KUBERNETES_VERSION}"
  subscriptionID: "${AZURE_SUBSCRIPTION_ID}"
  resourceGroupName: "${AZURE_RESOURCE_GROUP:=${CLUSTER_NAME}}"
  location: "${AZURE_LOCATION}"
  identityRef:
    kind: AzureClusterIdentity
    name: "${CLUSTER_IDENTITY_NAME}"
  # Left empty, a key is generated and its private half discarded.
  sshPublicKey: ${AZURE_SSH_PUBLIC_KEY_B64:=""}
  oidcIssuerProfile:
    enabled: true
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata:
  name: "${CLUSTER_NAME}-pool0"
spec:
  name: pool0
  mode: System
  sku: "${AZURE_NODE_MACHINE_TYPE}"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: "${CLUSTER_NAME}-pool0"
spec:
  clusterName: "${CLUSTER_NAME}"
  replicas: ${WORKER_MACHINE_COUNT:=2}
  template:
    spec:
      clusterName: "${CLUSTER_NAME}"
      version: "${KUBERNETES_VERSION}"
      # AKS joins its own nodes, so there is no bootstrap data.
      bootstrap:
        dataSecretName: ""
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureManagedMachinePool
        name: "${CLUSTER_NAME}-pool0"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata:
  name: "${CLUSTER_NAME}-pool1"
spec:
  name: pool1
  mode: User
  sku: "${AZURE_NODE_MACHINE_TYPE}"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: "${CLUSTER_NAME}-pool1"
spec:
  clusterName: "${CLUSTER_NAME}"
  replicas: ${WORKER_MACHINE_COUNT:=2}
  template:
    spec:
      clusterName: "${CLUSTER_NAME}"
      version: "${KUBERNETES_VERSION}"
      # AKS joins its own nodes, so there is no bootstrap data.
      bootstrap:
        dataSecretName: ""
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureManagedMachinePool
        name: "${CLUSTER_NAME}-pool1"
