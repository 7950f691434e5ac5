# Three brokers that share one node and its CPUs. Good for trying things, not for figures.
apiVersion: streamcluster.io/v1alpha1
kind: StreamCluster
metadata:
  name: demo
spec:
  isolation: None
