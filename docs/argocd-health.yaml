# A patch for the ConfigMap argocd-cm. See gitops.md.
data:
  resource.customizations.health.etcd-operator.cozystack.io_EtcdCluster: &check |
    local status = obj.status or {}
    local ready = {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then ready = condition end
    end
    local function is(health) return {status = health, message = ready.message or ""} end

    -- These two are final, whatever is edited later.
    if status.phase == "Complete" then return is("Healthy") end
    if status.phase == "Failed" then return is("Degraded") end
    if ready.status == nil or ready.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the operator to see this spec"}
    end
    if ready.status == "True" or ready.reason == "Following" then return is("Healthy") end

    if obj.kind == "EtcdDefragPolicy" and ready.reason == "Suspended" then return is("Suspended") end
    if obj.kind == "EtcdUser" or obj.kind == "EtcdDefragPolicy" then
      local passing = {Applying = true, ClusterNotFound = true, ClusterNotReady = true}
      return is(passing[ready.reason] and "Progressing" or "Degraded")
    end
    if ready.reason == "DeadlineExceeded" or ready.reason == "BootstrapFailed" then return is("Degraded") end
    local phases = {
      Paused = "Suspended", Suspended = "Suspended",
      Degraded = "Degraded", QuorumLost = "Degraded", Blocked = "Degraded",
    }
    return is(phases[status.phase or ""] or "Progressing")
  resource.customizations.health.etcd-operator.cozystack.io_EtcdUser: *check
  resource.customizations.health.etcd-operator.cozystack.io_EtcdSnapshot: *check
  resource.customizations.health.etcd-operator.cozystack.io_EtcdDefrag: *check
  resource.customizations.health.etcd-operator.cozystack.io_EtcdDefragPolicy: *check
  resource.customizations.health.etcd-operator.cozystack.io_EtcdRecovery: *check
  resource.customizations.health.etcd-operator.cozystack.io_EtcdKeyRestore: *check
