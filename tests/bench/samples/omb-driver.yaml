# A Kafka driver in the OpenMessaging Benchmark's format.
name: Orders
driverClass: io.openmessaging.benchmark.driver.kafka.KafkaBenchmarkDriver
replicationFactor: 2
reset: true
topicConfig: |
  min.insync.replicas=1
  retention.ms = 600000
commonConfig: |
  bootstrap.servers=kafka-0.invalid:9092,\
    kafka-1.invalid:9092
  security.protocol=PLAINTEXT
  request.timeout.ms=120000
producerConfig: |
  # The leader alone answers.
  acks=1
  enable.idempotence=false
  linger.ms: 20
  batch.size=32768
  max.in.flight.requests.per.connection=8
  compression.type=zstd
  buffer.memory=1000000
consumerConfig: |
  auto.offset.reset=earliest
  enable.auto.commit=true
  auto.commit.interval.ms=2000
  max.partition.fetch.bytes=2097152
  fetch.min.bytes=64
  fetch.max.wait.ms=100
  max.poll.records=250
