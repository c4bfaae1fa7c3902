apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: win-shop
  namespace: web
spec:
  clusterNetwork:
    services:
      cidrBlocks:
      - 192.168.0.0/16
  controlPlaneRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AzureManagedControlPlane
    name: win-shop
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AzureManagedCluster
    name: win-shop
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedCluster
metadata:
  name: win-shop
  namespace: web
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedControlPlane
metadata:
  annotations:
    aks.infrastructure.cluster.x-k8s.io/azure-name: Windows_Shop
  name: win-shop
  namespace: web
spec:
  aadProfile:
    adminGroupObjectIDs: []
    enableAzureRBAC: true
    managed: true
  additionalTags:
    name: Our shop
    release: "1.30"
  addonProfiles:
  - enabled: true
    name: omsagent
  autoUpgradeProfile:
    nodeOSUpgradeChannel: None
    upgradeChannel: patch
  autoscalerProfile:
    balanceSimilarNodeGroups: "true"
    scanInterval: 30s
  deletionPolicy: Orphan
  disableLocalAccounts: true
  dnsPrefix: shop-dns
  dnsServiceIP: 192.168.7.10
  identity:
    type: UserAssigned
    userAssignedIdentityResourceID: /subscriptions/5ab5c21b-0000-4000-8000-000000000001/resourceGroups/hub/providers/Microsoft.ManagedIdentity/userAssignedIdentities/aks
  identityRef:
    kind: AzureClusterIdentity
    name: robot
  loadBalancerProfile:
    idleTimeoutInMinutes: 4
    managedOutboundIPs: 3
  location: westeurope
  networkPolicy: calico
  nodeResourceGroupName: shop-nodes
  oidcIssuerProfile:
    enabled: true
  resourceGroupName: Shop
  securityProfile:
    imageCleaner:
      enabled: true
      intervalHours: 48
    workloadIdentity:
      enabled: true
  sku:
    tier: Premium
  subscriptionID: 5ab5c21b-0000-4000-8000-000000000001
  supportPlan: AKSLongTermSupport
  version: v1.34.3
  virtualNetwork:
    cidrBlock: 10.8.0.0/14
    name: hub
    resourceGroup: hub
    subnet:
      cidrBlock: 10.9.0.0/20
      name: nodes
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata:
  name: win-shop-system
  namespace: web
spec:
  mode: System
  name: system
  osDiskType: Ephemeral
  sku: Standard_D2s_v3
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: win-shop-system
  namespace: web
spec:
  clusterName: win-shop
  replicas: 3
  template:
    spec:
      bootstrap:
        dataSecretName: ""
      clusterName: win-shop
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureManagedMachinePool
        name: win-shop-system
      version: v1.34.3
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata:
  name: win-shop-spot
  namespace: web
spec:
  availabilityZones:
  - "2"
  - "1"
  kubeletConfig:
    failSwapOn: false
  linuxOSConfig:
    sysctls:
      netIpv4TCPFinTimeout: 30
  mode: User
  name: spot
  nodeLabels:
    gpu: "no"
  osDiskType: Ephemeral
  osSKU: AzureLinux
  scaleSetPriority: Spot
  scaling:
    maxSize: 9
    minSize: 0
  sku: Standard_D2s_v3
  spotMaxPrice: "0.0125"
  subnetName: spare
  taints:
  - effect: NoExecute
    key: batch
    value: ""
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: win-shop-spot
  namespace: web
spec:
  clusterName: win-shop
  template:
    spec:
      bootstrap:
        dataSecretName: ""
      clusterName: win-shop
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureManagedMachinePool
        name: win-shop-spot
      version: v1.34.3
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata:
  name: win-shop-win
  namespace: web
spec:
  mode: User
  name: win
  osDiskType: Ephemeral
  osSKU: Windows2022
  osType: Windows
  sku: Standard_D2s_v3
  upgradeSettings:
    drainTimeoutInMinutes: 60
    maxSurge: "2"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: win-shop-win
  namespace: web
spec:
  clusterName: win-shop
  replicas: 0
  template:
    spec:
      bootstrap:
        dataSecretName: ""
      clusterName: win-shop
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureManagedMachinePool
        name: win-shop-win
      version: v1.34.3
