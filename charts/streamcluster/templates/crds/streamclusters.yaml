{{- if .Values.crds.install }}
# Generated from the operator's models by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: streamclusters.streamcluster.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: streamcluster.io
  scope: Namespaced
  names:
    kind: StreamCluster
    plural: streamclusters
    singular: streamcluster
    shortNames:
    - stc
    categories:
    - streams
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.brokers
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Brokers
      type: integer
      jsonPath: .status.readyBrokers
    - name: Up-to-date
      type: string
      jsonPath: .status.conditions[?(@.type=="UpToDate")].status
    - name: Pinned
      type: string
      jsonPath: .status.conditions[?(@.type=="CPUsPinned")].status
    - name: Local
      type: string
      jsonPath: .status.conditions[?(@.type=="LocalStorage")].status
    - name: Bootstrap
      type: string
      jsonPath: .status.bootstrapServers
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Step
      type: string
      jsonPath: .status.conditions[?(@.type=="UpToDate")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Replicating Kafka-protocol brokers on local volumes and exclusive CPUs.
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
            description: The brokers that are wanted. An empty spec gives three, at replication factor
              3.
            properties:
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
              brokers:
                default: 3
                description: How many brokers there are. Partitions move onto new ones, and off those
                  that are to go.
                maximum: 1000
                minimum: 1
                type: integer
              replicationFactor:
                default: 3
                description: Replicas of each partition, for topics that name no factor and for internal
                  topics.
                maximum: 1000
                minimum: 1
                type: integer
              cpus:
                default: 1
                description: Whole CPUs for each broker. It runs one shard on each.
                maximum: 64
                minimum: 1
                type: integer
              memory:
                default: 1Gi
                description: Memory for each broker, its page cache included; at least 256Mi for each
                  CPU.
                maxLength: 32
                pattern: ^([0-9]+(?:\.[0-9]+)?)([KMGTP]i|[kMGTP])?$
                x-kubernetes-int-or-string: true
              storage:
                description: Each broker's volume. It outlives the resource, unless deletionPolicy is
                  Delete.
                properties:
                  className:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: A StorageClass of local volumes that binds with WaitForFirstConsumer.
                      Defaults to the class of the chart's localVolumes, or else to the Kubernetes cluster's
                      default class.
                  size:
                    default: 10Gi
                    description: The space that each broker claims. It may grow, but not shrink.
                    maxLength: 32
                    pattern: ^([0-9]+(?:\.[0-9]+)?)([KMGTP]i|[kMGTP])?$
                    x-kubernetes-int-or-string: true
                  replaceLost:
                    default: true
                    description: Give a broker a new, empty volume once its node is gone for good, if
                      the other brokers hold all its data.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - fieldPath: .size
                  message: must be at least 1Gi
                  rule: quantity(string(self.size)).asApproximateFloat() >= 1073741824.0
                - fieldPath: .size
                  message: may grow, but not shrink
                  rule: quantity(string(self.size)).asApproximateFloat() >= quantity(string(oldSelf.size)).asApproximateFloat()
                - fieldPath: .className
                  message: cannot be changed; delete the StreamCluster and apply it again
                  rule: has(self.className) == has(oldSelf.className) && (!has(self.className) || self.className
                    == oldSelf.className)
                default:
                  size: 10Gi
                  replaceLost: true
              isolation:
                default: Preferred
                description: Preferred runs one broker a node with whole CPUs, and reports in the conditions
                  CPUsPinned and LocalStorage what the brokers really got. Required also withholds Ready
                  unless both hold. None lets brokers share a node and its CPUs, for a laptop.
                enum:
                - Required
                - Preferred
                - None
                type: string
              config:
                description: Broker settings by Kafka's names, quoted or not. Those that cannot change
                  live restart the brokers in turn.
                properties:
                  num.partitions:
                    description: 'Partitions of a topic made without a count. Default: 1.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  default.replication.factor:
                    description: 'Replicas of a topic made without a factor; fewer by default if brokers
                      are. Default: spec.replicationFactor.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  min.insync.replicas:
                    description: 'In-sync replicas that a topic needs to commit, up to its replica count.
                      Default: 2.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  auto.create.topics.enable:
                    description: 'Create a topic when a client first asks for it. Default: true.'
                    enum:
                    - true
                    - false
                    - 'true'
                    - 'false'
                    x-kubernetes-preserve-unknown-fields: true
                  delete.topic.enable:
                    description: 'Let clients delete topics. Default: true.'
                    enum:
                    - true
                    - false
                    - 'true'
                    - 'false'
                    x-kubernetes-preserve-unknown-fields: true
                  auto.leader.rebalance.enable:
                    description: 'Return leadership to the preferred replica once it is in sync. Default:
                      true.'
                    enum:
                    - true
                    - false
                    - 'true'
                    - 'false'
                    x-kubernetes-preserve-unknown-fields: true
                  rebalance.bytes.per.second:
                    description: 'Most backlog that a broker sends, or gets, for the cluster''s own moves.
                      Default: 104857600.'
                    minimum: 1024
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  message.max.bytes:
                    description: 'Largest record batch, as sent. Default: 1048588.'
                    maximum: 2147483647
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  max.decompressed.bytes:
                    description: 'Largest record batch once decompressed. Default: 67108864.'
                    maximum: 2147483647
                    minimum: 1024
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  max.decompressed.message.bytes:
                    description: 'Largest record in a compressed batch, once decompressed. Default: 2147483639.'
                    maximum: 2147483639
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  compression.type:
                    description: 'The codec that batches are stored in; producer keeps each as it was
                      sent. Default: producer.'
                    enum:
                    - producer
                    - uncompressed
                    - gzip
                    - snappy
                    - lz4
                    - zstd
                    type: string
                  socket.request.max.bytes:
                    description: 'Largest request. Default: 104857600.'
                    maximum: 2147483647
                    minimum: 1024
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  queued.max.request.bytes:
                    description: 'Most bytes of arriving requests in one shard; the largest always fits.
                      Default: 134217728.'
                    minimum: 1048576
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  request.receive.timeout.ms:
                    description: 'Close a client connection whose request takes this long to arrive. Default:
                      30000.'
                    maximum: 2147483647
                    minimum: 100
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  fetch.max.bytes:
                    description: 'Most record bytes in a fetch reply; its first batch always fits. Default:
                      57671680.'
                    maximum: 2147483647
                    minimum: 1024
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  max.incremental.fetch.session.cache.slots:
                    description: 'Most fetch sessions in one shard; further clients send full requests.
                      Default: 1000.'
                    maximum: 2147483647
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  replica.selector.class:
                    description: 'Whether a consumer that sets client.rack reads from a follower in that
                      rack. Default: org.apache.kafka.common.replica.RackAwareReplicaSelector.'
                    enum:
                    - org.apache.kafka.common.replica.RackAwareReplicaSelector
                    - org.apache.kafka.common.replica.LeaderSelector
                    type: string
                  connections.max.idle.ms:
                    description: 'Close a client connection that has been silent this long. Default: 600000.'
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  max.connections:
                    description: 'Most client connections to one shard. Default: 10000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  connections.max.reauth.ms:
                    description: 'A SASL client must authenticate again within this time; 0 is never.
                      Default: 0.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  connection.failed.authentication.delay.ms:
                    description: 'A client whose authentication fails waits this long for the answer.
                      Default: 100.'
                    maximum: 10000
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  replica.lag.time.max.ms:
                    description: 'A follower that stays behind this long leaves the in-sync set. Default:
                      10000.'
                    minimum: 100
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  broker.session.timeout.ms:
                    description: 'A broker that is silent this long loses its leaderships. Default: 2000.'
                    maximum: 2147483647
                    minimum: 100
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  broker.heartbeat.interval.ms:
                    description: 'Time between a broker''s heartbeats to its peers. Default: 200.'
                    maximum: 2147483647
                    minimum: 10
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.retention.ms:
                    description: 'Age at which records are deleted; -1 is never. Wins over the next two.
                      Default: 604800000.'
                    minimum: -1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.retention.minutes:
                    description: The same in minutes. Wins over log.retention.hours.
                    maximum: 2147483647
                    minimum: -1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.retention.hours:
                    description: 'The same in hours. Default: 168.'
                    maximum: 2147483647
                    minimum: -1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.retention.bytes:
                    description: 'Size above which a partition''s oldest records are deleted; -1 is none.
                      Default: -1.'
                    minimum: -1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.retention.check.interval.ms:
                    description: 'Time between checks for records to delete. Default: 300000.'
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.segment.bytes:
                    description: 'Size at which a new segment starts. Default: 1073741824.'
                    maximum: 2147483647
                    minimum: 1048576
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.roll.ms:
                    description: 'Age at which a new segment starts. Wins over log.roll.hours. Default:
                      604800000.'
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.roll.hours:
                    description: 'The same in hours. Default: 168.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.roll.jitter.ms:
                    description: 'Up to this much is taken off each segment''s age limit, to spread the
                      rolls. Default: 0.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.cleanup.policy:
                    description: 'delete drops old segments; compact keeps each key''s latest record.
                      Default: delete.'
                    pattern: ^( *(compact|delete) *(, *(compact|delete) *)*)?$
                    type: string
                  log.cleaner.delete.retention.ms:
                    description: 'How long compaction keeps a tombstone. Default: 86400000.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.cleaner.min.compaction.lag.ms:
                    description: 'Records younger than this are not compacted. Default: 0.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.cleaner.max.compaction.lag.ms:
                    description: 'Records that are this old are compacted, however little else is new.
                      Default: 9223372036854775807.'
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.cleaner.backoff.ms:
                    description: 'Time between checks for logs to compact. Default: 15000.'
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.cleaner.dedupe.buffer.size:
                    description: 'Most bytes in which one shard''s compaction remembers keys, 32 for each.
                      Default: 50331648.'
                    minimum: 1024
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.cleaner.min.cleanable.ratio:
                    description: 'Share of a log that must be new before it is compacted again. Default:
                      0.5.'
                    maximum: 1
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.flush.interval.messages:
                    description: '1 flushes before each acknowledgement; more leaves it to the timed flush.
                      Default: 9223372036854775807.'
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.flush.interval.ms:
                    description: 'Longest wait of a write for its flush, which is never more than about
                      a second. Default: 9223372036854775807.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.message.timestamp.type:
                    description: 'Whether a record carries the producer''s time or the leader''s. Default:
                      CreateTime.'
                    enum:
                    - CreateTime
                    - LogAppendTime
                    type: string
                  log.message.timestamp.before.max.ms:
                    description: 'Refuse a producer''s timestamp that is further behind the leader''s
                      clock. Default: 9223372036854775807.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.message.timestamp.after.max.ms:
                    description: 'Refuse a producer''s timestamp that is further ahead of the leader''s
                      clock. Default: 3600000.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.dir.min.free.bytes:
                    description: Refuse writes below this much free disk; unset, the lesser of 1 GiB and
                      5%.
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  log.paced.writeback:
                    description: 'Write dirty pages out steadily, before the kernel does so in bursts.
                      Default: true.'
                    enum:
                    - true
                    - false
                    - 'true'
                    - 'false'
                    x-kubernetes-preserve-unknown-fields: true
                  offsets.topic.num.partitions:
                    description: 'Partitions of the offsets topic; fixed once it exists. Default: 12.'
                    maximum: 1000
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  offsets.topic.replication.factor:
                    description: 'Replicas of the offsets topic; fewer by default if brokers are. Default:
                      spec.replicationFactor.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  offsets.topic.segment.bytes:
                    description: 'Segment size of the offsets topic when it is made. Default: 4194304.'
                    maximum: 2147483647
                    minimum: 1048576
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  offsets.retention.minutes:
                    description: 'How long an empty group''s offsets are kept. Default: 10080.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  offsets.retention.check.interval.ms:
                    description: 'How often a coordinator looks for offsets that have expired. Default:
                      600000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  offset.metadata.max.bytes:
                    description: 'Longest note on a committed offset. Default: 4096.'
                    maximum: 32767
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.initial.rebalance.delay.ms:
                    description: 'How long a new group waits for more members. Default: 3000.'
                    maximum: 2147483647
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.min.session.timeout.ms:
                    description: 'Shortest session timeout that a member may ask for. Default: 6000.'
                    maximum: 2147483647
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.max.session.timeout.ms:
                    description: 'Longest session timeout that a member may ask for. Default: 1800000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.consumer.session.timeout.ms:
                    description: 'A silent member of a consumer-protocol group is removed after this long.
                      Default: 45000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.consumer.min.session.timeout.ms:
                    description: 'Shortest consumer.session.timeout.ms that a group may be given. Default:
                      45000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.consumer.max.session.timeout.ms:
                    description: 'Longest consumer.session.timeout.ms that a group may be given. Default:
                      60000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.consumer.heartbeat.interval.ms:
                    description: 'Time between the heartbeats of a member of a consumer-protocol group.
                      Default: 5000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.consumer.min.heartbeat.interval.ms:
                    description: 'Shortest consumer.heartbeat.interval.ms that a group may be given. Default:
                      5000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.consumer.max.heartbeat.interval.ms:
                    description: 'Longest consumer.heartbeat.interval.ms that a group may be given. Default:
                      15000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.consumer.assignment.interval.ms:
                    description: 'Least time between two assignments of a consumer-protocol group. Default:
                      1000.'
                    maximum: 2147483647
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.consumer.min.assignment.interval.ms:
                    description: 'Shortest consumer.assignment.interval.ms that a group may be given.
                      Default: 0.'
                    maximum: 2147483647
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.consumer.max.assignment.interval.ms:
                    description: 'Longest consumer.assignment.interval.ms that a group may be given. Default:
                      15000.'
                    maximum: 2147483647
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.consumer.assignors:
                    description: 'The assignors that members may ask for; the first is the default. Default:
                      uniform,range.'
                    pattern: ^( *(uniform|range) *(, *(uniform|range) *)*)?$
                    type: string
                  group.consumer.migration.policy:
                    description: 'Which way a group with members may change between the two protocols.
                      Default: bidirectional.'
                    enum:
                    - bidirectional
                    - upgrade
                    - downgrade
                    - disabled
                    type: string
                  group.consumer.max.size:
                    description: 'Most members of one consumer-protocol group. Default: 10000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  group.max.size:
                    description: 'Most members of one classic group. Default: 10000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  max.groups:
                    description: 'Most groups that one shard coordinates. Default: 10000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  producer.id.expiration.ms:
                    description: 'How long a partition remembers a silent producer with no open transaction.
                      Default: 86400000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  transaction.max.timeout.ms:
                    description: 'Longest transaction timeout that a producer may ask for. Default: 900000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  transactional.id.expiration.ms:
                    description: 'How long an unused transactional id is kept. Default: 604800000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  transaction.state.log.num.partitions:
                    description: 'Partitions of the transactions topic; fixed once it exists. Default:
                      12.'
                    maximum: 1000
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  transaction.state.log.replication.factor:
                    description: 'Replicas of the transactions topic; fewer by default if brokers are.
                      Default: spec.replicationFactor.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  transaction.state.log.min.isr:
                    description: Its own min.insync.replicas when it is made; unset, the broker's.
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  transaction.state.log.segment.bytes:
                    description: 'Segment size of the transactions topic when it is made. Default: 4194304.'
                    maximum: 2147483647
                    minimum: 1048576
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  max.transactional.ids:
                    description: 'Most transactional ids that one shard coordinates. Default: 100000.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              metadataFormat:
                maximum: 1000
                minimum: 1
                type: integer
                description: Raises the metadata's format to this, once every broker supports it. Builds
                  that know only older formats cannot run after that. It is never lowered.
              deletionPolicy:
                default: Retain
                description: Delete makes the claims, the register and the key go with this resource,
                  and so all data.
                enum:
                - Retain
                - Delete
                type: string
              listeners:
                description: The ways in for clients. Without any there is one, named plain, inside Kubernetes
                  on port 9092, with no TLS or authentication.
                items:
                  properties:
                    name:
                      description: Up to 11 lower-case letters, digits and dashes.
                      maxLength: 11
                      pattern: ^[a-z]([a-z0-9-]{0,9}[a-z0-9])?$
                      type: string
                    type:
                      default: Internal
                      description: Internal is for clients inside Kubernetes. The others get a Service
                        of that type for each broker, and one to bootstrap from.
                      enum:
                      - Internal
                      - NodePort
                      - LoadBalancer
                      type: string
                    tls:
                      type: boolean
                      description: Defaults to true if the listener leaves Kubernetes or its authentication
                        needs TLS.
                    authentication:
                      enum:
                      - none
                      - scram-sha-256
                      - scram-sha-512
                      - plain
                      - tls
                      type: string
                      description: Defaults to scram-sha-512 if the listener leaves Kubernetes, and else
                        to none.
                    port:
                      type: integer
                      description: 9092, or a multiple of 100 from 9400. Without one the listener named
                        plain gets 9092, and another gets the first that is free and keeps it.
                    allowFrom:
                      items:
                        properties:
                          podSelector:
                            properties:
                              matchLabels:
                                type: object
                                description: Labels that must all be there.
                                additionalProperties:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                              matchExpressions:
                                items:
                                  properties:
                                    key:
                                      description: The label.
                                      type: string
                                    operator:
                                      description: How it is compared with the values.
                                      enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                      type: string
                                    values:
                                      items:
                                        type: string
                                      type: array
                                      description: For In and NotIn.
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                                description: Requirements that must all hold.
                            type: object
                            description: Pods of this namespace, or of those that namespaceSelector picks.
                          namespaceSelector:
                            properties:
                              matchLabels:
                                type: object
                                description: Labels that must all be there.
                                additionalProperties:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                              matchExpressions:
                                items:
                                  properties:
                                    key:
                                      description: The label.
                                      type: string
                                    operator:
                                      description: How it is compared with the values.
                                      enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                      type: string
                                    values:
                                      items:
                                        type: string
                                      type: array
                                      description: For In and NotIn.
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                                description: Requirements that must all hold.
                            type: object
                            description: Namespaces.
                          ipBlock:
                            properties:
                              cidr:
                                description: A network, like 203.0.113.0/24.
                                maxLength: 43
                                pattern: ^([0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9a-f:]+)/[0-9]{1,3}$
                                type: string
                              except:
                                items:
                                  maxLength: 43
                                  pattern: ^([0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9a-f:]+)/[0-9]{1,3}$
                                  type: string
                                type: array
                                description: Parts of it that are left out.
                            required:
                            - cidr
                            type: object
                            description: Addresses outside Kubernetes.
                        type: object
                        x-kubernetes-validations:
                        - message: give either ipBlock, or podSelector, namespaceSelector or both
                          rule: has(self.ipBlock) != (has(self.podSelector) || has(self.namespaceSelector))
                      maxItems: 64
                      minItems: 1
                      type: array
                      description: Who may connect, as in a NetworkPolicy. Without it, anyone may.
                    host:
                      maxLength: 253
                      pattern: ^([a-z0-9][-a-z0-9.]*)?[{]broker[}]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                      description: The name that clients use for each broker, with {broker} for its id.
                    addressType:
                      enum:
                      - ExternalIP
                      - ExternalDNS
                      - InternalIP
                      - InternalDNS
                      type: string
                      description: Which of its node's addresses a broker has. Defaults to the first of
                        these that there is.
                    annotations:
                      type: object
                      description: For all the listener's Services. In a value, {broker} becomes the id,
                        or bootstrap.
                      additionalProperties:
                        type: string
                    sourceRanges:
                      items:
                        maxLength: 43
                        pattern: ^([0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9a-f:]+)/[0-9]{1,3}$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      description: The networks that the load balancers admit, like 203.0.113.0/24.
                    loadBalancerClass:
                      maxLength: 253
                      minLength: 1
                      type: string
                      description: As in a Service.
                    externalTrafficPolicy:
                      enum:
                      - Cluster
                      - Local
                      type: string
                      description: As in a Service. With Local, brokers and allowFrom see the client's
                        own address.
                    bootstrap:
                      properties:
                        host:
                          maxLength: 253
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*|[0-9a-f]*:[0-9a-f:]+)$
                          type: string
                          description: The name or IP address that clients use, in place of the one that
                            Kubernetes gives.
                        nodePort:
                          maximum: 65535
                          minimum: 1
                          type: integer
                          description: The port on the nodes. A broker's further shards take the ports
                            after it.
                        annotations:
                          type: object
                          description: For this Service, on top of the listener's.
                          additionalProperties:
                            type: string
                      type: object
                      description: Overrides for the address to bootstrap from.
                    brokers:
                      items:
                        properties:
                          host:
                            maxLength: 253
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*|[0-9a-f]*:[0-9a-f:]+)$
                            type: string
                            description: The name or IP address that clients use, in place of the one
                              that Kubernetes gives.
                          nodePort:
                            maximum: 65535
                            minimum: 1
                            type: integer
                            description: The port on the nodes. A broker's further shards take the ports
                              after it.
                          annotations:
                            type: object
                            description: For this Service, on top of the listener's.
                            additionalProperties:
                              type: string
                          id:
                            description: The broker's id.
                            exclusiveMaximum: true
                            minimum: 0
                            type: integer
                            maximum: 1000
                        required:
                        - id
                        type: object
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-map-keys:
                      - id
                      x-kubernetes-list-type: map
                      description: Overrides for single brokers.
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .name
                    message: operator is the name of the operator's own listener
                    rule: self.name != 'operator'
                  - fieldPath: .port
                    message: must be 9092, or a multiple of 100 from 9400 to 29900
                    rule: '!has(self.port) || self.port == 9092 || (self.port % 100 == 0 && self.port
                      >= 9400 && self.port <= 29900)'
                  - fieldPath: .authentication
                    message: 'plain and tls need tls: true'
                    rule: '!has(self.tls) || self.tls || !has(self.authentication) || !(self.authentication
                      in [''plain'', ''tls''])'
                  - message: nodePort, annotations and externalTrafficPolicy are for a NodePort or LoadBalancer
                      listener
                    rule: self.type != 'Internal' || (!has(self.annotations) && !has(self.externalTrafficPolicy)
                      && (!has(self.bootstrap) || (!has(self.bootstrap.nodePort) && !has(self.bootstrap.annotations)))
                      && (!has(self.brokers) || self.brokers.all(b, !has(b.nodePort) && !has(b.annotations))))
                  - fieldPath: .sourceRanges
                    message: is for a LoadBalancer listener; others take allowFrom
                    rule: self.type == 'LoadBalancer' || !has(self.sourceRanges)
                  - fieldPath: .loadBalancerClass
                    message: is for a LoadBalancer listener; others take allowFrom
                    rule: self.type == 'LoadBalancer' || !has(self.loadBalancerClass)
                  - fieldPath: .addressType
                    message: is for a NodePort listener
                    rule: self.type == 'NodePort' || !has(self.addressType)
                maxItems: 7
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: two listeners have the same port
                  rule: self.all(a, !has(a.port) || self.exists_one(b, has(b.port) && b.port == a.port))
              tls:
                properties:
                  secretName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: A Secret in this namespace with the brokers' tls.crt and tls.key, and
                      optionally ca.crt. Without one, the operator keeps an authority of its own.
                  certificateDays:
                    default: 90
                    description: How long the operator's certificates last. It renews them after two thirds
                      of that.
                    maximum: 36500
                    minimum: 30
                    type: integer
                  authorityDays:
                    default: 3650
                    description: The same, for its authorities.
                    maximum: 36500
                    minimum: 30
                    type: integer
                  trustDelaySeconds:
                    default: 86400
                    description: How long a new authority is in the published bundle before brokers use
                      it, and how long the old one stays there afterwards. Clients must read the bundle
                      again within this time.
                    maximum: 604800
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-validations:
                - fieldPath: .certificateDays
                  message: must not be more than authorityDays
                  rule: self.certificateDays <= self.authorityDays
                description: Where certificates come from. Brokers use TLS among themselves if this is
                  set, even to {}, or if any listener has TLS.
              authorization:
                default: none
                description: With acl, a client may do only what an ACL allows.
                enum:
                - none
                - acl
                type: string
              superUsers:
                items:
                  maxLength: 512
                  pattern: ^User:\S(.*\S)?$
                  type: string
                maxItems: 64
                type: array
                description: Principals that need no ACL, like User:admin.
              networkPolicy:
                properties:
                  enabled:
                    default: true
                    description: With false the operator makes none, and allowFrom cannot be used.
                    type: boolean
                  metricsFrom:
                    items:
                      properties:
                        podSelector:
                          properties:
                            matchLabels:
                              type: object
                              description: Labels that must all be there.
                              additionalProperties:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    description: The label.
                                    type: string
                                  operator:
                                    description: How it is compared with the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                    description: For In and NotIn.
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              description: Requirements that must all hold.
                          type: object
                          description: Pods of this namespace, or of those that namespaceSelector picks.
                        namespaceSelector:
                          properties:
                            matchLabels:
                              type: object
                              description: Labels that must all be there.
                              additionalProperties:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    description: The label.
                                    type: string
                                  operator:
                                    description: How it is compared with the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                    description: For In and NotIn.
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              description: Requirements that must all hold.
                          type: object
                          description: Namespaces.
                        ipBlock:
                          properties:
                            cidr:
                              description: A network, like 203.0.113.0/24.
                              maxLength: 43
                              pattern: ^([0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9a-f:]+)/[0-9]{1,3}$
                              type: string
                            except:
                              items:
                                maxLength: 43
                                pattern: ^([0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9a-f:]+)/[0-9]{1,3}$
                                type: string
                              type: array
                              description: Parts of it that are left out.
                          required:
                          - cidr
                          type: object
                          description: Addresses outside Kubernetes.
                      type: object
                      x-kubernetes-validations:
                      - message: give either ipBlock, or podSelector, namespaceSelector or both
                        rule: has(self.ipBlock) != (has(self.podSelector) || has(self.namespaceSelector))
                    maxItems: 64
                    minItems: 1
                    type: array
                    description: Who may read the metrics, besides brokers and benchmarks. Without it,
                      anyone may.
                type: object
                description: The NetworkPolicy that keeps all but the listeners and the metrics shut.
              etcd:
                properties:
                  endpoints:
                    description: The members' client URLs, like https://etcd-0.etcd:2379.
                    items:
                      maxLength: 270
                      pattern: ^https?://([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}/?$
                      type: string
                    maxItems: 9
                    minItems: 1
                    type: array
                  secretName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: A Secret in this namespace with any of ca.crt, tls.crt and tls.key, username
                      and password.
                  prefix:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: The keys are under it. Defaults to /streamcluster/NAMESPACE/NAME.
                required:
                - endpoints
                type: object
                description: Keeps the metadata in this etcd, and not in a Secret. It cannot be changed
                  later.
            type: object
            x-kubernetes-validations:
            - fieldPath: .replicationFactor
              message: must not be more than brokers
              rule: self.replicationFactor <= self.brokers
            - fieldPath: .memory
              message: must be at least 256Mi for each of cpus
              rule: quantity(string(self.memory)).asApproximateFloat() >= double(self.cpus) * 268435456.0
            - fieldPath: .etcd
              message: cannot be added, changed or removed
              rule: has(self.etcd) == has(oldSelf.etcd) && (!has(self.etcd) || self.etcd == oldSelf.etcd)
            - message: allowFrom and metricsFrom need networkPolicy.enabled
              rule: '!has(self.networkPolicy) || self.networkPolicy.enabled || (!has(self.networkPolicy.metricsFrom)
                && (!has(self.listeners) || self.listeners.all(l, !has(l.allowFrom))))'
            default:
              brokers: 3
              replicationFactor: 3
              cpus: 1
              memory: 1Gi
              storage:
                size: 10Gi
                replaceLost: true
              isolation: Preferred
              deletionPolicy: Retain
              authorization: none
          status:
            description: What the operator last saw.
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this status is for.
              bootstrapServers:
                type: string
                description: The first listener's address.
              listeners:
                description: Each listener, in the spec's order.
                items:
                  properties:
                    name:
                      description: As in the spec.
                      type: string
                    type:
                      description: As in the spec.
                      enum:
                      - Internal
                      - NodePort
                      - LoadBalancer
                      type: string
                    port:
                      description: Of each broker's first shard.
                      type: integer
                    tls:
                      description: Clients must use TLS.
                      type: boolean
                    authentication:
                      description: How clients must show who they are.
                      enum:
                      - none
                      - scram-sha-256
                      - scram-sha-512
                      - plain
                      - tls
                      type: string
                    bootstrapServers:
                      type: string
                      description: The address for its clients, once there is one.
                    ready:
                      description: Every broker has the listener, and an address on it.
                      type: boolean
                  required:
                  - name
                  - type
                  - port
                  - tls
                  - authentication
                  type: object
                type: array
              tls:
                properties:
                  caBundle:
                    description: The ConfigMap whose ca.crt holds the authorities that clients must trust.
                    type: string
                  certificateExpiry:
                    description: When the first certificate that a broker has ends.
                    format: date-time
                    type: string
                  authorityExpiry:
                    format: date-time
                    type: string
                    description: When the authority that signed the newest one ends.
                  clientsAuthorityExpiry:
                    description: When the authority that signs clients' certificates ends.
                    format: date-time
                    type: string
                  switchTime:
                    format: date-time
                    type: string
                    description: When the brokers will go over to a new authority.
                required:
                - caBundle
                - certificateExpiry
                - clientsAuthorityExpiry
                type: object
                description: The certificates, if the cluster has TLS.
              clusterId:
                type: string
                description: The cluster's id, as Kafka clients see it.
              readyBrokers:
                description: How many brokers are ready.
                type: integer
              replicas:
                description: How many brokers there are, with those that are still being emptied.
                type: integer
              selector:
                type: string
                description: The label selector of the brokers' pods.
              metadataFormat:
                type: integer
                description: The format that the metadata is in.
              underReplicatedPartitions:
                type: integer
                description: Partitions with a replica that is out of sync.
              offlinePartitions:
                type: integer
                description: Partitions without a leader.
              deletionPolicy:
                enum:
                - Retain
                - Delete
                type: string
                description: The one that the claims and Secrets are marked with at present.
              brokers:
                description: Each broker, by id.
                items:
                  description: One broker. What is unknown at present is left out.
                  properties:
                    name:
                      description: Of its pod and its Service.
                      type: string
                    id:
                      description: Its id, as Kafka clients see it.
                      type: integer
                    node:
                      type: string
                      description: The node of its pod.
                    zone:
                      type: string
                      description: That node's zone, which is the broker's rack.
                    ready:
                      description: It serves clients.
                      type: boolean
                    live:
                      type: boolean
                      description: The controller counts it as alive.
                    controller:
                      type: boolean
                      description: It is the controller.
                    image:
                      type: string
                      description: The image of its pod.
                    upToDate:
                      description: Its pod matches the spec, and no restart is due.
                      type: boolean
                    replicas:
                      type: integer
                      description: Partitions that it holds.
                    leaders:
                      type: integer
                      description: Partitions that it leads.
                    catchingUp:
                      type: integer
                      description: Partitions for which it is out of sync.
                    pinned:
                      type: boolean
                      description: It has CPUs of its own.
                    disk:
                      type: string
                      description: The device that its data is on.
                    capacity:
                      type: string
                      description: The size of its claim's volume.
                    diskUsedPercent:
                      type: integer
                      description: How full the file system of its data is, to within 2 points.
                  required:
                  - name
                  - id
                  type: object
                type: array
              conditions:
                description: Ready, UpToDate, InSync, VolumesAvailable, VolumesSized, CPUsPinned, LocalStorage,
                  StorageClassSuitable, ListenersReady, CertificatesValid and Paused.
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
