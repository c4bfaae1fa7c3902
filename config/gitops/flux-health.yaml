# Part of a Flux Kustomization. See docs/gitops.md.
# Flux takes the first of inProgress, failed and current that is true, and keeps waiting if none is.
spec:
  wait: true
  healthCheckExprs:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedControlPlane
    inProgress: &inProgress >-
      has(status.conditions) && status.conditions.exists(c, c.type == 'Paused' && c.status == 'True')
    failed: &failed >-
      has(status.conditions) && status.conditions.exists(c, c.type == 'Synced' && c.status == 'False'
      && has(c.severity) && c.severity == 'Error'
      && has(c.observedGeneration) && c.observedGeneration == metadata.generation)
    current: &current >-
      has(status.conditions) && status.conditions.exists(c, c.type == 'Synced' && c.status == 'True'
      && has(c.observedGeneration) && c.observedGeneration == metadata.generation)
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedMachinePool
    inProgress: *inProgress
    failed: *failed
    current: *current
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedCluster
    inProgress: *inProgress
    failed: *failed
    current: *current
