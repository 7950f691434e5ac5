# A topic of the cluster in cluster.yaml or laptop.yaml. See docs/topics.md.
apiVersion: streamcluster.io/v1alpha1
kind: StreamTopic
metadata:
  name: orders
spec:
  cluster: demo
  partitions: 6
  replicationFactor: 3
  config:
    retention.ms: 604800000
    min.insync.replicas: 2
  deletionPolicy: Retain # Delete makes the records go with this resource
