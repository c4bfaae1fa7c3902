---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/v1beta1: ""
    cluster.x-k8s.io/v1beta2: v1beta1
  name: azuremanagedmachinepools.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: AzureManagedMachinePool
    listKind: AzureManagedMachinePoolList
    plural: azuremanagedmachinepools
    shortNames:
    - ammp
    singular: azuremanagedmachinepool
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
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.nodeImageDate
      name: Image-Date
      type: string
    - jsonPath: .status.nodeImageVersion
      name: Image
      priority: 1
      type: string
    - jsonPath: .status.availableNodeImageVersion
      name: Available-Image
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: AzureManagedMachinePool is an AKS node pool. It fills a MachinePool's
          infrastructureRef.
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
              additionalSizes:
                description: |-
                  additionalSizes give a VirtualMachines pool nodes of other sizes, of the same kind as sku. They count towards
                  the MachinePool's replicas, and the rest of the replicas have the size sku. To delete a size's nodes, set its
                  count to 0. To remove a size that has nodes is a fixed change: see replacementStrategy.
                items:
                  description: PoolSize is a number of nodes of one VM size.
                  properties:
                    count:
                      description: count is the number of nodes.
                      format: int32
                      maximum: 1000
                      minimum: 0
                      type: integer
                    sku:
                      description: sku is the VM size, such as Standard_D8s_v5.
                      maxLength: 64
                      minLength: 1
                      type: string
                  required:
                  - count
                  - sku
                  type: object
                maxItems: 4
                type: array
                x-kubernetes-list-map-keys:
                - sku
                x-kubernetes-list-type: map
              additionalTags:
                additionalProperties:
                  type: string
                description: additionalTags are Azure tags for the pool and its scale
                  set or VMs.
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
              asoManagedClustersAgentPoolPatches:
                description: |-
                  asoManagedClustersAgentPoolPatches set properties that have no field here. Each is a JSON or YAML merge
                  patch in the shape of an Azure Service Operator ManagedClustersAgentPool. They apply in order, after all
                  other fields.
                items:
                  type: string
                type: array
              availabilityZones:
                description: 'availabilityZones are the zones that nodes spread over.
                  Fixed but for their order: see replacementStrategy.'
                items:
                  type: string
                type: array
              deletionPolicy:
                description: |-
                  deletionPolicy says what deleting this object does in Azure: Delete deletes the pool, Orphan leaves it, and
                  Protect holds the deletion until the policy is changed. If empty, the control plane's applies.
                enum:
                - Delete
                - Orphan
                - Protect
                type: string
              enableEncryptionAtHost:
                description: |-
                  enableEncryptionAtHost encrypts temporary disks and disk caches on the VM's host. Fixed: see
                  replacementStrategy.
                type: boolean
              enableFIPS:
                description: |-
                  enableFIPS selects a node image with FIPS 140 cryptography. On Linux a change or its removal reimages the
                  nodes. On Windows it is fixed: see replacementStrategy.
                type: boolean
              enableNodePublicIP:
                description: 'enableNodePublicIP gives each node a public address.
                  Fixed: see replacementStrategy.'
                type: boolean
              enableUltraSSD:
                description: 'enableUltraSSD lets nodes attach Ultra Disks. Fixed:
                  see replacementStrategy.'
                type: boolean
              kubeletConfig:
                description: 'kubeletConfig tunes the kubelet. Fixed: see replacementStrategy.'
                properties:
                  allowedUnsafeSysctls:
                    description: |-
                      allowedUnsafeSysctls are the unsafe sysctls that pods may set, out of `kernel.shm*`, `kernel.msg*`,
                      `kernel.sem`, `fs.mqueue.*` and `net.*`.
                    items:
                      type: string
                    type: array
                  containerLogMaxFiles:
                    description: containerLogMaxFiles is how many log files are kept
                      for a container.
                    format: int32
                    minimum: 2
                    type: integer
                  containerLogMaxSizeMB:
                    description: containerLogMaxSizeMB is the size at which a container's
                      log is rotated.
                    format: int32
                    type: integer
                  cpuCfsQuota:
                    description: cpuCfsQuota enforces the CPU limits of containers.
                    type: boolean
                  cpuCfsQuotaPeriod:
                    description: cpuCfsQuotaPeriod is the period over which those
                      limits apply, in milliseconds, as 100ms.
                    type: string
                  cpuManagerPolicy:
                    description: cpuManagerPolicy set to static gives Guaranteed pods
                      CPUs of their own.
                    enum:
                    - none
                    - static
                    type: string
                  failSwapOn:
                    description: failSwapOn set to false lets the kubelet run on a
                      node with swap.
                    type: boolean
                  imageGcHighThreshold:
                    description: imageGcHighThreshold is the percentage of disk use
                      at which unused images are removed.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  imageGcLowThreshold:
                    description: imageGcLowThreshold is the percentage at which removal
                      stops. At most imageGcHighThreshold.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  podMaxPids:
                    description: podMaxPids is the most processes in a pod, or -1
                      for no limit.
                    format: int32
                    minimum: -1
                    type: integer
                  topologyManagerPolicy:
                    description: topologyManagerPolicy says how strictly a pod's resources
                      must share a NUMA node.
                    enum:
                    - none
                    - best-effort
                    - restricted
                    - single-numa-node
                    type: string
                type: object
              kubeletDiskType:
                description: 'kubeletDiskType selects the disk for images, logs and
                  emptyDir volumes. Fixed: see replacementStrategy.'
                enum:
                - OS
                - Temporary
                type: string
              linuxOSConfig:
                description: 'linuxOSConfig tunes the Linux kernel. Fixed: see replacementStrategy.'
                properties:
                  swapFileSizeMB:
                    description: swapFileSizeMB creates a swap file of this size.
                      Needs kubeletConfig.failSwapOn false.
                    format: int32
                    minimum: 1
                    type: integer
                  sysctls:
                    description: sysctls sets kernel parameters.
                    properties:
                      fsAioMaxNr:
                        description: fsAioMaxNr sets fs.aio-max-nr.
                        format: int32
                        maximum: 6553500
                        minimum: 65536
                        type: integer
                      fsFileMax:
                        description: fsFileMax sets fs.file-max.
                        format: int32
                        maximum: 12000500
                        minimum: 8192
                        type: integer
                      fsInotifyMaxUserWatches:
                        description: fsInotifyMaxUserWatches sets fs.inotify.max_user_watches.
                        format: int32
                        maximum: 2097152
                        minimum: 781250
                        type: integer
                      fsNrOpen:
                        description: fsNrOpen sets fs.nr_open.
                        format: int32
                        maximum: 20000500
                        minimum: 8192
                        type: integer
                      kernelThreadsMax:
                        description: kernelThreadsMax sets kernel.threads-max.
                        format: int32
                        maximum: 513785
                        minimum: 20
                        type: integer
                      netCoreNetdevMaxBacklog:
                        description: netCoreNetdevMaxBacklog sets net.core.netdev_max_backlog.
                        format: int32
                        maximum: 3240000
                        minimum: 1000
                        type: integer
                      netCoreOptmemMax:
                        description: netCoreOptmemMax sets net.core.optmem_max.
                        format: int32
                        maximum: 4194304
                        minimum: 20480
                        type: integer
                      netCoreRmemDefault:
                        description: netCoreRmemDefault sets net.core.rmem_default.
                        format: int32
                        maximum: 134217728
                        minimum: 212992
                        type: integer
                      netCoreRmemMax:
                        description: netCoreRmemMax sets net.core.rmem_max.
                        format: int32
                        maximum: 134217728
                        minimum: 212992
                        type: integer
                      netCoreSomaxconn:
                        description: netCoreSomaxconn sets net.core.somaxconn.
                        format: int32
                        maximum: 3240000
                        minimum: 4096
                        type: integer
                      netCoreWmemDefault:
                        description: netCoreWmemDefault sets net.core.wmem_default.
                        format: int32
                        maximum: 134217728
                        minimum: 212992
                        type: integer
                      netCoreWmemMax:
                        description: netCoreWmemMax sets net.core.wmem_max.
                        format: int32
                        maximum: 134217728
                        minimum: 212992
                        type: integer
                      netIpv4IPLocalPortRange:
                        description: |-
                          netIpv4IPLocalPortRange sets net.ipv4.ip_local_port_range, as "FIRST LAST" with FIRST from 1024 to 60999 and
                          LAST from 32768 to 65000.
                        type: string
                      netIpv4NeighDefaultGcThresh1:
                        description: netIpv4NeighDefaultGcThresh1 sets net.ipv4.neigh.default.gc_thresh1.
                        format: int32
                        maximum: 80000
                        minimum: 128
                        type: integer
                      netIpv4NeighDefaultGcThresh2:
                        description: netIpv4NeighDefaultGcThresh2 sets net.ipv4.neigh.default.gc_thresh2.
                        format: int32
                        maximum: 90000
                        minimum: 512
                        type: integer
                      netIpv4NeighDefaultGcThresh3:
                        description: netIpv4NeighDefaultGcThresh3 sets net.ipv4.neigh.default.gc_thresh3.
                        format: int32
                        maximum: 100000
                        minimum: 1024
                        type: integer
                      netIpv4TCPFinTimeout:
                        description: netIpv4TCPFinTimeout sets net.ipv4.tcp_fin_timeout.
                        format: int32
                        maximum: 120
                        minimum: 5
                        type: integer
                      netIpv4TCPKeepaliveProbes:
                        description: netIpv4TCPKeepaliveProbes sets net.ipv4.tcp_keepalive_probes.
                        format: int32
                        maximum: 15
                        minimum: 1
                        type: integer
                      netIpv4TCPKeepaliveTime:
                        description: netIpv4TCPKeepaliveTime sets net.ipv4.tcp_keepalive_time.
                        format: int32
                        maximum: 432000
                        minimum: 30
                        type: integer
                      netIpv4TCPMaxSynBacklog:
                        description: netIpv4TCPMaxSynBacklog sets net.ipv4.tcp_max_syn_backlog.
                        format: int32
                        maximum: 3240000
                        minimum: 128
                        type: integer
                      netIpv4TCPMaxTwBuckets:
                        description: netIpv4TCPMaxTwBuckets sets net.ipv4.tcp_max_tw_buckets.
                        format: int32
                        maximum: 1440000
                        minimum: 8000
                        type: integer
                      netIpv4TCPTwReuse:
                        description: netIpv4TCPTwReuse sets net.ipv4.tcp_tw_reuse.
                        type: boolean
                      netIpv4TCPkeepaliveIntvl:
                        description: netIpv4TCPkeepaliveIntvl sets net.ipv4.tcp_keepalive_intvl.
                        format: int32
                        maximum: 75
                        minimum: 1
                        type: integer
                      netNetfilterNfConntrackBuckets:
                        description: netNetfilterNfConntrackBuckets sets net.netfilter.nf_conntrack_buckets.
                        format: int32
                        maximum: 147456
                        minimum: 65536
                        type: integer
                      netNetfilterNfConntrackMax:
                        description: netNetfilterNfConntrackMax sets net.netfilter.nf_conntrack_max.
                        format: int32
                        maximum: 1048576
                        minimum: 131072
                        type: integer
                      vmMaxMapCount:
                        description: vmMaxMapCount sets vm.max_map_count.
                        format: int32
                        maximum: 262144
                        minimum: 65530
                        type: integer
                      vmSwappiness:
                        description: vmSwappiness sets vm.swappiness.
                        format: int32
                        maximum: 100
                        minimum: 0
                        type: integer
                      vmVfsCachePressure:
                        description: vmVfsCachePressure sets vm.vfs_cache_pressure.
                        format: int32
                        maximum: 500
                        minimum: 1
                        type: integer
                    type: object
                  transparentHugePageDefrag:
                    description: transparentHugePageDefrag says when the kernel compacts
                      memory to make huge pages.
                    enum:
                    - always
                    - defer
                    - defer+madvise
                    - madvise
                    - never
                    type: string
                  transparentHugePageEnabled:
                    description: transparentHugePageEnabled says when the kernel uses
                      huge pages.
                    enum:
                    - always
                    - madvise
                    - never
                    type: string
                type: object
              managementPolicy:
                description: managementPolicy set to Observe writes nothing to Azure
                  for this pool. If empty, the control plane's applies.
                enum:
                - Manage
                - Observe
                type: string
              maxPods:
                description: 'maxPods is the most pods on a node, 10 to 250. Fixed:
                  see replacementStrategy.'
                format: int32
                type: integer
              minimumNodeImageDate:
                description: |-
                  minimumNodeImageDate is a day, such as "2027-01-31". If the pool's node image is older, it is upgraded to the latest
                  image, once AKS offers one that is new enough. If absent, the control plane's applies.
                pattern: ^(\d{4}-\d{2}-\d{2})?$
                type: string
              mode:
                description: |-
                  mode is System for a pool that hosts the cluster's own pods, else User. A cluster needs at least one System
                  pool, and those run Linux.
                enum:
                - System
                - User
                type: string
              name:
                description: |-
                  name is the pool's name in Azure: a lowercase letter, then lowercase letters or digits, 12 at most (6 on
                  Windows). Defaults to the pool's name in the Cluster's topology, else to this object's name; if that is no
                  valid pool name, a stable one is derived from it. Immutable.
                type: string
              nodeLabels:
                additionalProperties:
                  type: string
                description: nodeLabels are put on every node. Keys that start with
                  kubernetes.azure.com are reserved.
                type: object
              nodePublicIPPrefixID:
                description: |-
                  nodePublicIPPrefixID is the resource ID of the prefix that those addresses come from. Needs
                  enableNodePublicIP. Fixed: see replacementStrategy.
                type: string
              osDiskSizeGB:
                description: 'osDiskSizeGB is the size of each node''s OS disk. If
                  absent or 0, AKS chooses. Fixed: see replacementStrategy.'
                format: int32
                type: integer
              osDiskType:
                default: Managed
                description: |-
                  osDiskType puts the OS disk in Azure storage (Managed) or on the VM's host (Ephemeral). With Managed, a System
                  pool of an Automatic cluster gets Ephemeral, since AKS takes nothing else there. Fixed: see replacementStrategy.
                enum:
                - Ephemeral
                - Managed
                type: string
              osSKU:
                description: |-
                  osSKU is the distribution, such as Ubuntu, Ubuntu2404, AzureLinux, AzureLinux3 or Windows2022. If absent, AKS
                  chooses. On Linux a change reimages the nodes. On Windows it is fixed: see replacementStrategy.
                maxLength: 64
                pattern: ^[A-Za-z][A-Za-z0-9]*$
                type: string
              osType:
                default: Linux
                description: osType is the nodes' operating system. Immutable.
                enum:
                - Linux
                - Windows
                type: string
              podSubnetName:
                description: |-
                  podSubnetName is an existing subnet of the cluster's network from which pods get their addresses. It needs
                  the azure plugin without overlay, and goes on all of a cluster's pools or none. Fixed: see replacementStrategy.
                type: string
              providerIDList:
                description: providerIDList identifies the pool's nodes. The controller
                  writes it from what Azure reports.
                items:
                  type: string
                type: array
              replacementStrategy:
                description: |-
                  replacementStrategy set to BlueGreen lets the fields that AKS fixes change: a new pool is made, and the old one
                  is drained and deleted once the new one is ready. Without it those fields are immutable.
                enum:
                - BlueGreen
                type: string
              scaleDownMode:
                default: Delete
                description: scaleDownMode says whether surplus nodes are deleted,
                  or stopped and kept. A VirtualMachines pool deletes them.
                enum:
                - Deallocate
                - Delete
                type: string
              scaleSetPriority:
                description: 'scaleSetPriority set to Spot uses cheaper VMs that Azure
                  may evict. Fixed: see replacementStrategy.'
                enum:
                - Regular
                - Spot
                type: string
              scaling:
                description: scaling turns on the AKS autoscaler. The MachinePool's
                  replicas then follow Azure. Not for a VirtualMachines pool.
                properties:
                  maxSize:
                    description: maxSize is the most nodes.
                    format: int32
                    type: integer
                  minSize:
                    description: minSize is the fewest nodes.
                    format: int32
                    type: integer
                type: object
              sku:
                description: |-
                  sku is the VM size, such as Standard_D2s_v3. A template may leave it to a patch. Fixed: see replacementStrategy.
                  A VirtualMachines pool can also change in place to another size of the same kind (x86 or Arm, with or without
                  a GPU), if additionalSizes lists the old one.
                type: string
              spotMaxPrice:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  spotMaxPrice is the most to pay for a Spot VM, in US dollars an hour. With -1, up to the regular price.
                  Fixed: see replacementStrategy.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              subnetName:
                description: |-
                  subnetName is an existing subnet of the cluster's network. If empty, the control plane's subnet is used.
                  Fixed: see replacementStrategy.
                type: string
              taints:
                description: taints are put on every node.
                items:
                  description: Taint is a Kubernetes node taint.
                  properties:
                    effect:
                      description: effect is what happens to pods that do not tolerate
                        the taint.
                      enum:
                      - NoSchedule
                      - NoExecute
                      - PreferNoSchedule
                      type: string
                    key:
                      description: key is the taint's key.
                      type: string
                    value:
                      description: value is the taint's value, which may be empty.
                      type: string
                  required:
                  - effect
                  - key
                  - value
                  type: object
                type: array
              type:
                description: |-
                  type set to VirtualMachines has AKS make each VM by itself, so that the pool can mix sizes and change them. Unless
                  the control plane has aksManagedNetwork, AKS wants it to have a user-assigned identity for that. If absent, the
                  pool is a scale set. Fixed: see replacementStrategy.
                enum:
                - VirtualMachineScaleSets
                - VirtualMachines
                type: string
              upgradeSettings:
                description: upgradeSettings pace the replacement of nodes in an upgrade.
                properties:
                  drainTimeoutInMinutes:
                    description: drainTimeoutInMinutes is how long a node may take
                      to drain before the upgrade fails. If absent, 30.
                    format: int32
                    maximum: 1440
                    minimum: 1
                    type: integer
                  maxSurge:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      maxSurge is how many extra nodes an upgrade adds, as a number or a percentage. If absent, AKS uses 10%.
                      Not for Spot pools.
                    x-kubernetes-int-or-string: true
                type: object
            required:
            - mode
            - sku
            type: object
          status:
            description: status is the observed state.
            properties:
              availableNodeImageVersion:
                description: availableNodeImageVersion is a newer image that AKS offers
                  the pool, if there is one.
                type: string
              azureName:
                description: azureName is the name of the pool now serving in Azure.
                  It departs from spec.name after a replacement.
                type: string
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
              errorMessage:
                description: 'errorMessage is not written: see the conditions.'
                type: string
              errorReason:
                description: 'errorReason is not written: see the conditions.'
                type: string
              initialization:
                description: initialization reports first provisioning to Cluster
                  API.
                properties:
                  provisioned:
                    description: provisioned turns true once the infrastructure is
                      first provisioned, and stays true.
                    type: boolean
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
              machinesETag:
                description: machinesETag is the pool's eTag when its machines were
                  last listed. Any operation on the pool changes its eTag.
                type: string
              nodeImageDate:
                description: nodeImageDate is the day in that image's name, as "2027-01-31".
                type: string
              nodeImageVersion:
                description: nodeImageVersion is the image that the pool has reached.
                type: string
              observedGeneration:
                description: observedGeneration is the generation that the controller
                  last acted on.
                format: int64
                type: integer
              ready:
                description: ready turns true once the pool is first provisioned,
                  and stays true. The conditions show present health.
                type: boolean
              replicas:
                description: replicas is the number of nodes that Azure has.
                format: int32
                type: integer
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
              version:
                description: version is the Kubernetes version that the pool has reached.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
