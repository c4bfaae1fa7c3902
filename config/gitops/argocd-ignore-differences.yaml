# Part of an Argo CD Application. See docs/gitops.md.
# spec.version is not listed, although admission may add a v to it: ignoring it would hide upgrades.
spec:
  syncPolicy:
    syncOptions:
    - RespectIgnoreDifferences=true
  ignoreDifferences:
  - group: infrastructure.cluster.x-k8s.io
    kind: AzureManagedControlPlane
    jsonPointers:
    - /spec/controlPlaneEndpoint
    # Admission replaces "" with a generated key. The field is immutable, so no real change is hidden.
    - /spec/sshPublicKey
  - group: infrastructure.cluster.x-k8s.io
    kind: AzureManagedCluster
    jsonPointers:
    - /spec/controlPlaneEndpoint
  - group: infrastructure.cluster.x-k8s.io
    kind: AzureManagedMachinePool
    jsonPointers:
    - /spec/providerIDList
  - group: cluster.x-k8s.io
    kind: Cluster
    jsonPointers:
    - /spec/controlPlaneEndpoint
  - group: cluster.x-k8s.io
    kind: MachinePool
    jsonPointers:
    - /spec/providerIDList
    # Only where an autoscaler owns the count, so that other pools can still be scaled from Git.
    jqPathExpressions:
    - >-
      select(.metadata.annotations["cluster.x-k8s.io/replicas-managed-by"] != null)
      | (.spec.replicas, .metadata.annotations["cluster.x-k8s.io/replicas-managed-by"])
