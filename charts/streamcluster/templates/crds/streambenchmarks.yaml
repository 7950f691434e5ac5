{{- if .Values.crds.install }}
# Generated from the operator's models by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: streambenchmarks.streamcluster.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: streamcluster.io
  scope: Namespaced
  names:
    kind: StreamBenchmark
    plural: streambenchmarks
    singular: streambenchmark
    shortNames:
    - stb
    categories:
    - streams
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.cluster
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Verdict
      type: string
      jsonPath: .status.result.verdict
    - name: Records/s
      type: number
      jsonPath: .status.result.produce.recordsPerSecond
    - name: Produce-p99-ms
      type: number
      jsonPath: .status.result.produce.latencyMs.p99
    - name: E2E-p99-ms
      type: number
      jsonPath: .status.result.endToEnd.latencyMs.p99
    - name: Lost
      type: integer
      jsonPath: .status.result.records.lost
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: One benchmark run, as a Job, against a StreamCluster or any Kafka-protocol cluster.
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: 'One run: a preset, any fields that override it, and where it runs. It cannot
              be changed.'
            properties:
              preset:
                default: quick
                description: The workload to start from. Every other field that is set overrides it.
                enum:
                - quick
                - omb-100k
                - omb-200k
                - omb-max
                - omb-small
                - perf-test
                - native
                - ladder
                - echo
                - burst
                - disk
                type: string
              bootstrapServers:
                type: string
                description: Comma-separated host:port addresses of any Kafka-protocol cluster.
              driver:
                enum:
                - columnar
                - native
                - aiokafka
                - aiokafka-batch
                - librdkafka
                - kafka-perf
                - disk
                - aeron-ipc
                - aeron-archive
                - chronicle-queue
                type: string
                description: The Kafka client that sends and reads the records, or disk for the storage
                  engine alone. native is the columnar client on StreamCluster's own protocol. Aeron's
                  and Chronicle Queue's drivers measure those in place of a cluster, on the command line
                  only.
              polling:
                enum:
                - events
                - busy
                type: string
                description: With busy, workers spin on their sockets and never sleep. For columnar and
                  native.
              unixSocket:
                type: boolean
                description: 'For the native driver: use a broker''s Unix socket where it is on the same
                  machine.'
              rate:
                maxLength: 32
                maximum: 100000000
                minimum: 1
                pattern: ^([0-9]+|max|search)$
                x-kubernetes-int-or-string: true
                description: Records per second over all producers; or max, for flat out; or search, for
                  the highest rate that holds latencyTarget.
              rates:
                items:
                  maximum: 100000000
                  minimum: 1
                  type: integer
                maxItems: 100
                minItems: 1
                type: array
                description: 'In place of rate: a ladder of rates, each with its own warm-up and rounds.'
              burst:
                maximum: 10000000
                minimum: 1
                type: integer
                description: How many records fall due together. The mean rate stays the same.
              warmup:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: How long the load runs before measuring starts, like 5s or 2m.
              duration:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: How long each round is measured, like 30s or 5m.
              warmupRecords:
                maximum: 1000000000000
                minimum: 0
                type: integer
                description: 'In place of warmup: how many records are sent before measuring starts.'
              records:
                maximum: 1000000000000
                minimum: 1
                type: integer
                description: 'In place of duration: how many records each round measures.'
              timeCap:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: At a set rate, cuts warmupRecords and records to what is due in this time,
                  like 2s.
              rounds:
                maximum: 1000
                minimum: 1
                type: integer
                description: How many measured rounds follow the warm-up, back to back.
              drainTimeout:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: How long to wait at the end, without progress, for outstanding records, like
                  60s.
              latencyTarget:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: The end-to-end latency that a search must stay under, like 10ms.
              latencyPercentile:
                enum:
                - p50
                - p75
                - p90
                - p95
                - p99
                - p999
                - p9999
                type: string
                description: The percentile that must meet latencyTarget. p999 is the 99.9th.
              searchFrom:
                maximum: 100000000
                minimum: 1
                type: integer
                description: The first rate that a search tries.
              searchTrial:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: How long a search tries each rate. A full run then confirms the rate that
                  it found.
              reading:
                enum:
                - live
                - afterwards
                type: string
                description: live reads while producing. With afterwards, the warm-up and each round first
                  produce and then consume.
              backlog:
                maxLength: 32
                maximum: 1125899906842624
                minimum: 0
                pattern: ^([0-9]+(?:\.[0-9]+)?) ?(B|[KMGT]iB?|[kMGT]B?)?$
                x-kubernetes-int-or-string: true
                description: Consumers pause after the warm-up until this much is unread, like 10Gi. The
                  drain is timed under the same load, and duration follows it.
              backlogDrainRatio:
                maximum: 1
                minimum: 0.01
                type: number
                description: The share of the backlog, from 0.01 to 1, that must be read for it to count
                  as drained.
              echo:
                type: boolean
                description: A peer copies each record to a second topic, which the consumers read. With
                  two workers, the second is the peer.
              flush:
                enum:
                - never
                - always
                - both
                type: string
                description: always adds flush.messages=1 to the topics. both runs everything without
                  it, then with it.
              workers:
                maximum: 1000
                minimum: 1
                type: integer
                description: How many processes, or pods on Kubernetes, share the load. There must be
                  at least as many topics, or partitions in a topic.
              shards:
                items:
                  maxLength: 32
                  maximum: 256
                  minimum: 1
                  pattern: ^([0-9]+|cores)$
                  x-kubernetes-int-or-string: true
                maxItems: 32
                minItems: 1
                type: array
                description: 'For the disk driver, how many processes write in each step: a number, or
                  cores. partitions, producers and consumers then count for each shard.'
              topic:
                maxLength: 249
                pattern: ^[a-zA-Z0-9._-]+$
                type: string
                description: An existing topic to use. Nothing is then created or removed, and no group
                  is joined.
              topics:
                maximum: 10000000
                minimum: 1
                type: integer
                description: How many topics the run creates. It removes them afterwards.
              partitions:
                maximum: 10000000
                minimum: 1
                type: integer
                description: Partitions in each topic.
              replicationFactor:
                maximum: 1000
                minimum: 1
                type: integer
                description: Replicas of each partition.
              topicConfig:
                type: object
                description: Topic settings by Kafka's names, like min.insync.replicas, added to the preset's.
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
              recordSize:
                maxLength: 32
                maximum: 16777216
                minimum: 16
                pattern: ^([0-9]+(?:\.[0-9]+)?) ?(B|[KMGT]iB?|[kMGT]B?)?$
                x-kubernetes-int-or-string: true
                description: The size of each record's value, like 256 or 1Ki. At least 16 bytes.
              randomShare:
                maximum: 1
                minimum: 0
                type: number
                description: The share of each value, from 0 to 1, that is random and so cannot be compressed.
              payload:
                enum:
                - bytes
                - protobuf
                type: string
                description: protobuf times the encoding and decoding of each record too, and needs 64
                  bytes or more.
              keys:
                maximum: 1000000
                minimum: 0
                type: integer
                description: How many distinct keys the records take in turn. 0 sends records without
                  keys.
              producers:
                maximum: 1000
                minimum: 1
                type: integer
                description: Producers for each topic. All producers share the rate.
              acks:
                enum:
                - 0
                - 1
                - -1
                - '0'
                - '1'
                - '-1'
                - all
                x-kubernetes-int-or-string: true
                description: 'Replicas that must hold a record before it is acknowledged: 0, 1 or all.'
              idempotent:
                type: boolean
                description: Whether brokers drop a producer's repeated sends. By default true when acks
                  is all.
              linger:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: How long a producer gathers records before it sends them, like 5ms.
              batchSize:
                maxLength: 32
                maximum: 1073741824
                minimum: 1
                pattern: ^([0-9]+(?:\.[0-9]+)?) ?(B|[KMGT]iB?|[kMGT]B?)?$
                x-kubernetes-int-or-string: true
                description: The most bytes in one record batch, like 128Ki.
              inFlight:
                maximum: 1000
                minimum: 1
                type: integer
                description: The most unanswered requests on a producer's connection. At most 5 if idempotent.
              compression:
                enum:
                - none
                - gzip
                - snappy
                - lz4
                - zstd
                type: string
                description: The codec that producers compress batches with.
              subscriptions:
                maximum: 1000
                minimum: 1
                type: integer
                description: How many consumer groups read each topic. Each gets every record.
              consumers:
                maximum: 1000
                minimum: 1
                type: integer
                description: Consumers for each topic, in each subscription.
              commitInterval:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: How often the consumers commit their offsets, like 5s. 0s is never.
              partitionFetchSize:
                maxLength: 32
                maximum: 1073741824
                minimum: 1
                pattern: ^([0-9]+(?:\.[0-9]+)?) ?(B|[KMGT]iB?|[kMGT]B?)?$
                x-kubernetes-int-or-string: true
                description: The most bytes that a consumer fetches from one partition at a time.
              fetchMinSize:
                maxLength: 32
                maximum: 1073741824
                minimum: 1
                pattern: ^([0-9]+(?:\.[0-9]+)?) ?(B|[KMGT]iB?|[kMGT]B?)?$
                x-kubernetes-int-or-string: true
                description: The bytes that a broker gathers before it answers a fetch.
              fetchWait:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: The longest that a broker waits for fetchMinSize, like 500ms.
              pollRecords:
                maximum: 1000000
                minimum: 0
                type: integer
                description: The most records that one poll returns. 0 sets no limit.
              maxBytes:
                maxLength: 32
                maximum: 1125899906842624
                minimum: 1
                pattern: ^([0-9]+(?:\.[0-9]+)?) ?(B|[KMGT]iB?|[kMGT]B?)?$
                x-kubernetes-int-or-string: true
                description: The most bytes of record values that the producers may send in the whole
                  run, like 50Gi.
              maxPartitions:
                maximum: 10000000
                minimum: 1
                type: integer
                description: The most partitions that the run may create. By default 4,000 replicas for
                  each broker, and at most 10,000 partitions.
              scaleDown:
                type: boolean
                description: Reduces a workload that is too large for the cluster, instead of refusing
                  it.
              thresholds:
                items:
                  description: A bound on one figure of the result.
                  properties:
                    metric:
                      description: The figure's path in the result, like endToEnd.latencyMs.p99.
                      enum:
                      - targetRecordsPerSecond
                      - measuredSeconds
                      - produce.recordsPerSecond
                      - produce.megabytesPerSecond
                      - produce.peakRecordsPerSecond
                      - produce.recordsPerClientCpuSecond
                      - produce.recordsPerBrokerCpuSecond
                      - produce.latencyMs.mean
                      - produce.latencyMs.p25
                      - produce.latencyMs.p50
                      - produce.latencyMs.p75
                      - produce.latencyMs.p90
                      - produce.latencyMs.p95
                      - produce.latencyMs.p99
                      - produce.latencyMs.p999
                      - produce.latencyMs.p9999
                      - produce.latencyMs.max
                      - produce.recordsPerBatch
                      - consume.recordsPerSecond
                      - consume.megabytesPerSecond
                      - consume.peakRecordsPerSecond
                      - consume.recordsPerClientCpuSecond
                      - consume.recordsPerBrokerCpuSecond
                      - endToEnd.latencyMs.mean
                      - endToEnd.latencyMs.p25
                      - endToEnd.latencyMs.p50
                      - endToEnd.latencyMs.p75
                      - endToEnd.latencyMs.p90
                      - endToEnd.latencyMs.p95
                      - endToEnd.latencyMs.p99
                      - endToEnd.latencyMs.p999
                      - endToEnd.latencyMs.p9999
                      - endToEnd.latencyMs.max
                      - records.sent
                      - records.acknowledged
                      - records.failed
                      - records.received
                      - records.lost
                      - records.duplicated
                      - records.reordered
                      - records.redelivered
                      - brokers.cpuSeconds
                      - brokers.cpuCores
                      - brokers.recordsPerCpuSecond
                      - brokers.memoryBytes
                      - brokers.peakMemoryBytes
                      - brokers.restarts
                      - generator.cpuSeconds
                      - generator.cpuCores
                      - search.recordsPerSecond
                      - search.latencyTargetMs
                      - backlog.records
                      - backlog.buildSeconds
                      - backlog.drainSeconds
                      - backlog.drainRecordsPerSecond
                      - fault.broker
                      - fault.atSeconds
                      - fault.produceGapMs
                      - fault.consumeGapMs
                      - fault.recordsLost
                      type: string
                    min:
                      type: number
                      description: The lowest value that passes.
                    max:
                      type: number
                      description: The highest value that passes.
                  required:
                  - metric
                  type: object
                maxItems: 100
                type: array
                description: Bounds on the result. A run that misses one fails.
              fault:
                description: Restarts a broker in mid-run, to measure the gap in service and the records
                  lost.
                properties:
                  broker:
                    maximum: 1000000
                    minimum: 0
                    type: integer
                    description: The broker to restart. By default 0.
                  at:
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                    description: When, counted from the start of measuring. By default after a third of
                      the measured time.
                type: object
              image:
                pattern: ^\S+$
                type: string
                description: The container image. Defaults to the operator's own.
              imagePullSecrets:
                items:
                  properties:
                    name:
                      description: A Secret in this namespace.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                type: array
                description: Secrets in this namespace to pull the image with. Defaults to the names in
                  the chart.
              nodeSelector:
                type: object
                description: Labels that a node must have.
                additionalProperties:
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                  type: string
              tolerations:
                items:
                  properties:
                    key:
                      type: string
                      description: The taint's key. Leave it out, with operator Exists, to match every
                        taint.
                    operator:
                      enum:
                      - Equal
                      - Exists
                      type: string
                      description: Equal (the default) compares the value too.
                    value:
                      type: string
                      description: The taint's value.
                    effect:
                      enum:
                      - ''
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                      description: The taint's effect. Leave it out to match all effects.
                    tolerationSeconds:
                      type: integer
                      description: How long the pod stays on a node after a NoExecute taint appears.
                  type: object
                type: array
                description: Taints that the pods tolerate.
              affinity:
                properties:
                  nodeAffinity:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a pod.
                  podAffinity:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a pod.
                  podAntiAffinity:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: As in a pod. The operator's own terms are added to these.
                type: object
                description: Scheduling constraints, as in a pod.
              priorityClassName:
                type: string
                description: The pods' PriorityClass.
              labels:
                type: object
                description: Labels for the pods, but none under streamcluster.io/. The operator's own
                  take precedence.
                additionalProperties:
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                  type: string
              annotations:
                type: object
                description: Annotations for the pods. Those that could loosen their confinement are refused.
                additionalProperties:
                  type: string
              cluster:
                maxLength: 52
                pattern: ^[a-z][-a-z0-9]*$
                type: string
                description: A StreamCluster in this namespace. The Job is held until that is Ready, and
                  until earlier benchmarks on it have ended. A disk run only takes its StorageClass.
              listener:
                maxLength: 11
                pattern: ^[a-z]([a-z0-9-]{0,9}[a-z0-9])?$
                type: string
                description: Which of the cluster's listeners to use. Defaults to one that authenticates
                  if there is a credentialsSecret, and else to one that does not.
              credentialsSecret:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: A Secret in this namespace with the keys of a StreamUser's, or with client.properties.
              storage:
                description: The volume that a disk run writes to. It is claimed for the run, and given
                  up after it.
                properties:
                  className:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: The StorageClass to measure. Defaults to that of `cluster`, or else to
                      the class that a StreamCluster would get.
                  size:
                    default: 10Gi
                    description: The space to claim.
                    maxLength: 32
                    pattern: ^([0-9]+(?:\.[0-9]+)?)([KMGTP]i|[kMGTP])?$
                    x-kubernetes-int-or-string: true
                type: object
              resources:
                properties:
                  requests:
                    type: object
                    description: As in a container.
                    additionalProperties:
                      pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                      x-kubernetes-int-or-string: true
                  limits:
                    type: object
                    description: As in a container.
                    additionalProperties:
                      pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                      x-kubernetes-int-or-string: true
                type: object
                description: Each worker's. By default it asks for half a CPU and 256Mi, and may use any
                  CPU time and 2Gi.
            type: object
            x-kubernetes-validations:
            - message: set either cluster or bootstrapServers
              rule: '(has(self.driver) ? self.driver == ''disk'' : has(self.preset) && self.preset ==
                ''disk'') || has(self.cluster) != has(self.bootstrapServers)'
            - message: a disk run talks to no broker; leave bootstrapServers out
              rule: '!(has(self.driver) ? self.driver == ''disk'' : has(self.preset) && self.preset ==
                ''disk'') || !has(self.bootstrapServers)'
            - message: storage is only for the disk preset or driver
              rule: '(has(self.driver) ? self.driver == ''disk'' : has(self.preset) && self.preset ==
                ''disk'') || !has(self.storage)'
            - message: fault restarts a broker's pod, so it needs cluster
              rule: '!has(self.fault) || has(self.cluster)'
            - message: listener names one of a StreamCluster's, so it needs cluster
              rule: '!has(self.listener) || has(self.cluster)'
            - message: a disk run talks to no broker; leave listener and credentialsSecret out
              rule: '!(has(self.driver) ? self.driver == ''disk'' : has(self.preset) && self.preset ==
                ''disk'') || !(has(self.listener) || has(self.credentialsSecret))'
            - message: the kafka-perf driver needs Java and Kafka's tools, which the default image lacks;
                set image to one that adds them
              rule: '!has(self.driver) || self.driver != ''kafka-perf'' || has(self.image)'
            - message: this driver measures no cluster; run it with streamcluster bench run
              rule: '!has(self.driver) || !(self.driver in [''aeron-ipc'', ''aeron-archive'', ''chronicle-queue''])'
            - message: a benchmark runs once; delete it, or apply it under a new name
              rule: self == oldSelf
          status:
            description: How the run goes, and what it found.
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this status is for.
              phase:
                enum:
                - Queued
                - Waiting
                - Starting
                - Running
                - Complete
                - Failed
                type: string
                description: Queued (behind another benchmark), Waiting (for the cluster), Starting, Running,
                  Complete or Failed.
              message:
                type: string
                description: What the run waits for, or how it ended.
              jobName:
                type: string
                description: The Job, whose log shows the progress. It is made only once.
              resultConfigMap:
                type: string
                description: The ConfigMap that gets the full result, as result.json, or as result.json.gz
                  if it is large. It stays empty if the run reaches no verdict.
              ticket:
                type: integer
                description: Orders benchmarks that were made in the same second.
              turnTime:
                format: date-time
                type: string
                description: When no other benchmark was ahead of it any more.
              completionTime:
                format: date-time
                type: string
                description: When the run ended.
              result:
                description: The main figures of a run. Of several steps they show the first that failed,
                  or else the last; `records` and the verdict cover them all.
                properties:
                  verdict:
                    enum:
                    - sustained
                    - rate missed
                    - threshold missed
                    - records lost
                    type: string
                    description: 'One of: sustained, rate missed, threshold missed, records lost.'
                  reason:
                    description: The verdict's grounds, in one sentence.
                    type: string
                  limitedBy:
                    type: string
                    description: generator or network, when that was saturated, so the figures understate
                      the cluster.
                  targetRecordsPerSecond:
                    type: integer
                    description: The rate that was asked for. Absent when running flat out.
                  queueing:
                    description: Whether the load was flat out or not held, so that the latencies measure
                      queueing.
                    type: boolean
                  scaledDown:
                    items:
                      type: string
                    type: array
                    description: What was reduced so that the workload fitted the cluster.
                  measuredSeconds:
                    description: The length of all rounds together.
                    type: number
                  produce:
                    description: What the brokers acknowledged.
                    properties:
                      recordsPerSecond:
                        description: The mean rate.
                        type: number
                      megabytesPerSecond:
                        description: The mean rate in millions of bytes of record values.
                        type: number
                      peakRecordsPerSecond:
                        description: The rate in the busiest interval of the series.
                        type: number
                      recordsPerClientCpuSecond:
                        type: number
                        description: Only where producing and consuming take turns, so that their CPU
                          can be told apart.
                      recordsPerBrokerCpuSecond:
                        type: number
                        description: The same for the brokers' processes, where they can be seen.
                      latencyMs:
                        description: From due to acknowledged. Absent if nothing was acknowledged.
                        properties:
                          mean:
                            description: The mean.
                            type: number
                          p25:
                            type: number
                            description: The 25th percentile.
                          p50:
                            description: The median.
                            type: number
                          p75:
                            type: number
                            description: The 75th percentile.
                          p90:
                            type: number
                            description: The 90th percentile.
                          p95:
                            description: The 95th percentile.
                            type: number
                          p99:
                            description: The 99th percentile.
                            type: number
                          p999:
                            description: The 99.9th percentile.
                            type: number
                          p9999:
                            type: number
                            description: The 99.99th percentile.
                          max:
                            description: The slowest record.
                            type: number
                        required:
                        - mean
                        - p50
                        - p95
                        - p99
                        - p999
                        - max
                        type: object
                      recordsPerBatch:
                        type: number
                        description: The mean size of what was handed to the client as one batch; it may
                          join those that wait. Absent for a client that makes its own batches.
                    required:
                    - recordsPerSecond
                    - megabytesPerSecond
                    - peakRecordsPerSecond
                    type: object
                  consume:
                    description: What the consumers read.
                    properties:
                      recordsPerSecond:
                        description: The mean rate.
                        type: number
                      megabytesPerSecond:
                        description: The mean rate in millions of bytes of record values.
                        type: number
                      peakRecordsPerSecond:
                        description: The rate in the busiest interval of the series.
                        type: number
                      recordsPerClientCpuSecond:
                        type: number
                        description: Only where producing and consuming take turns, so that their CPU
                          can be told apart.
                      recordsPerBrokerCpuSecond:
                        type: number
                        description: The same for the brokers' processes, where they can be seen.
                    required:
                    - recordsPerSecond
                    - megabytesPerSecond
                    - peakRecordsPerSecond
                    type: object
                  endToEnd:
                    description: From due at the producer to received by a consumer.
                    properties:
                      latencyMs:
                        description: From due to first received. Absent if nothing was received, or only
                          afterwards.
                        properties:
                          mean:
                            description: The mean.
                            type: number
                          p25:
                            type: number
                            description: The 25th percentile.
                          p50:
                            description: The median.
                            type: number
                          p75:
                            type: number
                            description: The 75th percentile.
                          p90:
                            type: number
                            description: The 90th percentile.
                          p95:
                            description: The 95th percentile.
                            type: number
                          p99:
                            description: The 99th percentile.
                            type: number
                          p999:
                            description: The 99.9th percentile.
                            type: number
                          p9999:
                            type: number
                            description: The 99.99th percentile.
                          max:
                            description: The slowest record.
                            type: number
                        required:
                        - mean
                        - p50
                        - p95
                        - p99
                        - p999
                        - max
                        type: object
                      oneClock:
                        description: Whether both ends were timed on the same clock.
                        type: boolean
                    type: object
                  records:
                    description: The fate of every record, warm-up included.
                    properties:
                      sent:
                        description: Handed to the client.
                        type: integer
                      acknowledged:
                        description: Confirmed by the brokers.
                        type: integer
                      failed:
                        description: Sent, but refused or never confirmed.
                        type: integer
                      received:
                        description: Distinct records that the consumers read.
                        type: integer
                      lost:
                        description: Acknowledged but never received.
                        type: integer
                      duplicated:
                        description: 'Extra copies in the log: the same record at another offset.'
                        type: integer
                      reordered:
                        description: Found in a partition after a later record of the same producer.
                        type: integer
                      redelivered:
                        description: Read again at the same offset, as after a rebalance. Not a fault
                          of the log.
                        type: integer
                    required:
                    - sent
                    - acknowledged
                    - failed
                    - received
                    - lost
                    - duplicated
                    - reordered
                    - redelivered
                    type: object
                  brokers:
                    description: The brokers' CPU and memory. Absent where they cannot be seen.
                    properties:
                      cpuSeconds:
                        description: CPU time of all brokers together.
                        type: number
                      cpuCores:
                        description: Mean busy cores of all brokers together.
                        type: number
                      recordsPerCpuSecond:
                        type: number
                        description: Acknowledged records for each second of broker CPU.
                      memoryBytes:
                        description: Resident memory of the largest broker at the end.
                        type: integer
                      peakMemoryBytes:
                        description: The highest resident memory that any one broker has had since it
                          started.
                        type: integer
                      restarts:
                        description: Broker restarts seen. A broker's CPU time between its last sample
                          and its end is missing.
                        type: integer
                    required:
                    - cpuSeconds
                    - cpuCores
                    - memoryBytes
                    - peakMemoryBytes
                    - restarts
                    type: object
                  generator:
                    description: The load generator's CPU, over all workers.
                    properties:
                      cpuSeconds:
                        description: CPU time of producers and consumers together.
                        type: number
                      cpuCores:
                        description: Mean busy cores.
                        type: number
                    required:
                    - cpuSeconds
                    - cpuCores
                    type: object
                  search:
                    description: The search for the highest rate under a latency target.
                    properties:
                      recordsPerSecond:
                        type: integer
                        description: The highest rate that held the target for a whole run. Absent if
                          none did.
                      latencyTargetMs:
                        description: The target for the end-to-end latency.
                        type: number
                      percentile:
                        description: The percentile that had to meet it, like p99.
                        type: string
                    required:
                    - latencyTargetMs
                    - percentile
                    type: object
                  backlog:
                    description: A backlog that was built with the consumers paused, then drained under
                      the same load.
                    properties:
                      records:
                        description: Its size when the consumers resumed.
                        type: integer
                      buildSeconds:
                        description: How long the consumers were paused.
                        type: number
                      drainSeconds:
                        type: number
                        description: How long they took to catch up. Absent if they did not.
                      drainRecordsPerSecond:
                        description: What they read meanwhile.
                        type: number
                    required:
                    - records
                    - buildSeconds
                    - drainRecordsPerSecond
                    type: object
                  fault:
                    description: What restarting a broker in mid-run cost.
                    properties:
                      broker:
                        description: The broker that was restarted.
                        type: integer
                      atSeconds:
                        description: When, counted from the start of measuring.
                        type: number
                      produceGapMs:
                        description: The longest that any record waited for its acknowledgement from then
                          on.
                        type: number
                      consumeGapMs:
                        description: The longest that any record took to reach a consumer from then on.
                        type: number
                      recordsLost:
                        description: Acknowledged but never received.
                        type: integer
                    required:
                    - broker
                    - atSeconds
                    - produceGapMs
                    - consumeGapMs
                    - recordsLost
                    type: object
                required:
                - verdict
                - reason
                - measuredSeconds
                - produce
                - consume
                - endToEnd
                - records
                - generator
                type: object
              conditions:
                description: Complete, only for a sustained run, and Failed.
                items:
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, as one CamelCase word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this was found for.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z][-a-z0-9]{0,51}$')
          message: metadata.name must start with a letter, have no dot, and be at most 52 characters long
{{- end }}
