# Waits for the cluster, runs once, and puts its figures in status.result.
apiVersion: streamcluster.io/v1alpha1
kind: StreamBenchmark
metadata:
  name: quick
spec:
  cluster: demo
  preset: quick
  # It prefers a node without a broker, but may share one.
  tolerations:
    - {key: streamcluster.io/dedicated, operator: Exists}
