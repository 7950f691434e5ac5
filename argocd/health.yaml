# Health checks for Argo CD, as a patch of its ConfigMap:
#   kubectl -n argocd patch configmap argocd-cm --patch-file argocd/health.yaml
# Argo CD runs these without Lua's string library.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.streamcluster.io_StreamCluster: |
    -- Time alone ends none of these. A pod that cannot be scheduled may only await a new node.
    local needs_a_person = {
      ApplyRefused = true, AuthorityUnreadable = true, CannotEmptyBroker = true,
      CertificateExpired = true, Crashing = true, EtcdSecretUnusable = true,
      FormatNotSupported = true, ImagePullFailed = true, InvalidSpec = true, NameMissing = true,
      NoDefaultStorageClass = true, NodeLost = true, NotLocal = true, NotPinned = true,
      PodNotCreated = true, SecretMissing = true, SecretUnreadable = true, StepRefused = true,
      StorageClassNotFound = true,
    }
    local status = obj.status or {}
    local found = {}
    for _, condition in ipairs(status.conditions or {}) do
      found[condition.type] = condition
    end
    if found.Paused and found.Paused.status == "True" then
      return {status = "Suspended", message = found.Paused.message}
    end
    if status.observedGeneration ~= obj.metadata.generation or not (found.Ready and found.UpToDate) then
      return {status = "Progressing", message = "waiting for the operator"}
    end
    local awaited
    for _, condition in ipairs({found.UpToDate, found.Ready}) do
      if condition.status ~= "True" then
        if needs_a_person[condition.reason] then
          return {status = "Degraded", message = condition.message}
        end
        awaited = awaited or condition
      end
    end
    if awaited then
      return {status = "Progressing", message = awaited.message}
    end
    if found.InSync and found.InSync.reason == "PartitionsOffline" then
      return {status = "Degraded", message = found.InSync.message}
    end
    return {status = "Healthy", message = found.Ready.message}

  resource.customizations.health.streamcluster.io_StreamBenchmark: |
    local status = obj.status or {}
    local by_phase = {Complete = "Healthy", Failed = "Degraded"}
    return {
      status = by_phase[status.phase or ""] or "Progressing",
      message = status.message or "waiting for the operator",
    }

  resource.customizations.health.streamcluster.io_StreamTopic: |
    local passes = {
      Applying = true, ChangingReplication = true, ClusterNotFound = true, ClusterPaused = true,
      ClusterUnavailable = true, WaitingForBrokers = true,
    }
    local status = obj.status or {}
    if status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(status.conditions or {}) do
        if condition.type == "Ready" then
          local health = passes[condition.reason] and "Progressing" or "Degraded"
          return {status = condition.status == "True" and "Healthy" or health, message = condition.message}
        end
      end
    end
    return {status = "Progressing", message = "waiting for the operator"}

  resource.customizations.health.streamcluster.io_StreamUser: |
    local passes = {
      ClusterNotFound = true, ClusterPaused = true, ClusterUnavailable = true,
      EarlierSecretRemains = true, WaitingForAuthority = true, WaitingForListener = true,
    }
    local status = obj.status or {}
    if status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(status.conditions or {}) do
        if condition.type == "Ready" then
          local health = passes[condition.reason] and "Progressing" or "Degraded"
          return {status = condition.status == "True" and "Healthy" or health, message = condition.message}
        end
      end
    end
    return {status = "Progressing", message = "waiting for the operator"}
