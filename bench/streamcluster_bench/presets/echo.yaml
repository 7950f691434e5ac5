# Aeron's echo benchmark: the highest rate of round trips with p99 under 1 ms.
rate: search
latencyTarget: 1ms
latencyPercentile: p99
searchFrom: 1000
searchTrial: 3s
warmup: 5s
duration: 30s

echo: true
workers: 2  # the second is the peer, so both ends of a round trip are on the clock of the first

partitions: 1
replicationFactor: 1
recordSize: 288

acks: 1
linger: 0s
commitInterval: 0s
