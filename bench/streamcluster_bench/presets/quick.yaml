# A short check that a cluster replicates safely at a modest rate. It fits on a laptop.
driver: aiokafka

rate: 5000
warmup: 5s
duration: 30s
rounds: 1
drainTimeout: 30s

topics: 1
partitions: 12
replicationFactor: 3
topicConfig:
  min.insync.replicas: 2

recordSize: 1024
randomShare: 0.5
keys: 0

producers: 1
acks: all
linger: 5ms
batchSize: 131072
compression: none

consumers: 1
commitInterval: 5s
partitionFetchSize: 1048576
