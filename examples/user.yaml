# A user of the cluster in secure.yaml. It yields the Secret orders-app. See docs/users.md.
apiVersion: streamcluster.io/v1alpha1
kind: StreamUser
metadata:
  name: orders-app
spec:
  cluster: demo
  listener: apps
  acls:
    - resource: Topic
      name: orders
      operations: [Read, Write]
    - resource: Group
      name: orders-
      pattern: Prefixed
      operations: [Read]
  quotas: # bytes a second, at each shard
    producerByteRate: 10Mi
    consumerByteRate: 20Mi
