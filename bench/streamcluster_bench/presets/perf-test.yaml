# StreamFlow's run of Kafka's perf tools: produce a million records flat out, then consume them.
# With driver: kafka-perf those tools run it; with columnar, a pipelined client does.
rate: max
reading: afterwards
warmupRecords: 1000000
records: 1000000
rounds: 3

partitions: 16
replicationFactor: 3
recordSize: 256

acks: 1
linger: 5ms
batchSize: 64Ki
