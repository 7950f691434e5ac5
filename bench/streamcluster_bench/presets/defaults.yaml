# What a field is when neither the preset nor the user sets it.
driver: columnar
polling: events
unixSocket: false

rate: 5000
burst: 1
warmup: 5s
duration: 30s
rounds: 1
drainTimeout: 30s

latencyTarget: 50ms
latencyPercentile: p99
searchFrom: 10000
searchTrial: 5s

reading: live
backlog: 0
backlogDrainRatio: 1
echo: false
flush: never
workers: 1

topics: 1
partitions: 12
replicationFactor: 3
topicConfig:
  min.insync.replicas: 2  # lowered to replicationFactor, where that is less

recordSize: 1Ki
randomShare: 0.5
payload: bytes
keys: 0

producers: 1
acks: all
linger: 5ms
batchSize: 128Ki
inFlight: 5
compression: none

subscriptions: 1
consumers: 1
commitInterval: 5s
partitionFetchSize: 1Mi
fetchMinSize: 1
fetchWait: 500ms
pollRecords: 0

scaleDown: false
