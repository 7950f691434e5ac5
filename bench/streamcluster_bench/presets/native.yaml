# StreamFlow's run of its own protocol: perf-test's records, through a columnar, pipelined client.
driver: native

rate: max
reading: afterwards
warmupRecords: 1000000
records: 4000000
rounds: 3

partitions: 16
replicationFactor: 3
recordSize: 256

acks: 1
linger: 5ms
batchSize: 1Mi
partitionFetchSize: 2Mi
