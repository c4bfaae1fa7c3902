# The writable AKS properties that the SDK's models lack, under their ARM names: those of later API versions,
# up to 2026-08-02-preview, and those of the previews that CAPZ has used, back to 2023-11-02-preview.
# [x] is a list of x, and {"*": x} is a map whose keys are the user's own.
cluster:
  kind: string
  properties:
    agentSandboxProfile: &switch {enabled: boolean}
    aiToolchainOperatorProfile: *switch
    apiServerAccessProfile: {enableVnetIntegration: boolean, subnetId: string}
    azureMonitorProfile:
      appMonitoring:
        autoInstrumentation: *switch
        openTelemetryLogs: {enabled: boolean, port: integer}
        openTelemetryLogsAndTraces: {enabled: boolean, grpcPort: integer, httpPort: integer}
        openTelemetryMetrics: {enabled: boolean, grpcPort: integer, httpPort: integer, port: integer}
      containerInsights:
        containerNetworkLogs: string
        disableCustomMetrics: boolean
        disablePrometheusMetricsScraping: boolean
        enabled: boolean
        logAnalyticsWorkspaceResourceId: string
        syslogPort: integer
      logs:
        appMonitoring: *switch
        containerInsights: {enabled: boolean, logAnalyticsWorkspaceResourceId: string, windowsHostLogs: *switch}
      metrics: {appMonitoringOpenTelemetryMetrics: *switch, controlPlane: *switch}
    controlPlaneScalingProfile: {scalingSize: string}
    creationData: {sourceResourceId: string}
    enableFIPS: boolean
    enableNamespaceResources: boolean
    enableNodeHardening: boolean
    healthMonitorProfile: {enableContinuousControlPlaneAndAddonMonitor: boolean, enableOnDemandMonitor: boolean}
    hostedSystemProfile: {enabled: boolean, nodeSubnetID: string, systemNodeSubnetID: string}
    httpProxyConfig: *switch
    ingressProfile:
      applicationLoadBalancer: *switch
      gatewayAPI: {installation: string}
      webAppRouting: {defaultDomain: *switch, gatewayAPIImplementations: {appRoutingIstio: {mode: string}}}
    networkProfile:
      advancedNetworking:
        performance: {accelerationMode: string}
        security: {advancedNetworkPolicies: string, transitEncryption: {type: string}}
      clusterAPIConnectivityProfile:
        bastion: {enabled: boolean, publicIpAddressId: string, scaleUnits: integer, sku: string}
        cloudShell:
          mode: string
          network: {relayNamespaceId: string, subnetId: string}
          storage: {fileShareName: string, mode: string, storageAccountId: string}
      kubeProxyConfig:
        enabled: boolean
        ipvsConfig: {scheduler: string, tcpFinTimeoutSeconds: integer, tcpTimeoutSeconds: integer, udpTimeoutSeconds: integer}
        mode: string
      loadBalancerProfile: {clusterServiceLoadBalancerHealthProbeMode: string}
      monitoring: *switch
      natGatewayId: string
      natGatewayProfile:
        managedOutboundIPProfile: {countIPv6: integer}
        outboundIPPrefixes: {publicIPPrefixes: [string]}
        outboundIPs: {publicIPs: [string]}
        sku: string
      podLinkLocalAccess: string
      staticEgressGatewayProfile: *switch
    nodeDisruptionProfile: {nodeDisruptionPolicy: string}
    nodeProvisioningProfile: {defaultNodePools: string, mode: string}
    podSnapshotProfile: *switch
    safeguardsProfile: {excludedNamespaces: [string], level: string, version: string}
    schedulerProfile:
      schedulerInstanceProfiles: {upstream: {schedulerConfigMode: string}}
      upstream: {schedulerConfigMode: string}
    securityProfile:
      defender:
        securityGating:
          allowSecretAccess: boolean
          enabled: boolean
          identities: [{azureContainerRegistry: string, identity: {clientId: string, objectId: string, resourceId: string}}]
      imageIntegrity: *switch
      kubernetesResourceObjectEncryptionProfile: {infrastructureEncryption: string}
      nodeRestriction: *switch
      serviceAccountImagePullProfile: {defaultManagedIdentityId: string, enabled: boolean}
    serviceMeshProfile:
      istio:
        components:
          egressGateways: [{gatewayConfigurationName: string, name: string, namespace: string, nodeSelector: {"*": string}}]
          proxyRedirectionMechanism: string
    storageProfile: {diskCSIDriver: {quickAttachDetach: *switch, version: string}}
    upgradeSettings: {upgradeGateSettings: *switch}
    workloadAutoScalerProfile: {verticalPodAutoscaler: {addonAutoscaling: string}}
pool:
  properties:
    artifactStreamingProfile: *switch
    enableCustomCATrust: boolean
    enableOSDiskFullCaching: boolean
    gatewayProfile: {publicIPPrefixSize: integer}
    gpuProfile:
      driverType: string
      installGPUDriver: boolean
      nvidia: {driverMode: string, managementMode: string, migProfiles: [string], migStrategy: string}
    kubeletConfig:
      evictionMaxPodGracePeriodInSeconds: integer
      hardEvictionThreshold: &eviction {memoryAvailable: string, nodeFsAvailable: string, nodeFsInodesFree: string}
      kubeReserved: {cpuMillicores: integer, memoryMB: integer}
      seccompDefault: string
      softEvictionGracePeriod: *eviction
      softEvictionThreshold: *eviction
    localDNSProfile:
      kubeDNSOverrides: &zones
        "*":
          cacheDurationInSeconds: integer
          forwardDestination: string
          forwardPolicy: string
          maxConcurrent: integer
          protocol: string
          queryLogging: string
          serveStale: string
          serveStaleDurationInSeconds: integer
      mode: string
      vnetDNSOverrides: *zones
    networkProfile:
      dranet: {mode: string}
      nodePublicIPPrefixIDs: [string]
      secondaryNetworkInterfaces:
      - enableAcceleratedNetworking: boolean
        publicIPAddressConfiguration:
          ipTags: [{ipTagType: string, tag: string}]
          publicIPAddressVersion: string
          publicIPPrefixID: string
        type: string
        vnetSubnetId: string
    nodeCustomizationProfile: {nodeCustomizationId: string}
    nodeInitializationTaints: [string]
    podIPAllocationMode: string
    preparedImageSpecificationProfile: {preparedImageSpecificationId: string}
    securityProfile: {sshAccess: string}
    upgradeSettings: {maxBlockedNodes: string, maxUnavailable: string, undrainableNodeBehavior: string, upgradeGateSettings: *switch}
    upgradeSettingsBlueGreen:
      batchSoakDurationInMinutes: integer
      drainBatchSize: string
      drainTimeoutInMinutes: integer
      finalSoakDurationInMinutes: integer
    upgradeStrategy: string
    virtualMachineNodesStatus: [{count: integer, size: string}]
    virtualMachinesProfile:
      scale:
        autoscale: [{maxCount: integer, minCount: integer, size: string, sizes: [string]}]
        manual: [{count: integer, size: string, sizes: [string]}]
