# A workload in the OpenMessaging Benchmark's format.
name: Orders, two topics
topics: 2
partitionsPerTopic: 6
keyDistributor: KEY_ROUND_ROBIN
messageSize: 200
useRandomizedPayloads: true
randomBytesRatio: 0.25
randomizedPayloadPoolSize: 50
subscriptionsPerTopic: 3
consumerPerSubscription: 4
producersPerTopic: 5
producerRate: 12000
consumerBacklogSizeGB: 2
backlogDrainRatio: 0.9
warmupDurationMinutes: 2
testDurationMinutes: 10
