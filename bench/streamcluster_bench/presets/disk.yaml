# StreamFlow's test of the storage engine alone: one writer, then a shard for each core.
# It needs no cluster, and writes about 1 GiB in each step.
driver: disk
shards: [1, cores]
flush: always  # group commit: a record counts once it is on the disk

rate: max
reading: afterwards
warmupRecords: 500000
records: 4000000

partitions: 1  # for each shard
replicationFactor: 1
recordSize: 256
batchSize: 1Mi
