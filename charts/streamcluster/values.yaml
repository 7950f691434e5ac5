# The one image of the operator, the brokers and the benchmark Jobs.
image:
  repository: streamcluster
  tag: dev
  # sha256:... Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# [{name: ...}]. Broker and benchmark pods use the same names, in their own namespaces.
imagePullSecrets: []

# Mounted disks to offer as local volumes, one for each broker:
#   - {node: worker-1, path: /mnt/nvme0, size: 1Ti}
# `node` is the node's kubernetes.io/hostname label. With any listed, clusters that name no
# StorageClass use these.
localVolumes: []
localStorageClass: local-nvme

# The namespaces whose resources the operator serves and has rights in. Empty is all.
watchNamespaces: []
# How long a benchmark waits for its cluster, and then for its pod, before it fails.
benchmarkStartSeconds: 600
# Refuse to delete a StreamCluster or StreamTopic until the operator has seen its change from Delete to Retain.
retainGuard: true

crds:
  # Set to false if you apply crds/ yourself.
  install: true

monitoring:
  # For the PodMonitors and the PrometheusRule: what your Prometheus selects them by, such as
  # {release: kube-prometheus-stack}. Both need the Prometheus Operator's CRDs.
  labels: {}
  podMonitors:
    enabled: false
    interval: 30s
  alerts:
    enabled: false
    # Names of alerts to leave out.
    disabled: []
    # Added to every alert, for routing.
    labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    # Empty is the release's.
    namespace: ""
    labels: {grafana_dashboard: "1"}
    annotations: {}

# The rest is for the operator's own pods. One acts; any others stand by.
replicas: 1
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
labels: {}
annotations: {}
