# A cluster in Azure, in the order of its making.
- id: ${GROUP}
  location: westeurope
  tags: &tags
    Name: ${NAME}
    sigs.k8s.io_cluster-api-provider-azure_cluster_${NAME}: owned
    sigs.k8s.io_cluster-api-provider-azure_role: common
- id: ${NETWORK}
  location: westeurope
  properties: {addressSpace: {addressPrefixes: [10.0.0.0/8]}}
- id: ${NETWORK}/subnets/${NAME}
  properties: {addressPrefix: 10.240.0.0/16}
- id: ${CLUSTER}
  location: westeurope
  tags: *tags
  sku: {name: Base, tier: Free}
  identity: {type: SystemAssigned}
  properties:
    kubernetesVersion: 1.34.3
    dnsPrefix: ${NAME}
    networkProfile: {networkPlugin: azure, loadBalancerSku: standard, serviceCidr: 192.168.0.0/16, dnsServiceIP: 192.168.0.10}
    oidcIssuerProfile: {enabled: true}
    agentPoolProfiles:
      - &pool
        name: pool0
        mode: System
        count: 1
        vmSize: Standard_D2s_v3
        osDiskType: Managed
        scaleDownMode: Delete
        vnetSubnetID: ${NETWORK}/subnets/${NAME}
      - {<<: *pool, name: pool1, mode: User}
