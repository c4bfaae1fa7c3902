# A cluster as CAPZ stores it. Owners come first; their references, the labels, and ASO's apiVersion and finalizer are filled in.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: "${NAME}"}
spec:
  clusterNetwork: {services: {cidrBlocks: [192.168.0.0/16]}}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedCluster, name: "${NAME}"}
  controlPlaneRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedControlPlane, name: "${NAME}"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedCluster
metadata: {name: "${NAME}", ownerReferences: [{kind: Cluster, name: "${NAME}"}]}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedControlPlane
metadata:
  name: ${NAME}
  ownerReferences: [{kind: Cluster, name: "${NAME}"}]
  finalizers: [azuremanagedcontrolplane.infrastructure.cluster.x-k8s.io]
spec:
  version: v1.34.3
  resourceGroupName: ${NAME}
  nodeResourceGroupName: MC_${NAME}_${NAME}_westeurope
  location: westeurope
  identityRef: {kind: AzureClusterIdentity, name: cluster-identity}
  dnsPrefix: ${NAME}
  sku: {tier: Free}
  oidcIssuerProfile: {enabled: true}
  virtualNetwork: {name: "${NAME}", resourceGroup: "${NAME}", subnet: {name: "${NAME}"}}
---
kind: ResourceGroup
metadata:
  name: ${NAME}
  ownerReferences: [{kind: AzureManagedControlPlane, name: "${NAME}"}]
  annotations: {serviceoperator.azure.com/reconcile-policy: manage}
status: {id: "${GROUP}"}
---
kind: VirtualNetwork
metadata:
  name: ${NAME}
  ownerReferences: [{kind: AzureManagedControlPlane, name: "${NAME}"}]
  annotations: {serviceoperator.azure.com/reconcile-policy: skip}
status: {id: "${NETWORK}"}
---
kind: VirtualNetworksSubnet
metadata:
  name: ${NAME}-${NAME}
  ownerReferences: [{kind: AzureManagedControlPlane, name: "${NAME}"}]
  annotations: {serviceoperator.azure.com/reconcile-policy: manage}
status: {id: "${NETWORK}/subnets/${NAME}"}
---
kind: ManagedCluster
metadata:
  name: ${NAME}
  ownerReferences: [{kind: AzureManagedControlPlane, name: "${NAME}"}]
  annotations: {serviceoperator.azure.com/reconcile-policy: manage}
status: {id: "${CLUSTER}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "${NAME}-aso-oidc-issuer-profile", ownerReferences: [{kind: ManagedCluster, name: "${NAME}"}]}
data: {oidc-issuer-profile-url: as-aso-wrote-it}
---
apiVersion: v1
kind: Secret
metadata: {name: "${NAME}-aso-secret", ownerReferences: [{kind: AzureManagedControlPlane, name: "${NAME}"}]}
stringData: {AZURE_CLIENT_SECRET: made-up}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {name: "${NAME}-pool0"}
spec:
  clusterName: ${NAME}
  replicas: 1
  template:
    spec:
      clusterName: ${NAME}
      version: v1.34.3
      bootstrap: {dataSecretName: ""}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedMachinePool, name: "${NAME}-pool0"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata:
  name: ${NAME}-pool0
  ownerReferences: [{kind: MachinePool, name: "${NAME}-pool0"}]
  finalizers: [azurecluster.infrastructure.cluster.x-k8s.io]
spec: {name: pool0, mode: System, sku: Standard_D2s_v3, subnetName: "${NAME}"}
---
kind: ManagedClustersAgentPool
metadata:
  name: ${NAME}-pool0
  ownerReferences: [{kind: AzureManagedMachinePool, name: "${NAME}-pool0"}]
  annotations: {serviceoperator.azure.com/reconcile-policy: manage}
status: {id: "${CLUSTER}/agentPools/pool0"}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {name: "${NAME}-pool1"}
spec:
  clusterName: ${NAME}
  replicas: 1
  template:
    spec:
      clusterName: ${NAME}
      version: v1.34.3
      bootstrap: {dataSecretName: ""}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedMachinePool, name: "${NAME}-pool1"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata:
  name: ${NAME}-pool1
  ownerReferences: [{kind: MachinePool, name: "${NAME}-pool1"}]
  finalizers: [azurecluster.infrastructure.cluster.x-k8s.io]
spec: {name: pool1, mode: User, sku: Standard_D2s_v3, subnetName: "${NAME}"}
---
kind: ManagedClustersAgentPool
metadata:
  name: ${NAME}-pool1
  ownerReferences: [{kind: AzureManagedMachinePool, name: "${NAME}-pool1"}]
  annotations: {serviceoperator.azure.com/reconcile-policy: manage}
status: {id: "${CLUSTER}/agentPools/pool1"}
