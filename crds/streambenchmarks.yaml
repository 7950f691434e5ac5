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
                type: string
                enum:
                - quick
              bootstrapServers:
                type: string
                description: Comma-separated host:port addresses of any Kafka-protocol cluster.
              driver:
                type: string
                description: The Kafka client that sends and reads the records.
                enum:
                - aiokafka
              rate:
                maximum: 100000000
                minimum: 1
                type: integer
                description: Records per second, over all producers together.
              warmup:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: How long the load runs before measuring starts, like 5s or 2m.
              duration:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: How long each round is measured, like 30s or 5m.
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
              topics:
                maximum: 1000
                minimum: 1
                type: integer
                description: How many topics the run creates. It removes them afterwards.
              partitions:
                maximum: 100000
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
                maximum: 16777216
                minimum: 16
                type: integer
                description: Bytes in each record's value.
              randomShare:
                maximum: 1
                minimum: 0
                type: number
                description: The share of each value, from 0 to 1, that is random and so cannot be compressed.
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
                description: How many producers share the rate. Each writes to every topic.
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
                description: 'Replicas that must hold a record before it is acknowledged: 0, 1 or all.
                  With all, the producers are idempotent.'
              linger:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: How long a producer gathers records before it sends them, like 5ms.
              batchSize:
                maximum: 67108864
                minimum: 1
                type: integer
                description: The most bytes in one record batch.
              compression:
                enum:
                - none
                - gzip
                - snappy
                - lz4
                - zstd
                type: string
                description: The codec that producers compress batches with.
              consumers:
                maximum: 1000
                minimum: 1
                type: integer
                description: How many consumers read the topics, as one group.
              commitInterval:
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
                description: How often the consumers commit their offsets, like 5s.
              partitionFetchSize:
                maximum: 67108864
                minimum: 1
                type: integer
                description: The most bytes that a consumer fetches from one partition at a time.
              image:
                pattern: ^\S+$
                type: string
                description: The container image. Defaults to the operator's own.
              imagePullSecrets:
                items:
                  properties:
                    name:
                      description: A Secret in this namespace.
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
                description: Labels for the pods. The operator's own labels take precedence.
                additionalProperties:
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                  type: string
              annotations:
                type: object
                description: Annotations for the pods.
                additionalProperties:
                  type: string
              cluster:
                maxLength: 52
                pattern: ^[a-z][-a-z0-9]*$
                type: string
                description: A StreamCluster in this namespace. The Job is held until that is Ready.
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
                description: The load generator's. By default it asks for half a CPU and 256Mi, and may
                  use any CPU time and 2Gi.
            type: object
            x-kubernetes-validations:
            - message: set either cluster or bootstrapServers
              rule: has(self.cluster) != has(self.bootstrapServers)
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
                - Waiting
                - Starting
                - Running
                - Complete
                - Failed
                type: string
                description: Waiting (for the cluster), Starting, Running, Complete or Failed.
              message:
                type: string
                description: What the run waits for, or how it ended.
              jobName:
                type: string
                description: The Job, whose log shows the progress. It is made only once.
              completionTime:
                format: date-time
                type: string
                description: When the run ended.
              result:
                description: The main figures of a run.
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
                    description: The rate that was asked for.
                    type: integer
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
                      latencyMs:
                        description: From due to acknowledged. Absent if nothing was acknowledged.
                        properties:
                          mean:
                            description: The mean.
                            type: number
                          p25:
                            description: The 25th percentile.
                            type: number
                          p50:
                            description: The median.
                            type: number
                          p75:
                            description: The 75th percentile.
                            type: number
                          p90:
                            description: The 90th percentile.
                            type: number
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
                            description: The 99.99th percentile.
                            type: number
                          max:
                            description: The slowest record.
                            type: number
                        required:
                        - mean
                        - p25
                        - p50
                        - p75
                        - p90
                        - p95
                        - p99
                        - p999
                        - p9999
                        - max
                        type: object
                      recordsPerBatch:
                        type: number
                        description: The mean size of a batch.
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
                    required:
                    - recordsPerSecond
                    - megabytesPerSecond
                    - peakRecordsPerSecond
                    type: object
                  endToEnd:
                    description: From due at the producer to received by a consumer.
                    properties:
                      latencyMs:
                        description: From due to first received. Absent if nothing was received.
                        properties:
                          mean:
                            description: The mean.
                            type: number
                          p25:
                            description: The 25th percentile.
                            type: number
                          p50:
                            description: The median.
                            type: number
                          p75:
                            description: The 75th percentile.
                            type: number
                          p90:
                            description: The 90th percentile.
                            type: number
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
                            description: The 99.99th percentile.
                            type: number
                          max:
                            description: The slowest record.
                            type: number
                        required:
                        - mean
                        - p25
                        - p50
                        - p75
                        - p90
                        - p95
                        - p99
                        - p999
                        - p9999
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
                    description: The load generator's CPU.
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
                required:
                - verdict
                - reason
                - targetRecordsPerSecond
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
        - rule: self.metadata.name.matches('^[a-z][-a-z0-9]{0,62}$')
          message: metadata.name must start with a letter, have no dot, and be at most 63 characters long
