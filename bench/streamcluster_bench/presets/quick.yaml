# A short check that a cluster replicates safely at a modest rate. It fits on a laptop.
driver: columnar

rate: 5000
warmup: 5s
duration: 30s

partitions: 12
replicationFactor: 3
topicConfig:
  min.insync.replicas: 2

recordSize: 1Ki
acks: all
