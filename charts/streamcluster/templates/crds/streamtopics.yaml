{{- if .Values.crds.install }}
# Generated from the operator's models by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: streamtopics.streamcluster.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: streamcluster.io
  scope: Namespaced
  names:
    kind: StreamTopic
    plural: streamtopics
    singular: streamtopic
    shortNames:
    - stt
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
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Partitions
      type: integer
      jsonPath: .status.partitions
    - name: Replicas
      type: integer
      jsonPath: .status.replicationFactor
    - name: On-delete
      type: string
      jsonPath: .status.deletionPolicy
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Topic
      type: string
      jsonPath: .status.topicName
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: One topic of a StreamCluster, kept as declared.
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
            description: The topic that is wanted. What is left out is left as it is.
            properties:
              cluster:
                description: A StreamCluster in this namespace. It cannot be changed.
                maxLength: 52
                pattern: ^[a-z][-a-z0-9]*$
                type: string
              topicName:
                maxLength: 249
                pattern: ^[A-Za-z0-9._-]+$
                type: string
                description: The topic's name in Kafka, by default the resource's. It cannot be changed.
              partitions:
                maximum: 10000
                minimum: 1
                type: integer
                description: How many partitions it has. They can grow, but not shrink. If this is left
                  out, a new topic gets the cluster's num.partitions and an existing one keeps what it
                  has.
              replicationFactor:
                maximum: 1000
                minimum: 1
                type: integer
                description: Replicas of each partition. If this is left out, a new topic gets the cluster's
                  replicationFactor and an existing one keeps what it has.
              config:
                description: Topic settings by Kafka's names, quoted or not. One that is removed from
                  here returns to the cluster's default. One that was never named here is left alone.
                properties:
                  cleanup.policy:
                    description: 'delete drops old segments; compact keeps each key''s latest record.
                      Default: the cluster''s log.cleanup.policy.'
                    pattern: ^( *(compact|delete) *(, *(compact|delete) *)*)?$
                    type: string
                  compression.gzip.level:
                    description: 'No effect: the broker compresses at one fast level, so as not to stall.
                      Default: -1.'
                    maximum: 9
                    minimum: -1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  compression.lz4.level:
                    description: 'No effect: the broker compresses at one fast level, so as not to stall.
                      Default: 9.'
                    maximum: 17
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  compression.type:
                    description: 'The codec that batches are stored in; producer keeps each as it was
                      sent. Default: the cluster''s compression.type.'
                    enum:
                    - producer
                    - uncompressed
                    - gzip
                    - snappy
                    - lz4
                    - zstd
                    type: string
                  compression.zstd.level:
                    description: 'No effect: the broker compresses at one fast level, so as not to stall.
                      Default: 3.'
                    maximum: 22
                    minimum: -131072
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  delete.retention.ms:
                    description: 'How long compaction keeps a tombstone. Default: the cluster''s log.cleaner.delete.retention.ms.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  errors.deadletterqueue.group.enable:
                    description: 'Only false is accepted: there are no share groups. Default: false.'
                    enum:
                    - false
                    - 'false'
                    x-kubernetes-preserve-unknown-fields: true
                  file.delete.delay.ms:
                    description: 'No effect: a segment is deleted without delay. Default: 60000.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  flush.messages:
                    description: '1 flushes before each acknowledgement; more leaves it to the timed flush.
                      Default: the cluster''s log.flush.interval.messages.'
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  flush.ms:
                    description: 'Longest wait of a write for its flush, which is never more than about
                      a second. Default: the cluster''s log.flush.interval.ms.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  follower.replication.throttled.replicas:
                    description: 'The partition:node pairs, or *, that follower.replication.throttled.rate
                      limits. Default: .'
                    pattern: ^( *([^,]+) *(, *([^,]+) *)*)?$
                    type: string
                  index.interval.bytes:
                    description: 'No effect: the index sets its own spacing. Default: 4096.'
                    maximum: 2147483647
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  leader.replication.throttled.replicas:
                    description: 'The partition:node pairs, or *, that leader.replication.throttled.rate
                      limits. Default: .'
                    pattern: ^( *([^,]+) *(, *([^,]+) *)*)?$
                    type: string
                  local.retention.bytes:
                    description: 'No effect: there is no tiered storage. Default: -2.'
                    minimum: -2
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  local.retention.ms:
                    description: 'No effect: there is no tiered storage. Default: -2.'
                    minimum: -2
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  max.compaction.lag.ms:
                    description: 'Records that are this old are compacted, however little else is new.
                      Default: the cluster''s log.cleaner.max.compaction.lag.ms.'
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  max.decompressed.message.bytes:
                    description: 'Largest record in a compressed batch, once decompressed. Default: the
                      cluster''s max.decompressed.message.bytes.'
                    maximum: 2147483639
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  max.message.bytes:
                    description: 'Largest record batch, as sent. Default: the cluster''s message.max.bytes.'
                    maximum: 2147483647
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  message.timestamp.after.max.ms:
                    description: 'Refuse a producer''s timestamp that is further ahead of the leader''s
                      clock. Default: the cluster''s log.message.timestamp.after.max.ms.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  message.timestamp.before.max.ms:
                    description: 'Refuse a producer''s timestamp that is further behind the leader''s
                      clock. Default: the cluster''s log.message.timestamp.before.max.ms.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  message.timestamp.type:
                    description: 'Whether a record carries the producer''s time or the leader''s. Default:
                      the cluster''s log.message.timestamp.type.'
                    enum:
                    - CreateTime
                    - LogAppendTime
                    type: string
                  min.cleanable.dirty.ratio:
                    description: 'Share of a log that must be new before it is compacted again. Default:
                      the cluster''s log.cleaner.min.cleanable.ratio.'
                    maximum: 1
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  min.compaction.lag.ms:
                    description: 'Records younger than this are not compacted. Default: the cluster''s
                      log.cleaner.min.compaction.lag.ms.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  min.insync.replicas:
                    description: 'In-sync replicas needed to commit, up to the replica count. Default:
                      the cluster''s min.insync.replicas.'
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  preallocate:
                    description: 'No effect: segments grow as they are written. Default: false.'
                    enum:
                    - true
                    - false
                    - 'true'
                    - 'false'
                    x-kubernetes-preserve-unknown-fields: true
                  remote.copy.lag.bytes:
                    description: 'No effect: there is no tiered storage. Default: -1.'
                    minimum: -1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  remote.copy.lag.ms:
                    description: 'No effect: there is no tiered storage. Default: 0.'
                    minimum: -1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  remote.log.copy.disable:
                    description: 'No effect: there is no tiered storage. Default: false.'
                    enum:
                    - true
                    - false
                    - 'true'
                    - 'false'
                    x-kubernetes-preserve-unknown-fields: true
                  remote.log.delete.on.disable:
                    description: 'No effect: there is no tiered storage. Default: false.'
                    enum:
                    - true
                    - false
                    - 'true'
                    - 'false'
                    x-kubernetes-preserve-unknown-fields: true
                  remote.storage.enable:
                    description: 'Only false is accepted: there is no tiered storage. Default: false.'
                    enum:
                    - false
                    - 'false'
                    x-kubernetes-preserve-unknown-fields: true
                  retention.bytes:
                    description: 'Size above which a partition''s oldest records are deleted; -1 is none.
                      Default: the cluster''s log.retention.bytes.'
                    minimum: -1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  retention.ms:
                    description: 'Age at which records are deleted; -1 is never. Default: the cluster''s
                      log.retention.ms.'
                    minimum: -1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  segment.bytes:
                    description: 'Size at which a new segment starts. Default: the cluster''s log.segment.bytes.'
                    maximum: 2147483647
                    minimum: 1048576
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  segment.index.bytes:
                    description: 'No effect: an index grows with its segment. Default: 10485760.'
                    maximum: 2147483647
                    minimum: 4
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  segment.jitter.ms:
                    description: 'Up to this much is taken off each segment''s age limit, to spread the
                      rolls. Default: the cluster''s log.roll.jitter.ms.'
                    minimum: 0
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  segment.ms:
                    description: 'Age at which a new segment starts. Default: the cluster''s log.roll.ms.'
                    minimum: 1
                    pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$
                    x-kubernetes-preserve-unknown-fields: true
                  unclean.leader.election.enable:
                    description: 'Only false is accepted: a replica that may lack acknowledged records
                      is never elected. Default: false.'
                    enum:
                    - false
                    - 'false'
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              deletionPolicy:
                default: Retain
                description: Delete makes the topic and its records go with this resource.
                enum:
                - Retain
                - Delete
                type: string
            required:
            - cluster
            type: object
            x-kubernetes-validations:
            - fieldPath: .cluster
              message: cannot be changed
              rule: self.cluster == oldSelf.cluster
            - fieldPath: .topicName
              message: cannot be . or ..
              rule: '!has(self.topicName) || !(self.topicName in [''.'', ''..''])'
          status:
            description: What the operator last saw.
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this status is for.
              topicName:
                type: string
                description: The topic's name in Kafka.
              topicId:
                type: string
                description: The id of the topic that this resource manages, as Kafka's tools print it.
              partitions:
                type: integer
                description: How many partitions the topic has.
              replicationFactor:
                type: integer
                description: The fewest replicas that a partition has, without those that are still being
                  added.
              managedConfig:
                description: The settings that this resource has set, and resets if they leave its spec.
                items:
                  type: string
                type: array
              deletionPolicy:
                enum:
                - Retain
                - Delete
                type: string
                description: What deleting this resource would do to the topic now.
              conditions:
                description: 'Ready: the topic is as declared.'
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
        - rule: has(self.spec.topicName) || size(self.metadata.name) <= 249
          message: a topic's name has at most 249 characters
        - rule: '(has(self.spec.topicName) ? self.spec.topicName : self.metadata.name) == (has(oldSelf.spec.topicName)
            ? oldSelf.spec.topicName : oldSelf.metadata.name)'
          message: cannot be changed, since a topic cannot be renamed
          fieldPath: .spec.topicName
{{- end }}
