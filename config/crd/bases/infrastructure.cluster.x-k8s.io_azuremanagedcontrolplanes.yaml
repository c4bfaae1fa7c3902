---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/v1beta1: ""
    cluster.x-k8s.io/v1beta2: v1beta1
  name: azuremanagedcontrolplanes.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: AzureManagedControlPlane
    listKind: AzureManagedControlPlaneList
    plural: azuremanagedcontrolplanes
    shortNames:
    - amcp
    singular: azuremanagedcontrolplane
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].severity
      name: Severity
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .spec.controlPlaneEndpoint.host
      name: Endpoint
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: AzureManagedControlPlane is an AKS cluster. The cluster in Azure
          takes this object's name.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec is the desired state.
            properties:
              aadProfile:
                description: aadProfile turns on sign-in through Microsoft Entra ID.
                  It cannot be removed once Azure has it.
                properties:
                  adminGroupObjectIDs:
                    description: adminGroupObjectIDs are the Entra groups whose members
                      administer the cluster.
                    items:
                      type: string
                    type: array
                  enableAzureRBAC:
                    description: enableAzureRBAC lets Azure role assignments grant
                      access to the Kubernetes API. If absent, it follows managed.
                    type: boolean
                  managed:
                    description: managed turns on AKS-managed Entra integration. It
                      cannot be turned off once Azure has it.
                    type: boolean
                required:
                - adminGroupObjectIDs
                - managed
                type: object
              additionalTags:
                additionalProperties:
                  type: string
                description: |-
                  additionalTags are put on the cluster and on the other resources that the provider creates for it, apart
                  from pools.
                type: object
              addonProfiles:
                description: addonProfiles configures AKS add-ons. Disable an entry
                  before removing it.
                items:
                  description: AddonProfile configures one AKS add-on.
                  properties:
                    config:
                      additionalProperties:
                        type: string
                      description: config holds the add-on's settings.
                      type: object
                    enabled:
                      description: enabled turns the add-on on or off.
                      type: boolean
                    name:
                      description: name is the add-on's name in AKS, such as azurepolicy.
                      type: string
                  required:
                  - enabled
                  - name
                  type: object
                type: array
              aksManagedNetwork:
                description: |-
                  aksManagedNetwork lets AKS make the network, in the node resource group. It excludes virtualNetwork, and
                  subnet names on pools. Defaults to true for an Automatic cluster that declares neither a network nor a
                  user-assigned identity. Immutable.
                type: boolean
              apiServerAccessProfile:
                description: |-
                  apiServerAccessProfile limits who can reach the API server. enablePrivateCluster is immutable, and
                  privateDNSZone can change only to None.
                properties:
                  authorizedIPRanges:
                    description: authorizedIPRanges are the only CIDRs that may connect.
                      Include the management cluster's outbound address.
                    items:
                      type: string
                    type: array
                  enablePrivateCluster:
                    description: |-
                      enablePrivateCluster gives the API server a private address only. The management cluster needs a route to
                      it.
                    type: boolean
                  enablePrivateClusterPublicFQDN:
                    description: enablePrivateClusterPublicFQDN also publishes that
                      private address in public DNS.
                    type: boolean
                  privateDNSZone:
                    description: |-
                      privateDNSZone is System, None or, for a private cluster, the resource ID of a zone named
                      `[<label>.]privatelink.<region>.azmk8s.io`. In US Government the name ends in `cx.aks.containerservice.azure.us`
                      instead, and in China in `cx.prod.service.azk8s.cn`.
                    type: string
                type: object
              armAPIVersion:
                description: |-
                  armAPIVersion is the AKS API version, as 2025-10-01 or 2026-08-02-preview. It overrides enablePreviewFeatures.
                  A pool without one uses its control plane's. Patches and armProperties are checked against it if its fields are known.
                pattern: ^20\d\d-\d\d-\d\d(-preview)?$
                type: string
              armProperties:
                description: |-
                  armProperties is part of the request body as Azure's REST reference spells it, such as
                  `{properties: {metricsProfile: {costAnalysis: {enabled: true}}}}`. It is merged over all other fields and patches:
                  objects merge and lists replace. At most 64 KiB. Fields that the controller owns, or that the AKS API version
                  in use does not have, are refused.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              armResources:
                description: |-
                  armResources are Azure resources of any type that belong to this cluster. The identity must list each type in
                  allowedResourceTypes. Their bodies can hold 64 KiB together.
                items:
                  description: |-
                    ARMResource is one resource in Azure Resource Manager. Its azureName, its place and the texts in its body can hold
                    references, written as `$(name.path)`.
                  properties:
                    adopt:
                      description: |-
                        adopt takes over a resource of this name that exists and that nothing shows to be this cluster's. An adopted
                        resource is deleted only if deletionPolicy is Delete.
                      type: boolean
                    apiVersion:
                      description: apiVersion is the type's API version, as "2023-07-01".
                        Quote it, since YAML takes it for a date.
                      pattern: ^20\d\d-\d\d-\d\d(-[a-zA-Z]+)?$
                      type: string
                    azureName:
                      description: azureName is the resource's name in Azure. A change
                        makes another resource, and drops the old one.
                      maxLength: 260
                      type: string
                    body:
                      description: |-
                        body is the request body as Azure's REST reference spells it. A resource that lies directly in a group also
                        gets additionalTags and, unless the body names another, the cluster's location.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    deletionPolicy:
                      description: |-
                        deletionPolicy says what becomes of the resource when it is dropped or its Cluster is deleted. If empty, types
                        that hold data and types that the provider does not know are left in Azure, and the others follow the control
                        plane's policy.
                      enum:
                      - Delete
                      - Orphan
                      - Protect
                      type: string
                    dependsOn:
                      description: |-
                        dependsOn names entries that must exist first although this one does not refer to them. The name `cluster`
                        stands for the AKS cluster.
                      items:
                        maxLength: 128
                        type: string
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: set
                    managementPolicy:
                      description: |-
                        managementPolicy set to Observe only reads the resource, so that others can refer to it. While the control
                        plane's policy is Observe, every entry is only read.
                      enum:
                      - Manage
                      - Observe
                      type: string
                    name:
                      description: name is what references call the resource, and
                        also its name in Azure unless azureName is set.
                      maxLength: 63
                      pattern: ^[a-zA-Z][a-zA-Z0-9_-]*$
                      type: string
                    parent:
                      description: parent is the ID of the resource that this one
                        is a child of, as `$(zone.id)`.
                      maxLength: 1024
                      type: string
                    resourceGroup:
                      description: |-
                        resourceGroup names an existing group that holds the resource. If it, parent and scope are all empty, the
                        cluster's group does.
                      maxLength: 256
                      type: string
                    scope:
                      description: scope is the ID of the resource, group or subscription
                        that this one applies to, as a lock does.
                      maxLength: 1024
                      type: string
                    secretProperties:
                      description: secretProperties put values from Secrets into the
                        body.
                      items:
                        description: ARMSecretProperty is a string in the request
                          body whose value is kept in a Secret.
                        properties:
                          path:
                            description: path names the field with dots, as properties.servicePrincipalProfile.secret.
                            maxLength: 256
                            minLength: 1
                            type: string
                          secretKeyRef:
                            description: secretKeyRef holds the value. A changed value
                              is sent to Azure.
                            properties:
                              key:
                                description: key is the key in the Secret's data.
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                                type: string
                              name:
                                description: name is the Secret's name, in this object's
                                  namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        required:
                        - path
                        - secretKeyRef
                        type: object
                      maxItems: 8
                      type: array
                      x-kubernetes-list-map-keys:
                      - path
                      x-kubernetes-list-type: map
                    type:
                      description: type is the resource type, as Microsoft.KeyVault/vaults.
                      maxLength: 256
                      pattern: ^[a-zA-Z0-9]+(\.[a-zA-Z0-9]+)+(/[a-zA-Z0-9_-]+)+$
                      type: string
                    writeOnlyProperties:
                      description: |-
                        writeOnlyProperties are the dotted paths of values in the body that Azure takes and does not show. They are
                        sent when they change, and never count as drift.
                      items:
                        maxLength: 256
                        type: string
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: set
                  required:
                  - apiVersion
                  - name
                  - type
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              armSecretProperties:
                description: armSecretProperties put values from Secrets into that
                  body.
                items:
                  description: ARMSecretProperty is a string in the request body whose
                    value is kept in a Secret.
                  properties:
                    path:
                      description: path names the field with dots, as properties.servicePrincipalProfile.secret.
                      maxLength: 256
                      minLength: 1
                      type: string
                    secretKeyRef:
                      description: secretKeyRef holds the value. A changed value is
                        sent to Azure.
                      properties:
                        key:
                          description: key is the key in the Secret's data.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                        name:
                          description: name is the Secret's name, in this object's
                            namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - key
                      - name
                      type: object
                  required:
                  - path
                  - secretKeyRef
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - path
                x-kubernetes-list-type: map
              asoManagedClusterPatches:
                description: |-
                  asoManagedClusterPatches set properties that have no field here. Each is a JSON or YAML merge patch in the
                  shape of an Azure Service Operator ManagedCluster. They apply in order, after all other fields.
                items:
                  type: string
                type: array
              autoUpgradeProfile:
                description: autoUpgradeProfile lets AKS upgrade the cluster by itself.
                properties:
                  nodeOSUpgradeChannel:
                    description: nodeOSUpgradeChannel says how the nodes' operating
                      system is patched. If absent, AKS uses NodeImage.
                    enum:
                    - None
                    - Unmanaged
                    - SecurityPatch
                    - NodeImage
                    type: string
                  upgradeChannel:
                    description: |-
                      upgradeChannel selects the upgrades. With patch, stable or rapid, the cluster may run ahead of spec.version.
                      Set it to none before removing it.
                    enum:
                    - node-image
                    - none
                    - patch
                    - rapid
                    - stable
                    type: string
                type: object
              autoscalerProfile:
                description: autoscalerProfile tunes the cluster autoscaler for every
                  pool that has scaling.
                properties:
                  balanceSimilarNodeGroups:
                    default: "false"
                    description: balanceSimilarNodeGroups keeps alike pools at the
                      same size.
                    enum:
                    - "true"
                    - "false"
                    type: string
                  expander:
                    default: random
                    description: expander decides which pool grows when several could.
                    enum:
                    - least-waste
                    - most-pods
                    - priority
                    - random
                    type: string
                  maxEmptyBulkDelete:
                    default: "10"
                    description: maxEmptyBulkDelete is how many empty nodes may be
                      removed at once.
                    type: string
                  maxGracefulTerminationSec:
                    default: "600"
                    description: maxGracefulTerminationSec is how many seconds pods
                      get to stop when their node is removed.
                    pattern: ^(\d+)$
                    type: string
                  maxNodeProvisionTime:
                    default: 15m
                    description: maxNodeProvisionTime is how long to wait for a new
                      node, in minutes.
                    pattern: ^(\d+)m$
                    type: string
                  maxTotalUnreadyPercentage:
                    default: "45"
                    description: maxTotalUnreadyPercentage is the share of unready
                      nodes, 0 to 100, above which autoscaling pauses.
                    maxLength: 3
                    minLength: 1
                    pattern: ^(\d+)$
                    type: string
                  newPodScaleUpDelay:
                    default: 0s
                    description: newPodScaleUpDelay is the age below which a pending
                      pod causes no growth, as a duration.
                    type: string
                  okTotalUnreadyCount:
                    default: "3"
                    description: okTotalUnreadyCount is how many unready nodes are
                      tolerated whatever their share.
                    pattern: ^(\d+)$
                    type: string
                  scaleDownDelayAfterAdd:
                    default: 10m
                    description: scaleDownDelayAfterAdd is the pause in shrinking
                      after growth, in minutes.
                    pattern: ^(\d+)m$
                    type: string
                  scaleDownDelayAfterDelete:
                    default: 10s
                    description: scaleDownDelayAfterDelete is the pause in shrinking
                      after a node is removed, in seconds.
                    pattern: ^(\d+)s$
                    type: string
                  scaleDownDelayAfterFailure:
                    default: 3m
                    description: scaleDownDelayAfterFailure is the pause in shrinking
                      after a failed attempt, in minutes.
                    pattern: ^(\d+)m$
                    type: string
                  scaleDownUnneededTime:
                    default: 10m
                    description: scaleDownUnneededTime is how long a node is unneeded
                      before it is removed, in minutes.
                    pattern: ^(\d+)m$
                    type: string
                  scaleDownUnreadyTime:
                    default: 20m
                    description: scaleDownUnreadyTime is how long an unready node
                      is unneeded before it is removed, in minutes.
                    pattern: ^(\d+)m$
                    type: string
                  scaleDownUtilizationThreshold:
                    default: "0.5"
                    description: scaleDownUtilizationThreshold is the requested share
                      of a node, 0 to 1, below which it may be removed.
                    type: string
                  scanInterval:
                    default: 10s
                    description: scanInterval is how often the autoscaler looks at
                      the cluster, in seconds.
                    pattern: ^(\d+)s$
                    type: string
                  skipNodesWithLocalStorage:
                    default: "false"
                    description: skipNodesWithLocalStorage spares nodes whose pods
                      use emptyDir or hostPath volumes.
                    enum:
                    - "true"
                    - "false"
                    type: string
                  skipNodesWithSystemPods:
                    default: "true"
                    description: skipNodesWithSystemPods spares nodes that run kube-system
                      pods other than DaemonSets.
                    enum:
                    - "true"
                    - "false"
                    type: string
                type: object
              azureEnvironment:
                description: |-
                  azureEnvironment is AzurePublicCloud (also when empty), AzureChinaCloud or AzureUSGovernmentCloud.
                  Immutable.
                type: string
              bootstrapProfile:
                description: bootstrapProfile says where nodes get AKS's own images
                  and packages.
                properties:
                  artifactSource:
                    description: |-
                      artifactSource is Direct, for Microsoft's public registry, or Cache, for a private one that needs no way out
                      of the network. If absent, a new cluster gets Cache with the outbound type block, or with none and
                      aksManagedNetwork.
                    enum:
                    - Direct
                    - Cache
                    type: string
                  containerRegistryID:
                    description: containerRegistryID is the resource ID of your own
                      registry for Cache. If absent, AKS makes one.
                    type: string
                type: object
              controlPlaneEndpoint:
                description: controlPlaneEndpoint is the API server's address. The
                  controller writes it from what Azure reports.
                properties:
                  host:
                    description: host is the DNS name of the API server.
                    maxLength: 512
                    type: string
                  port:
                    description: port is the TCP port of the API server.
                    format: int32
                    type: integer
                type: object
              deletionPolicy:
                description: |-
                  deletionPolicy says what deleting this object does in Azure: Delete (also when empty) deletes the cluster,
                  Orphan leaves it, and Protect holds the deletion until the policy is changed. Pools and the network inherit it.
                enum:
                - Delete
                - Orphan
                - Protect
                type: string
              diagnosticSettings:
                description: |-
                  diagnosticSettings send the cluster's logs, such as its audit log, and its metrics to a destination. One that
                  is dropped from the list is deleted.
                items:
                  description: |-
                    DiagnosticSetting sends some of the cluster's logs and metrics to at least one destination. The destinations can be
                    references.
                  properties:
                    eventHubAuthorizationRuleID:
                      description: eventHubAuthorizationRuleID is the resource ID
                        of an authorization rule of an Event Hubs namespace.
                      maxLength: 1024
                      type: string
                    eventHubName:
                      description: eventHubName is the event hub in that namespace.
                      maxLength: 256
                      type: string
                    logAnalyticsDestinationType:
                      description: logAnalyticsDestinationType set to Dedicated gives
                        each kind of log a table of its own in the workspace.
                      enum:
                      - Dedicated
                      - AzureDiagnostics
                      type: string
                    logCategories:
                      description: logCategories are the logs to send, such as kube-audit-admin
                        and guard.
                      items:
                        maxLength: 64
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: set
                    logCategoryGroups:
                      description: logCategoryGroups are whole groups of logs to send,
                        such as audit or allLogs. They exclude logCategories.
                      items:
                        maxLength: 64
                        type: string
                      maxItems: 4
                      type: array
                      x-kubernetes-list-type: set
                    metricCategories:
                      description: metricCategories are the metrics to send, such
                        as AllMetrics.
                      items:
                        maxLength: 64
                        type: string
                      maxItems: 4
                      type: array
                      x-kubernetes-list-type: set
                    name:
                      description: name is the setting's name in Azure.
                      maxLength: 260
                      pattern: ^[^<>%&:\\?/*+#$]+$
                      type: string
                    storageAccountID:
                      description: storageAccountID is the resource ID of a storage
                        account.
                      maxLength: 1024
                      type: string
                    workspaceID:
                      description: workspaceID is the resource ID of a Log Analytics
                        workspace.
                      maxLength: 1024
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 5
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              disableLocalAccounts:
                description: |-
                  disableLocalAccounts makes AKS refuse to issue admin certificates, so that the kubeconfig Secret holds a
                  ServiceAccount's token instead. Needs aadProfile. Set it to false before removing it.
                type: boolean
              dnsPrefix:
                description: |-
                  dnsPrefix starts the API server's DNS name: 2 to 54 letters, digits or inner hyphens. Defaults to this
                  object's name. Immutable.
                type: string
              dnsServiceIP:
                description: |-
                  dnsServiceIP is the address of the cluster's DNS Service. It lies in the Cluster's IPv4 service CIDR, and is
                  not one of its first two addresses or its last. Defaults to the one that ends in .10. Immutable.
                type: string
              enablePreviewFeatures:
                default: false
                description: |-
                  enablePreviewFeatures selects the preview AKS API for the cluster and its pools, so that patches can set
                  preview properties.
                type: boolean
              extensions:
                description: extensions are installed on the cluster, and uninstalled
                  when dropped from the list.
                items:
                  description: AKSExtension is a cluster extension.
                  properties:
                    aksAssignedIdentityType:
                      description: aksAssignedIdentityType is the type of identity
                        that AKS gives the extension.
                      enum:
                      - SystemAssigned
                      - UserAssigned
                      type: string
                    autoUpgradeMinorVersion:
                      default: true
                      description: autoUpgradeMinorVersion lets Azure upgrade the
                        extension.
                      type: boolean
                    configurationSettings:
                      additionalProperties:
                        type: string
                      description: configurationSettings are passed to the extension.
                      type: object
                    extensionType:
                      description: extensionType is what to install, such as microsoft.flux.
                        Immutable.
                      type: string
                    identity:
                      description: identity is the type of the extension resource's
                        own identity. Immutable.
                      enum:
                      - SystemAssigned
                      type: string
                    name:
                      description: name is the extension's name on this cluster.
                      type: string
                    plan:
                      description: plan identifies a Marketplace offer. It cannot
                        be changed to another.
                      properties:
                        name:
                          description: name is the plan's ID. Defaults to `<control
                            plane name>-<product>`.
                          type: string
                        product:
                          description: product is the offer's ID.
                          type: string
                        promotionCode:
                          description: promotionCode is a discount code from the publisher.
                          type: string
                        publisher:
                          description: publisher is the publisher's ID.
                          type: string
                        version:
                          description: version is the version of the offer.
                          type: string
                      type: object
                    releaseTrain:
                      description: releaseTrain is the stream that upgrades come from,
                        such as Stable. It cannot be changed to another.
                      type: string
                    scope:
                      description: scope says where in the cluster the extension is
                        installed. Immutable.
                      properties:
                        releaseNamespace:
                          description: releaseNamespace is where the extension runs.
                            Set it exactly when scopeType is Cluster.
                          type: string
                        scopeType:
                          description: scopeType says whether the extension serves
                            the whole cluster or one namespace.
                          enum:
                          - Cluster
                          - Namespace
                          type: string
                        targetNamespace:
                          description: targetNamespace is the namespace served. Set
                            it exactly when scopeType is Namespace.
                          type: string
                      required:
                      - scopeType
                      type: object
                    version:
                      description: version pins the extension. Needs autoUpgradeMinorVersion
                        false. It cannot be changed to another version.
                      type: string
                  required:
                  - extensionType
                  - name
                  type: object
                type: array
              fleetsMember:
                description: fleetsMember joins the cluster to an Azure Kubernetes
                  Fleet Manager.
                properties:
                  group:
                    default: default
                    description: group is the update group that the member belongs
                      to.
                    type: string
                  managerName:
                    description: managerName is the name of an existing fleet in the
                      cluster's subscription.
                    type: string
                  managerResourceGroup:
                    description: managerResourceGroup is the resource group of that
                      fleet.
                    type: string
                  name:
                    description: |-
                      name is the member's name: lowercase letters, digits and inner hyphens. Defaults to the Cluster's name.
                      To change it, remove fleetsMember first.
                    type: string
                required:
                - managerName
                - managerResourceGroup
                type: object
              hostedSystemProfile:
                description: |-
                  hostedSystemProfile says who runs the system nodes of an Automatic cluster. If absent, AKS does unless a
                  System pool is declared when the cluster is created.
                properties:
                  enabled:
                    description: enabled makes AKS run them outside your subscription.
                      With false, the cluster waits for a System pool.
                    type: boolean
                type: object
              httpProxyConfig:
                description: |-
                  httpProxyConfig sends the traffic of nodes and pods through a proxy. A change reimages every node. To
                  remove it, also set httpProxyConfig.enabled to false in armProperties.
                properties:
                  httpProxy:
                    description: httpProxy is the URL of the proxy for HTTP.
                    type: string
                  httpsProxy:
                    description: httpsProxy is the URL of the proxy for HTTPS.
                    type: string
                  noProxy:
                    description: noProxy lists the domains, addresses and CIDRs that
                      are reached directly.
                    items:
                      type: string
                    type: array
                  trustedCa:
                    description: trustedCa is the base64 of a PEM certificate that
                      nodes trust for the proxy.
                    type: string
                type: object
              identity:
                description: identity is the managed identity that the cluster itself
                  runs as. Defaults to a system-assigned one.
                properties:
                  type:
                    default: SystemAssigned
                    description: type says whether Azure creates the identity or you
                      supply one.
                    enum:
                    - SystemAssigned
                    - UserAssigned
                    type: string
                  userAssignedIdentityResourceID:
                    description: |-
                      userAssignedIdentityResourceID is the resource ID of your identity. Set it exactly when type is
                      UserAssigned.
                    type: string
                type: object
              identityRef:
                description: |-
                  identityRef names the AzureClusterIdentity with which the provider calls Azure. Its namespace defaults to
                  this object's.
                properties:
                  apiVersion:
                    description: API version of the referent.
                    type: string
                  fieldPath:
                    description: |-
                      If referring to a piece of an object instead of an entire object, this string
                      should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                      For example, if the object reference is to a container within a pod, this would take on a value like:
                      "spec.containers{name}" (where "name" refers to the name of the container that triggered
                      the event) or if no container name is specified "spec.containers[2]" (container with
                      index 2 in this pod). This syntax is chosen only to have some well-defined way of
                      referencing a part of an object.
                    type: string
                  kind:
                    description: |-
                      Kind of the referent.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                    type: string
                  name:
                    description: |-
                      Name of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                  namespace:
                    description: |-
                      Namespace of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                    type: string
                  resourceVersion:
                    description: |-
                      Specific resourceVersion to which this reference is made, if any.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                    type: string
                  uid:
                    description: |-
                      UID of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              kubeletUserAssignedIdentity:
                description: |-
                  kubeletUserAssignedIdentity is the resource ID of the identity that kubelets use, for example to pull
                  images.
                type: string
              loadBalancerProfile:
                description: loadBalancerProfile tunes outbound traffic through the
                  load balancer.
                properties:
                  allocatedOutboundPorts:
                    description: allocatedOutboundPorts is the number of SNAT ports
                      for each node, up to 64000. With 0, Azure decides.
                    format: int32
                    type: integer
                  idleTimeoutInMinutes:
                    description: idleTimeoutInMinutes is how long an idle outbound
                      flow is kept, 4 to 120.
                    format: int32
                    type: integer
                  managedOutboundIPs:
                    description: |-
                      managedOutboundIPs is how many public addresses AKS creates, 1 to 100. Excludes outboundIPs and
                      outboundIPPrefixes.
                    format: int32
                    type: integer
                  outboundIPPrefixes:
                    description: outboundIPPrefixes are the resource IDs of your own
                      public address prefixes.
                    items:
                      type: string
                    type: array
                  outboundIPs:
                    description: outboundIPs are the resource IDs of your own public
                      addresses.
                    items:
                      type: string
                    type: array
                type: object
              loadBalancerSKU:
                default: Standard
                description: |-
                  loadBalancerSKU is the SKU of the cluster's load balancers. Basic is only for a cluster that has it already,
                  and can change to Standard.
                enum:
                - Basic
                - Standard
                type: string
              location:
                description: location is the Azure region, as westeurope or West Europe.
                  A template may leave it to a patch. Immutable.
                type: string
              machineTemplate:
                description: 'machineTemplate has no effect: AKS runs the control
                  plane''s machines.'
                type: object
              maintenanceWindows:
                description: maintenanceWindows confine the upgrades that AKS starts.
                  One that is dropped from the list is deleted.
                items:
                  description: MaintenanceWindow is when AKS may do one kind of maintenance.
                  properties:
                    durationHours:
                      description: durationHours is how long it stays open.
                      format: int32
                      maximum: 24
                      minimum: 4
                      type: integer
                    name:
                      description: |-
                        name says what the window governs: upgrades by upgradeChannel (aksManagedAutoUpgradeSchedule), those by
                        nodeOSUpgradeChannel (aksManagedNodeOSUpgradeSchedule), or AKS's own weekly releases (default).
                      enum:
                      - aksManagedAutoUpgradeSchedule
                      - aksManagedNodeOSUpgradeSchedule
                      - default
                      type: string
                    notAllowedDates:
                      description: notAllowedDates are periods in which the window
                        stays shut.
                      items:
                        description: DateSpan is a period of whole days.
                        properties:
                          end:
                            description: end is the last day.
                            format: date
                            type: string
                          start:
                            description: start is the first day, as "2027-12-23".
                            format: date
                            type: string
                        required:
                        - end
                        - start
                        type: object
                      maxItems: 100
                      type: array
                    schedule:
                      description: |-
                        schedule says on which days the window opens. Set exactly one of its fields. The window named default
                        must be weekly.
                      properties:
                        absoluteMonthly:
                          description: absoluteMonthly recurs on a date of the month.
                          properties:
                            dayOfMonth:
                              description: dayOfMonth is the date.
                              format: int32
                              maximum: 31
                              minimum: 1
                              type: integer
                            intervalMonths:
                              description: intervalMonths is the number of months
                                from one window to the next.
                              format: int32
                              maximum: 6
                              minimum: 1
                              type: integer
                          required:
                          - dayOfMonth
                          - intervalMonths
                          type: object
                        daily:
                          description: daily recurs every few days.
                          properties:
                            intervalDays:
                              description: intervalDays is the number of days from
                                one window to the next.
                              format: int32
                              maximum: 7
                              minimum: 1
                              type: integer
                          required:
                          - intervalDays
                          type: object
                        relativeMonthly:
                          description: relativeMonthly recurs on a day such as the
                            month's first Monday.
                          properties:
                            dayOfWeek:
                              description: dayOfWeek is the day.
                              enum:
                              - Monday
                              - Tuesday
                              - Wednesday
                              - Thursday
                              - Friday
                              - Saturday
                              - Sunday
                              type: string
                            intervalMonths:
                              description: intervalMonths is the number of months
                                from one window to the next.
                              format: int32
                              maximum: 6
                              minimum: 1
                              type: integer
                            weekIndex:
                              description: weekIndex says which of the month's such
                                days.
                              enum:
                              - First
                              - Second
                              - Third
                              - Fourth
                              - Last
                              type: string
                          required:
                          - dayOfWeek
                          - intervalMonths
                          - weekIndex
                          type: object
                        weekly:
                          description: weekly recurs on a day of the week.
                          properties:
                            dayOfWeek:
                              description: dayOfWeek is the day.
                              enum:
                              - Monday
                              - Tuesday
                              - Wednesday
                              - Thursday
                              - Friday
                              - Saturday
                              - Sunday
                              type: string
                            intervalWeeks:
                              description: intervalWeeks is the number of weeks from
                                one window to the next.
                              format: int32
                              maximum: 4
                              minimum: 1
                              type: integer
                          required:
                          - dayOfWeek
                          - intervalWeeks
                          type: object
                      type: object
                    startDate:
                      description: |-
                        startDate is the day from which the window counts, as "2027-01-31". If absent, the day on which it is made.
                        Azure refuses a day that has begun, so a later one that keeps the schedule's rhythm is sent in its place.
                      format: date
                      type: string
                    startTime:
                      description: startTime is when the window opens, as "02:30".
                      pattern: ^([01]\d|2[0-3]):[0-5]\d$
                      type: string
                    utcOffset:
                      description: utcOffset is the time zone of the window's times
                        and dates, as "+05:30". If absent, UTC.
                      pattern: ^[-+](0\d|1[0-4]):[0-5]\d$
                      type: string
                  required:
                  - durationHours
                  - name
                  - schedule
                  - startTime
                  type: object
                maxItems: 3
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              managementPolicy:
                description: |-
                  managementPolicy set to Observe writes nothing to Azure: endpoint, kubeconfig and status are filled in, and
                  the Synced condition shows what would change. Empty means Manage. Pools and the network inherit it.
                enum:
                - Manage
                - Observe
                type: string
              minimumNodeImageDate:
                description: |-
                  minimumNodeImageDate is a day, such as "2027-01-31". Each pool whose node image is older is upgraded to the latest
                  image, once AKS offers one that is new enough. A pool's own minimumNodeImageDate overrides it.
                pattern: ^(\d{4}-\d{2}-\d{2})?$
                type: string
              networkDataplane:
                description: |-
                  networkDataplane selects the dataplane; cilium needs the azure plugin, and brings the cilium policy. It can
                  change from azure to cilium, and not back.
                enum:
                - azure
                - cilium
                type: string
              networkPlugin:
                default: azure
                description: |-
                  networkPlugin selects pod networking; none means that you install a CNI. It can change only from kubenet
                  to azure, together with overlay mode.
                enum:
                - azure
                - kubenet
                - none
                type: string
              networkPluginMode:
                description: |-
                  networkPluginMode set to overlay gives pods addresses from outside the virtual network. Not for kubenet.
                  A cluster with no networkPolicy can move to it, which reimages every node and cannot be undone.
                enum:
                - overlay
                type: string
              networkPolicy:
                description: |-
                  networkPolicy selects the engine that enforces NetworkPolicies. Setting it to none uninstalls the
                  engine, and removing the field does not. Any change reimages every node.
                enum:
                - azure
                - calico
                - cilium
                - none
                type: string
              nodeProvisioningProfile:
                description: nodeProvisioningProfile lets AKS add and remove nodes
                  outside the pools, to fit the pods that are waiting.
                properties:
                  defaultNodePools:
                    description: |-
                      defaultNodePools says whether AKS makes Karpenter NodePools of its own, as it does if this is absent.
                      Changing it to None deletes them and their nodes.
                    enum:
                    - None
                    - Auto
                    type: string
                  mode:
                    description: 'mode set to Auto turns it on. Removing the field
                      does not turn it off: set Manual.'
                    enum:
                    - Manual
                    - Auto
                    type: string
                type: object
              nodeResourceGroupName:
                description: |-
                  nodeResourceGroupName is the group that AKS creates for nodes and load balancers. Defaults to
                  `MC_<resourceGroupName>_<name>_<location>`. Immutable.
                type: string
              oidcIssuerProfile:
                description: oidcIssuerProfile publishes the issuer of service account
                  tokens, which workload identity needs.
                properties:
                  enabled:
                    default: false
                    description: enabled turns the issuer on. It cannot be turned
                      off once Azure has it.
                    type: boolean
                type: object
              outboundType:
                description: |-
                  outboundType selects how traffic leaves the cluster. With none AKS sets up no way out, and with block, which
                  selects the preview AKS API, it closes them all. managedNATGateway needs aksManagedNetwork.
                enum:
                - loadBalancer
                - managedNATGateway
                - userAssignedNATGateway
                - userDefinedRouting
                - none
                - block
                type: string
              outputs:
                additionalProperties:
                  type: string
                description: |-
                  outputs are written to the ConfigMap `<Cluster>-outputs`, with their references replaced, as in
                  `CLIENT_ID: $(app.properties.clientId)`.
                maxProperties: 64
                type: object
              powerState:
                description: |-
                  powerState stops or starts the cluster. Other edits wait while it is stopped. If empty, the cluster stays as
                  it was put in Azure.
                enum:
                - Running
                - Stopped
                type: string
              resourceGroupName:
                description: |-
                  resourceGroupName is the group that holds the cluster, created if absent. If empty or left out it becomes the
                  Cluster's name, once Cluster API has labelled the object. Immutable.
                type: string
              roleAssignments:
                description: |-
                  roleAssignments give principals Azure roles. The identity must list each role in allowedRoles. One that is
                  dropped from the list is deleted.
                items:
                  description: RoleAssignment gives a principal a role.
                  properties:
                    name:
                      description: name identifies the entry. The assignment's name
                        in Azure follows from its principal, role and scope.
                      maxLength: 63
                      pattern: ^[a-zA-Z][a-zA-Z0-9_-]*$
                      type: string
                    principal:
                      description: |-
                        principal is Cluster for the cluster's own identity, Kubelet for the kubelets', or else an object ID or a
                        reference to one.
                      maxLength: 256
                      minLength: 1
                      type: string
                    principalType:
                      description: |-
                        principalType is the kind of principal. If empty, it is ServicePrincipal for Cluster, Kubelet and a reference,
                        and Azure looks it up for an object ID.
                      enum:
                      - ServicePrincipal
                      - Group
                      - User
                      type: string
                    role:
                      description: role is the name of a built-in role, as AcrPull,
                        or the GUID of any role.
                      maxLength: 256
                      minLength: 1
                      type: string
                    scope:
                      description: scope is the ID of the resource, group or subscription
                        on which the role is given, as `$(registry.id)`.
                      maxLength: 1024
                      minLength: 1
                      type: string
                  required:
                  - name
                  - principal
                  - role
                  - scope
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              securityProfile:
                description: securityProfile configures security features. Disable
                  a block before removing it.
                properties:
                  azureKeyVaultKms:
                    description: azureKeyVaultKms encrypts Secrets in etcd with your
                      own key. Needs a UserAssigned identity.
                    properties:
                      enabled:
                        description: enabled turns encryption on or off.
                        type: boolean
                      keyID:
                        description: keyID is the URL of the key, with its version.
                        type: string
                      keyVaultNetworkAccess:
                        default: Public
                        description: keyVaultNetworkAccess is Public, or Private for
                          a vault that is reached through a private link.
                        type: string
                      keyVaultResourceID:
                        description: keyVaultResourceID is the resource ID of the
                          vault. Set it exactly when access is Private.
                        type: string
                    required:
                    - enabled
                    - keyID
                    type: object
                  defender:
                    description: defender configures Microsoft Defender for Containers.
                    properties:
                      logAnalyticsWorkspaceResourceID:
                        description: logAnalyticsWorkspaceResourceID is the resource
                          ID of the workspace that receives the findings.
                        type: string
                      securityMonitoring:
                        description: securityMonitoring configures threat detection.
                        properties:
                          enabled:
                            description: enabled turns threat detection on or off.
                            type: boolean
                        required:
                        - enabled
                        type: object
                    required:
                    - logAnalyticsWorkspaceResourceID
                    - securityMonitoring
                    type: object
                  imageCleaner:
                    description: imageCleaner removes unused, vulnerable images from
                      nodes.
                    properties:
                      enabled:
                        description: enabled turns the cleaner on or off.
                        type: boolean
                      intervalHours:
                        description: intervalHours is the time between scans.
                        format: int32
                        maximum: 2160
                        minimum: 24
                        type: integer
                    required:
                    - enabled
                    type: object
                  workloadIdentity:
                    description: workloadIdentity lets pods exchange service account
                      tokens for Entra tokens. Needs the OIDC issuer.
                    properties:
                      enabled:
                        description: enabled turns workload identity on or off.
                        type: boolean
                    required:
                    - enabled
                    type: object
                type: object
              sku:
                description: sku selects the kind of cluster and its pricing tier.
                  Defaults to the Free tier.
                properties:
                  name:
                    description: |-
                      name is Base, or Automatic for a cluster whose nodes, network and sign-in AKS sets up. Base converts an Automatic
                      cluster, and there is no way back. If absent, a new cluster is Base and an existing one stays what it is.
                    enum:
                    - Base
                    - Automatic
                    type: string
                  tier:
                    default: Free
                    description: |-
                      tier is Free, Standard (with an uptime guarantee) or Premium (with long-term support). Paid is stored as
                      Standard. With Free, an Automatic cluster gets Standard, unless Azure has it as Free already.
                    enum:
                    - Free
                    - Paid
                    - Standard
                    - Premium
                    type: string
                type: object
              sshPublicKey:
                description: |-
                  sshPublicKey is the base64 of an authorized_keys line for the user azureuser on Linux nodes. An empty string
                  is replaced by a new key whose private half is discarded. A changed key reaches each node with its next image
                  upgrade or, on Kubernetes 1.37 or later, by a reimage of every node.
                type: string
              subscriptionID:
                description: subscriptionID is the Azure subscription. If empty, the
                  manager's AZURE_SUBSCRIPTION_ID is used. Immutable.
                type: string
              supportPlan:
                description: supportPlan set to AKSLongTermSupport extends the support
                  of a Kubernetes version. That needs the Premium tier.
                enum:
                - KubernetesOfficial
                - AKSLongTermSupport
                type: string
              version:
                description: |-
                  version is the Kubernetes version, as `v1.MINOR.PATCH`, or as `v1.MINOR` to let AKS choose the patch.
                  `az aks get-versions` lists those on offer. It cannot go below status.version.
                  Pools follow their own MachinePool's version.
                minLength: 2
                type: string
              virtualNetwork:
                description: virtualNetwork is the network that nodes join. It and
                  its subnet are created if absent.
                properties:
                  additionalSubnets:
                    description: additionalSubnets are created beside subnet. One
                      that is dropped from the list is deleted once nothing uses it.
                    items:
                      description: AdditionalSubnet is one more subnet of the cluster's
                        network.
                      properties:
                        cidrBlock:
                          description: cidrBlock is the subnet's range, inside the
                            network's. Immutable.
                          maxLength: 43
                          type: string
                        delegation:
                          description: delegation hands the subnet to a service. The
                            API server's subnet needs Microsoft.ContainerService/managedClusters.
                          maxLength: 128
                          pattern: ^[a-zA-Z0-9]+(\.[a-zA-Z0-9]+)+/[a-zA-Z0-9]+$
                          type: string
                        name:
                          description: name is the subnet's name, which a pool can
                            give as its subnetName or podSubnetName.
                          maxLength: 80
                          pattern: ^[a-zA-Z0-9]([a-zA-Z0-9_-]*[a-zA-Z0-9_])?$
                          type: string
                        natGateway:
                          description: natGateway is the subnet's way to the internet.
                            It is a name from natGateways, or a resource ID.
                          maxLength: 1024
                          type: string
                        routeTable:
                          description: routeTable routes the subnet's traffic. It
                            is a name from routeTables, or a resource ID.
                          maxLength: 1024
                          type: string
                        securityGroup:
                          description: securityGroup filters the subnet's traffic.
                            It is a name from securityGroups, or a resource ID.
                          maxLength: 1024
                          type: string
                        serviceEndpoints:
                          description: serviceEndpoints route traffic for Azure services
                            over Azure's backbone.
                          items:
                            description: ServiceEndpoint is a subnet's route to an
                              Azure service.
                            properties:
                              locations:
                                description: locations are the service's regions,
                                  or `*` for all.
                                items:
                                  type: string
                                type: array
                              service:
                                description: service is the service, such as Microsoft.Storage.
                                type: string
                            required:
                            - locations
                            - service
                            type: object
                          maxItems: 16
                          type: array
                          x-kubernetes-list-map-keys:
                          - service
                          x-kubernetes-list-type: map
                      required:
                      - cidrBlock
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  cidrBlock:
                    default: 10.0.0.0/8
                    description: |-
                      cidrBlock is the network's address space. In overlay mode, omitting all of virtualNetwork gives
                      10.224.0.0/12. Immutable.
                    type: string
                  deletionPolicy:
                    description: deletionPolicy is that of the network and all that
                      is declared here. If empty, the control plane's applies.
                    enum:
                    - Delete
                    - Orphan
                    - Protect
                    type: string
                  managementPolicy:
                    description: managementPolicy is that of the network and all that
                      is declared here. If empty, the control plane's applies.
                    enum:
                    - Manage
                    - Observe
                    type: string
                  name:
                    description: name is the network's name. If empty or left out
                      it becomes the control plane's name. Immutable.
                    type: string
                  natGateways:
                    description: natGateways are created in the network's resource
                      group, for subnets to name.
                    items:
                      description: NATGateway is a NAT gateway together with its public
                        addresses.
                      properties:
                        idleTimeoutMinutes:
                          description: idleTimeoutMinutes is how long an idle connection
                            keeps its port. If empty, it is 4.
                          format: int32
                          maximum: 120
                          minimum: 4
                          type: integer
                        name:
                          description: name is what subnets call the gateway. In Azure
                            it is `<AKS cluster>-<name>-nat`.
                          maxLength: 32
                          pattern: ^[a-zA-Z][a-zA-Z0-9_-]*$
                          type: string
                        publicIPCount:
                          description: publicIPCount is the number of public addresses.
                            If empty, it is 1. Lowering it releases the last ones.
                          format: int32
                          maximum: 16
                          minimum: 1
                          type: integer
                        zone:
                          description: zone puts the gateway and its addresses in
                            one availability zone. Immutable.
                          enum:
                          - "1"
                          - "2"
                          - "3"
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 4
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  resourceGroup:
                    description: |-
                      resourceGroup is the group that holds the network, created if absent. Defaults to resourceGroupName.
                      Immutable.
                    type: string
                  routeTables:
                    description: routeTables are created in the network's resource
                      group, for subnets to name.
                    items:
                      description: RouteTable is a table of routes. Routes that others
                        add to it stay, as those of kubenet must.
                      properties:
                        disableBGPRoutePropagation:
                          description: disableBGPRoutePropagation keeps out the routes
                            that a gateway learns.
                          type: boolean
                        name:
                          description: name is what subnets call the table. In Azure
                            it is `<AKS cluster>-<name>-routes`.
                          maxLength: 32
                          pattern: ^[a-zA-Z][a-zA-Z0-9_-]*$
                          type: string
                        routes:
                          description: routes take precedence over Azure's own.
                          items:
                            description: Route sends the traffic for some addresses
                              to a next hop.
                            properties:
                              addressPrefix:
                                description: addressPrefix is a range, as 0.0.0.0/0,
                                  or a service tag.
                                maxLength: 64
                                minLength: 1
                                type: string
                              name:
                                description: name is the route's name.
                                maxLength: 80
                                pattern: ^[a-zA-Z0-9]([a-zA-Z0-9_.-]*[a-zA-Z0-9_])?$
                                type: string
                              nextHopIPAddress:
                                description: nextHopIPAddress is the address of the
                                  VirtualAppliance, and is for that type only.
                                maxLength: 39
                                type: string
                              nextHopType:
                                description: nextHopType is where the traffic goes.
                                  A firewall is a VirtualAppliance.
                                enum:
                                - VirtualAppliance
                                - VirtualNetworkGateway
                                - VnetLocal
                                - Internet
                                - None
                                type: string
                            required:
                            - addressPrefix
                            - name
                            - nextHopType
                            type: object
                          maxItems: 50
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                      required:
                      - name
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  securityGroups:
                    description: securityGroups are created in the network's resource
                      group, for subnets to name.
                    items:
                      description: SecurityGroup is a network security group. Rules
                        that others add to it stay.
                      properties:
                        name:
                          description: name is what subnets call the group. In Azure
                            it is `<AKS cluster>-<name>-nsg`.
                          maxLength: 32
                          pattern: ^[a-zA-Z][a-zA-Z0-9_-]*$
                          type: string
                        rules:
                          description: rules come before Azure's default rules.
                          items:
                            description: SecurityRule allows or denies some traffic.
                            properties:
                              access:
                                description: access is Allow or Deny.
                                enum:
                                - Allow
                                - Deny
                                type: string
                              destinations:
                                description: destinations are written as sources are.
                                  If empty, the rule covers every destination.
                                items:
                                  maxLength: 64
                                  type: string
                                maxItems: 100
                                type: array
                                x-kubernetes-list-type: set
                              direction:
                                description: direction is Inbound or Outbound.
                                enum:
                                - Inbound
                                - Outbound
                                type: string
                              name:
                                description: name is the rule's name.
                                maxLength: 80
                                pattern: ^[a-zA-Z0-9]([a-zA-Z0-9_.-]*[a-zA-Z0-9_])?$
                                type: string
                              ports:
                                description: ports are the destination's ports, as
                                  "443" or "8000-8080", or else `*` for all.
                                items:
                                  pattern: ^(\*|\d{1,5}(-\d{1,5})?)$
                                  type: string
                                maxItems: 100
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: set
                              priority:
                                description: priority orders the rules of one direction,
                                  the lowest first. No two of them can have the same.
                                format: int32
                                maximum: 4096
                                minimum: 100
                                type: integer
                              protocol:
                                description: protocol is Tcp, Udp or Icmp. If empty,
                                  the rule covers every protocol.
                                enum:
                                - Tcp
                                - Udp
                                - Icmp
                                type: string
                              sources:
                                description: sources are addresses and ranges, or
                                  else one service tag such as VirtualNetwork, or
                                  `*` for any.
                                items:
                                  maxLength: 64
                                  type: string
                                maxItems: 100
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: set
                            required:
                            - access
                            - direction
                            - name
                            - ports
                            - priority
                            - sources
                            type: object
                          maxItems: 50
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                      required:
                      - name
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  subnet:
                    description: subnet is the subnet of every pool that names no
                      other.
                    properties:
                      cidrBlock:
                        default: 10.240.0.0/16
                        description: |-
                          cidrBlock is the subnet's range, inside the network's. In overlay mode, omitting all of subnet gives
                          10.224.0.0/16. Immutable.
                        type: string
                      name:
                        description: name is the subnet's name. If empty or left out
                          it becomes the control plane's name. Immutable.
                        type: string
                      natGateway:
                        description: natGateway is the subnet's way to the internet.
                          It is a name from natGateways, or a resource ID.
                        maxLength: 1024
                        type: string
                      privateEndpoints:
                        description: privateEndpoints are created in this subnet and
                          in the network's resource group.
                        items:
                          description: PrivateEndpoint gives an Azure resource an
                            address in the subnet.
                          properties:
                            applicationSecurityGroups:
                              description: applicationSecurityGroups are the resource
                                IDs of groups that the endpoint joins.
                              items:
                                type: string
                              type: array
                            customNetworkInterfaceName:
                              description: customNetworkInterfaceName names the endpoint's
                                network interface.
                              type: string
                            location:
                              description: location is the endpoint's region.
                              type: string
                            manualApproval:
                              description: manualApproval asks the target's owner
                                to approve the connections.
                              type: boolean
                            name:
                              description: 'name is the endpoint''s name: letters,
                                digits, `_`, `-` and `.`.'
                              type: string
                            privateIPAddresses:
                              description: privateIPAddresses are fixed addresses
                                inside the subnet. If empty, Azure picks one.
                              items:
                                type: string
                              type: array
                            privateLinkServiceConnections:
                              description: privateLinkServiceConnections are what
                                the endpoint connects to. At least one is needed.
                              items:
                                description: PrivateLinkServiceConnection is the target
                                  of a private endpoint.
                                properties:
                                  groupIDs:
                                    description: groupIDs select parts of the target,
                                      such as blob.
                                    items:
                                      type: string
                                    type: array
                                  name:
                                    description: 'name is the connection''s name:
                                      letters, digits, `_`, `-` and `.`.'
                                    type: string
                                  privateLinkServiceID:
                                    description: privateLinkServiceID is the resource
                                      ID of the target.
                                    type: string
                                  requestMessage:
                                    description: requestMessage is shown to whoever
                                      approves the connection.
                                    maxLength: 140
                                    type: string
                                type: object
                              type: array
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      routeTable:
                        description: routeTable routes the subnet's traffic. It is
                          a name from routeTables, or a resource ID.
                        maxLength: 1024
                        type: string
                      securityGroup:
                        description: securityGroup filters the subnet's traffic. It
                          is a name from securityGroups, or a resource ID.
                        maxLength: 1024
                        type: string
                      serviceEndpoints:
                        description: serviceEndpoints route traffic for Azure services
                          over Azure's backbone.
                        items:
                          description: ServiceEndpoint is a subnet's route to an Azure
                            service.
                          properties:
                            locations:
                              description: locations are the service's regions, or
                                `*` for all.
                              items:
                                type: string
                              type: array
                            service:
                              description: service is the service, such as Microsoft.Storage.
                              type: string
                          required:
                          - locations
                          - service
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - service
                        x-kubernetes-list-type: map
                    required:
                    - cidrBlock
                    - name
                    type: object
                required:
                - cidrBlock
                - name
                type: object
              windowsProfile:
                description: windowsProfile is the administrator account of Windows
                  nodes. If absent, AKS generates one.
                properties:
                  adminPasswordSecretRef:
                    description: adminPasswordSecretRef holds the password, which
                      a new cluster needs. A changed one is sent to Azure.
                    properties:
                      key:
                        description: key is the key in the Secret's data.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                      name:
                        description: name is the Secret's name, in this object's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  adminUsername:
                    description: adminUsername is the account's name. Azure cannot
                      change it.
                    maxLength: 20
                    minLength: 1
                    type: string
                  licenseType:
                    description: licenseType set to Windows_Server uses your own licences
                      (Azure Hybrid Benefit).
                    enum:
                    - None
                    - Windows_Server
                    type: string
                required:
                - adminUsername
                type: object
              workloadIdentities:
                description: |-
                  workloadIdentities are managed identities that ServiceAccounts of this cluster can sign in as. They need
                  oidcIssuerProfile and securityProfile.workloadIdentity.
                items:
                  description: ManagedWorkloadIdentity is a managed identity with
                    its federated credentials and its roles.
                  properties:
                    azureName:
                      description: azureName is the identity's name in the cluster's
                        resource group. Defaults to `<AKS cluster>-<name>`.
                      maxLength: 128
                      type: string
                    deletionPolicy:
                      description: |-
                        deletionPolicy says what becomes of the identity when it is dropped or its Cluster is deleted. If empty, the
                        control plane's applies.
                      enum:
                      - Delete
                      - Orphan
                      - Protect
                      type: string
                    name:
                      description: name is what references call the identity, as in
                        `$(name.properties.clientId)`.
                      maxLength: 63
                      pattern: ^[a-zA-Z][a-zA-Z0-9_-]*$
                      type: string
                    roles:
                      description: roles are given to the identity.
                      items:
                        description: RoleGrant is a role, and where it applies.
                        properties:
                          role:
                            description: role is the name of a built-in role, as AcrPull,
                              or the GUID of any role.
                            maxLength: 256
                            minLength: 1
                            type: string
                          scope:
                            description: scope is the ID of the resource, group or
                              subscription on which the role is given, as `$(registry.id)`.
                            maxLength: 1024
                            minLength: 1
                            type: string
                        required:
                        - role
                        - scope
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                    serviceAccounts:
                      description: serviceAccounts can sign in as the identity. Each
                        gets a federated credential.
                      items:
                        description: ServiceAccountName names a ServiceAccount in
                          the AKS cluster.
                        properties:
                          name:
                            description: name is the ServiceAccount's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: namespace is the ServiceAccount's namespace.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                      maxItems: 20
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - name
                  - serviceAccounts
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - identityRef
            - location
            - resourceGroupName
            - version
            type: object
          status:
            description: status is the observed state.
            properties:
              autoUpgradeVersion:
                description: autoUpgradeVersion is the version that an upgrade channel
                  has brought the cluster to.
                minLength: 2
                type: string
              availableUpgrades:
                description: availableUpgrades are the versions that the control plane
                  can move to, oldest first.
                items:
                  type: string
                type: array
              conditions:
                description: conditions describe present health and whether the last
                  change was applied.
                items:
                  description: |-
                    Condition is one observation about an object. Its schema admits both the standard Kubernetes form
                    and CAPZ's, which has a severity and may lack a reason.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is when the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: message explains the cause and the remedy.
                      maxLength: 10240
                      type: string
                    observedGeneration:
                      description: observedGeneration is the generation of the object
                        that was observed.
                      format: int64
                      type: integer
                    reason:
                      description: reason is the cause, as one CamelCase word.
                      maxLength: 256
                      type: string
                    severity:
                      description: severity is Info, Warning or Error when something
                        is amiss.
                      maxLength: 32
                      type: string
                    status:
                      description: status is True, False or Unknown.
                      type: string
                    type:
                      description: type names what was observed.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              disruptiveChanges:
                description: disruptiveChanges lists the changes that wait for their
                  turn in a rollout, are under way, or have failed.
                items:
                  description: DisruptiveChange is a change that upgrades, reimages
                    or replaces nodes or the control plane, or drops connections.
                  properties:
                    field:
                      description: field is what changes, such as version, nodeImage
                        or osSKU.
                      type: string
                    id:
                      description: id is the same for the same change on every cluster.
                      type: string
                    state:
                      description: state is Pending, UnderWay or Failed.
                      type: string
                    value:
                      description: value is what the field changes to. It is absent
                        if it may be secret.
                      type: string
                  required:
                  - field
                  - id
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              entraID:
                description: entraID says whether Azure shows Entra ID integration.
                  While it is false, spec.aadProfile can be taken back.
                type: boolean
              externalManagedControlPlane:
                description: externalManagedControlPlane tells Cluster API that the
                  control plane has no Machines.
                type: boolean
              identity:
                description: identity is the managed identity that the cluster runs
                  as.
                properties:
                  clientID:
                    description: clientID is the ID to sign in with. Azure shows none
                      for a system-assigned identity.
                    type: string
                  principalID:
                    description: principalID is the object ID to name in role assignments.
                    type: string
                  resourceID:
                    description: resourceID is the resource ID of a user-assigned
                      identity.
                    type: string
                type: object
              initialization:
                description: initialization reports the same to Cluster API.
                properties:
                  controlPlaneInitialized:
                    description: controlPlaneInitialized turns true once the API server
                      first accepts requests, and stays true.
                    type: boolean
                type: object
              initialized:
                description: initialized turns true once the API server first accepts
                  requests, and stays true.
                type: boolean
              kubeconfigs:
                description: kubeconfigs says which credentials the cluster's Secrets
                  hold, so that Azure need not be asked for them again.
                properties:
                  digest:
                    description: digest identifies the credentials and their cluster.
                    type: string
                  eTag:
                    description: eTag is the last eTag of the cluster at which its
                      certificates are known not to have been rotated since.
                    type: string
                  expires:
                    description: expires is when the admin kubeconfig's client certificate
                      expires.
                    format: date-time
                    type: string
                type: object
              kubeletIdentity:
                description: kubeletIdentity is the managed identity that kubelets
                  use, for example to pull images.
                properties:
                  clientID:
                    description: clientID is the ID to sign in with. Azure shows none
                      for a system-assigned identity.
                    type: string
                  principalID:
                    description: principalID is the object ID to name in role assignments.
                    type: string
                  resourceID:
                    description: resourceID is the resource ID of a user-assigned
                      identity.
                    type: string
                type: object
              longRunningOperationStates:
                description: longRunningOperationStates lists the operations that
                  are running in Azure.
                items:
                  description: Future is a handle on an operation that is running
                    in Azure.
                  properties:
                    data:
                      description: data is what the controller needs to poll the operation.
                      type: string
                    name:
                      description: name is the name of the resource.
                      type: string
                    resourceGroup:
                      description: resourceGroup is the group that holds the resource.
                      type: string
                    serviceName:
                      description: serviceName is the kind of resource.
                      type: string
                    type:
                      description: type is the HTTP method that started the operation.
                      type: string
                  required:
                  - data
                  - name
                  - serviceName
                  - type
                  type: object
                type: array
              nodeResourceGroupName:
                description: nodeResourceGroupName is the group that holds the nodes
                  and load balancers.
                type: string
              observedGeneration:
                description: observedGeneration is the generation that the controller
                  last acted on.
                format: int64
                type: integer
              oidcIssuerProfile:
                description: oidcIssuerProfile is present while the OIDC issuer is
                  on.
                properties:
                  issuerURL:
                    description: issuerURL is the issuer to name in federated credentials.
                    type: string
                type: object
              outboundIPs:
                description: outboundIPs are the addresses and prefixes from which
                  traffic leaves through AKS's load balancer or NAT gateway.
                items:
                  type: string
                type: array
              powerState:
                description: powerState is the state that the cluster last reached.
                enum:
                - Running
                - Stopped
                type: string
              ready:
                description: ready turns true once the cluster is first usable, and
                  stays true. The conditions show present health.
                type: boolean
              requests:
                description: requests shows what has become of the last request of
                  each kind that was made by annotation.
                items:
                  description: RequestStatus says what has become of a one-shot request.
                  properties:
                    message:
                      description: message explains a final state. Until then, the
                        Synced condition says what the request waits for.
                      type: string
                    name:
                      description: 'name is the annotation without its prefix: rotate-certificates,
                        remove-node or abort-operation.'
                      type: string
                    state:
                      description: state is Pending, UnderWay, Succeeded, Failed,
                        Refused or Unknown. The last four are final.
                      type: string
                    value:
                      description: value is the annotation's value.
                      type: string
                  required:
                  - name
                  - state
                  - value
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              resources:
                description: resources shows each resource that the spec declares
                  around the cluster, in the order in which they are made.
                items:
                  description: ResourceStatus is the observed state of one declared
                    resource.
                  properties:
                    id:
                      description: id is the resource's ID, once Azure has it.
                      type: string
                    message:
                      description: message says what the resource waits for, or what
                        to do.
                      type: string
                    name:
                      description: name is the entry's name. A part of an entry, such
                        as a workload identity's role, has a slash and more after
                        it.
                      type: string
                    reason:
                      description: reason is one of the reasons that conditions have,
                        unless the resource is Ready.
                      type: string
                    state:
                      description: state is Ready, Waiting, Retrying or Stalled. A
                        person must act on one that is Stalled.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              runningOperations:
                description: runningOperations says since when Azure has shown each
                  operation that the object waits for, whoever started it.
                items:
                  description: RunningOperation is an operation that Azure shows as
                    running.
                  properties:
                    resource:
                      description: resource is the ID of the Azure resource.
                      type: string
                    since:
                      description: since is when the provider started the operation,
                        or first saw it.
                      format: date-time
                      type: string
                    state:
                      description: state is the resource's provisioning state, such
                        as Upgrading.
                      type: string
                  required:
                  - resource
                  - since
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              settings:
                description: |-
                  settings shows what Azure has, or is moving to, of the settings that can be migrated in place. The spec can
                  always be set to these values.
                properties:
                  aksManagedNetwork:
                    description: aksManagedNetwork is true if AKS made the network,
                      which decides the outbound types that it can have.
                    type: boolean
                  httpProxy:
                    description: httpProxy is true while nodes use a proxy. Its settings
                      are not shown, since they may hold a password.
                    type: boolean
                  imageCache:
                    description: imageCache is true if the nodes get their images
                      from a cache, which the outbound type block needs.
                    type: boolean
                  loadBalancerSKU:
                    description: loadBalancerSKU is Basic or Standard.
                    type: string
                  networkDataplane:
                    description: networkDataplane is azure or cilium.
                    type: string
                  networkPlugin:
                    description: networkPlugin is azure, kubenet or none.
                    type: string
                  networkPluginMode:
                    description: networkPluginMode is overlay, or absent.
                    type: string
                  networkPolicy:
                    description: networkPolicy is the engine that enforces NetworkPolicies,
                      or none.
                    type: string
                  nodeAutoProvisioning:
                    description: nodeAutoProvisioning is true while that is on, which
                      rules out a change of the outbound type.
                    type: boolean
                  outboundType:
                    description: outboundType is how traffic leaves the cluster.
                    type: string
                  podSubnets:
                    description: podSubnets is true if a pool has a pod subnet, which
                      rules out a move to overlay mode.
                    type: boolean
                  privateCluster:
                    description: privateCluster is true if the API server has only
                      a private address.
                    type: boolean
                  privateClusterPublicFQDN:
                    description: privateClusterPublicFQDN is true if that address
                      is in public DNS.
                    type: boolean
                  privateDNSZone:
                    description: privateDNSZone is System, None or the resource ID
                      of a zone.
                    type: string
                  sshKeyFingerprint:
                    description: sshKeyFingerprint identifies the SSH key of Linux
                      nodes, as `ssh-keygen -l` does.
                    type: string
                  windowsPools:
                    description: windowsPools is true if a pool runs Windows, which
                      rules out a move to Cilium.
                    type: boolean
                type: object
              skuName:
                description: skuName is Base or Automatic, as Azure shows it. Only
                  while it is Automatic can spec.sku.name change to that.
                enum:
                - Base
                - Automatic
                type: string
              subscriptionID:
                description: subscriptionID is the subscription that holds the cluster,
                  also where the spec leaves it to the manager's default.
                type: string
              version:
                description: version is the Kubernetes version that the control plane
                  has reached.
                type: string
              versions:
                description: versions holds that version in the form that Cluster
                  API reads.
                items:
                  description: StatusVersion is a Kubernetes version that is running.
                  properties:
                    version:
                      description: version is the version, with a leading v.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - version
                x-kubernetes-list-type: map
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
