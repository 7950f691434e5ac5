# Three brokers on nodes of their own, prepared as in examples/nodes.
apiVersion: streamcluster.io/v1alpha1
kind: StreamCluster
metadata:
  name: events
spec:
  # Pinned, so that upgrading the operator restarts no broker.
  image: registry.example.com/streamcluster:0.1.0
  brokers: 3
  replicationFactor: 3
  cpus: 4
  # Most of it is page cache, which spares live consumers the disk.
  memory: 16Gi
  # Not Ready without exclusive CPUs and local disks.
  isolation: Required
  storage:
    className: local-nvme
    size: 300Gi
  config:
    min.insync.replicas: 2
    auto.create.topics.enable: false
    log.retention.hours: 72
  nodeSelector:
    streamcluster.io/dedicated: "true"
  tolerations:
    - {key: streamcluster.io/dedicated, operator: Exists}
