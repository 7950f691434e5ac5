# A gate: two workers load the cluster while a broker restarts. It is Complete only if the rate is
# held, nothing is lost, and every threshold is met.
apiVersion: streamcluster.io/v1alpha1
kind: StreamBenchmark
metadata:
  name: gate
spec:
  cluster: demo
  preset: quick
  workers: 2
  duration: 60s
  fault: {broker: 1, at: 15s}
  thresholds:
    - {metric: fault.produceGapMs, max: 10000}
    - {metric: endToEnd.latencyMs.p50, max: 250}
    - {metric: records.duplicated, max: 0}
  tolerations:
    - {key: streamcluster.io/dedicated, operator: Exists}
