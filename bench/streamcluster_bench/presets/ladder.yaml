# transport-benchmark's ladder: latency at six rates, without and with a flush for each message.
rates: [1000, 5000, 10000, 25000, 50000, 100000]
warmupRecords: 100000
records: 100000
flush: both

partitions: 1
replicationFactor: 1

payload: protobuf  # encoding and decoding are timed
recordSize: 78

producers: 1
acks: all
linger: 10ms
batchSize: 16Ki

consumers: 1
pollRecords: 1
fetchMinSize: 1
fetchWait: 500ms
commitInterval: 0s
