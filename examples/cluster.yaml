# Three brokers on three nodes. Every value here but the toleration is the default.
apiVersion: streamcluster.io/v1alpha1
kind: StreamCluster
metadata:
  name: demo
spec:
  brokers: 3
  replicationFactor: 3
  cpus: 1
  memory: 1Gi
  storage:
    # Without a className: the chart's localVolumes, or else the default StorageClass.
    size: 10Gi
  config:
    log.retention.hours: 168
  # For nodes that are set aside with: kubectl taint node NODE streamcluster.io/dedicated:NoSchedule
  tolerations:
    - {key: streamcluster.io/dedicated, operator: Exists}
