# Runs the storage engine on a volume of the cluster's StorageClass. It needs no running broker,
# but it does need a free volume. Without a cluster, name a class in storage.className.
apiVersion: streamcluster.io/v1alpha1
kind: StreamBenchmark
metadata:
  name: disk
spec:
  preset: disk
  cluster: demo
  storage: {size: 10Gi}
  tolerations:
    - {key: streamcluster.io/dedicated, operator: Exists}
