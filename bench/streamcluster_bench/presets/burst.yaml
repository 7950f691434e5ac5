# Aeron's echo benchmark in bursts: round trips at a fixed mean rate, 100 records at a time.
rate: 10000
burst: 100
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
