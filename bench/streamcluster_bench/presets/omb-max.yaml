# AeroStream's OpenMessaging Benchmark workload flat out, with no replication.
# Its latencies measure queueing. maxBytes bounds what it writes.
rate: max
warmup: 2m
duration: 5m
rounds: 2

partitions: 32
replicationFactor: 1
recordSize: 1Ki

producers: 8
acks: 1
linger: 1ms
batchSize: 128Ki
inFlight: 5

consumers: 8
commitInterval: 5s
partitionFetchSize: 1Mi
