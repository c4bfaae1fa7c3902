# A merge patch for Argo CD's ConfigMap argocd-cm. See docs/gitops.md.
data:
  resource.customizations.health.infrastructure.cluster.x-k8s.io_AzureManagedControlPlane: &check |
    local conditions = {}
    if obj.status ~= nil and obj.status.conditions ~= nil then
      for _, condition in ipairs(obj.status.conditions) do
        conditions[condition.type] = condition
      end
    end

    local paused, synced = conditions.Paused, conditions.Synced
    if paused ~= nil and paused.status == "True" then
      return {status = "Suspended", message = "The object or its Cluster is paused"}
    end
    if synced == nil or synced.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the controller to act on this generation"}
    end
    if synced.status == "True" then
      return {status = "Healthy", message = "Azure matches the spec"}
    end

    local message = synced.reason or "Not synced"
    if synced.message ~= nil and synced.message ~= "" then
      message = message .. ": " .. synced.message
    end
    -- Severity Info is work under way and Warning is a fault being retried. Only Error needs a person.
    if synced.status == "False" and synced.severity == "Error" then
      return {status = "Degraded", message = message}
    end
    return {status = "Progressing", message = message}
  resource.customizations.health.infrastructure.cluster.x-k8s.io_AzureManagedMachinePool: *check
  resource.customizations.health.infrastructure.cluster.x-k8s.io_AzureManagedCluster: *check
