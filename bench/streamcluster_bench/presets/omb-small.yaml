# AeroStream's workload for a small broker: a minute flat out.
# They capped the broker at 2 CPUs and 2 GiB; that is set on the cluster, not here.
rate: max
warmup: 5s
duration: 60s

partitions: 16
replicationFactor: 1
recordSize: 1Ki

producers: 2
acks: 1
linger: 1ms
batchSize: 128Ki

consumers: 2
