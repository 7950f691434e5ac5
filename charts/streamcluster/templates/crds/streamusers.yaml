{{- if .Values.crds.install }}
# Generated from the operator's models by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: streamusers.streamcluster.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: streamcluster.io
  scope: Namespaced
  names:
    kind: StreamUser
    plural: streamusers
    singular: streamuser
    shortNames:
    - stu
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
    - name: Listener
      type: string
      jsonPath: .status.listener
    - name: Credential
      type: string
      jsonPath: .status.credential
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Expires
      type: string
      jsonPath: .status.certificateExpiry
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: One user of a StreamCluster, with its ACLs, its quotas and a Secret to connect with.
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
            description: A user of a StreamCluster. It has the resource's name, and so has its Secret.
            properties:
              cluster:
                description: A StreamCluster in this namespace. It cannot be changed.
                maxLength: 52
                pattern: ^[a-z][-a-z0-9]*$
                type: string
              listener:
                maxLength: 11
                pattern: ^[a-z]([a-z0-9-]{0,9}[a-z0-9])?$
                type: string
                description: The listener that the Secret is for. Defaults to the first that takes the
                  credential, an Internal one if there is any.
              credential:
                enum:
                - Password
                - Certificate
                type: string
                description: Defaults to what the named listener takes, or else to Password.
              passwordFrom:
                properties:
                  name:
                    description: A Secret in this namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  key:
                    default: password
                    description: The key that holds the password. A line break at its end is dropped.
                    maxLength: 253
                    pattern: ^[-._a-zA-Z0-9]+$
                    type: string
                required:
                - name
                type: object
                description: Where a password of your own is. Without it the operator makes one.
              acls:
                description: 'What the user may do, if the cluster has authorization: acl.'
                items:
                  properties:
                    resource:
                      description: The kind of thing that the rule is about.
                      enum:
                      - Topic
                      - Group
                      - TransactionalId
                      - Cluster
                      type: string
                    name:
                      maxLength: 255
                      pattern: ^\S(.*\S)?$
                      type: string
                      description: Its name, or * for all of that kind. Cluster takes none.
                    pattern:
                      default: Literal
                      description: With Prefixed, the rule covers every name that starts with this one.
                      enum:
                      - Literal
                      - Prefixed
                      type: string
                    operations:
                      description: As in Kafka. To allow Read, Write, Delete or Alter is to allow Describe
                        too.
                      items:
                        enum:
                        - All
                        - Read
                        - Write
                        - Create
                        - Delete
                        - Alter
                        - Describe
                        - ClusterAction
                        - DescribeConfigs
                        - AlterConfigs
                        - IdempotentWrite
                        type: string
                      maxItems: 11
                      minItems: 1
                      type: array
                    permission:
                      default: Allow
                      description: Deny wins over Allow.
                      enum:
                      - Allow
                      - Deny
                      type: string
                    host:
                      default: '*'
                      description: The client's IP address, a network like 10.0.0.0/8, or * for any.
                      maxLength: 49
                      pattern: ^([*]|[0-9a-fA-F]*[.:][0-9a-fA-F.:]*(/[0-9]{1,3})?)$
                      type: string
                  required:
                  - resource
                  - operations
                  type: object
                  x-kubernetes-validations:
                  - message: every resource but Cluster needs a name, and Cluster takes none and no prefix
                    rule: 'self.resource == ''Cluster'' ? !has(self.name) && self.pattern == ''Literal''
                      : has(self.name)'
                  - fieldPath: .name
                    message: '* is a wildcard only as a whole Literal name; for a prefix use pattern:
                      Prefixed'
                    rule: '!has(self.name) || !self.name.endsWith(''*'') || (self.name == ''*'' && self.pattern
                      == ''Literal'')'
                  - fieldPath: .operations
                    message: a Topic takes only All, Read, Write, Create, Delete, Alter, Describe, DescribeConfigs,
                      AlterConfigs
                    rule: self.resource != 'Topic' || self.operations.all(each, each in ['All', 'Read',
                      'Write', 'Create', 'Delete', 'Alter', 'Describe', 'DescribeConfigs', 'AlterConfigs'])
                  - fieldPath: .operations
                    message: a Group takes only All, Read, Delete, Describe, DescribeConfigs, AlterConfigs
                    rule: self.resource != 'Group' || self.operations.all(each, each in ['All', 'Read',
                      'Delete', 'Describe', 'DescribeConfigs', 'AlterConfigs'])
                  - fieldPath: .operations
                    message: a TransactionalId takes only All, Write, Describe
                    rule: self.resource != 'TransactionalId' || self.operations.all(each, each in ['All',
                      'Write', 'Describe'])
                  - fieldPath: .operations
                    message: a Cluster takes only All, Create, Alter, Describe, ClusterAction, DescribeConfigs,
                      AlterConfigs, IdempotentWrite
                    rule: self.resource != 'Cluster' || self.operations.all(each, each in ['All', 'Create',
                      'Alter', 'Describe', 'ClusterAction', 'DescribeConfigs', 'AlterConfigs', 'IdempotentWrite'])
                maxItems: 200
                type: array
              quotas:
                description: A client that goes faster is throttled, as in Kafka.
                properties:
                  producerByteRate:
                    maxLength: 32
                    pattern: ^([0-9]+(?:\.[0-9]+)?)([KMGTP]i|[kMGTP])?$
                    x-kubernetes-int-or-string: true
                    description: Bytes a second that the user may write to each shard, like 10Mi.
                  consumerByteRate:
                    maxLength: 32
                    pattern: ^([0-9]+(?:\.[0-9]+)?)([KMGTP]i|[kMGTP])?$
                    x-kubernetes-int-or-string: true
                    description: Bytes a second that it may read from each shard.
                type: object
                x-kubernetes-validations:
                - fieldPath: .producerByteRate
                  message: must be at least 1; leave it out for no limit
                  rule: '!has(self.producerByteRate) || quantity(string(self.producerByteRate)).asApproximateFloat()
                    >= 1.0'
                - fieldPath: .consumerByteRate
                  message: must be at least 1; leave it out for no limit
                  rule: '!has(self.consumerByteRate) || quantity(string(self.consumerByteRate)).asApproximateFloat()
                    >= 1.0'
            required:
            - cluster
            type: object
            x-kubernetes-validations:
            - fieldPath: .cluster
              message: cannot be changed
              rule: self.cluster == oldSelf.cluster
            - fieldPath: .passwordFrom
              message: a Certificate user has no password
              rule: '!has(self.passwordFrom) || !has(self.credential) || self.credential == ''Password'''
          status:
            description: What the operator last saw.
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this status is for.
              principal:
                type: string
                description: The user as ACLs and superUsers name it.
              listener:
                type: string
                description: The listener that the Secret is for.
              credential:
                enum:
                - Password
                - Certificate
                type: string
                description: What the Secret holds.
              certificateExpiry:
                format: date-time
                type: string
                description: When its certificate ends.
              rotatedFor:
                type: string
                description: The value of the annotation streamcluster.io/rotate that was last acted on.
              conditions:
                description: 'Ready: the brokers have the user as declared, and the Secret works.'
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
        - rule: size(self.metadata.name) <= 63
          message: a user's name has at most 63 characters
        - rule: self.metadata.name != 'streamcluster-operator'
          message: streamcluster-operator is the name of the operator's own user
        - rule: '!self.metadata.name.matches(''(-key|-register|-authority|-serving)$'')'
          message: a name that ends in -key, -register, -authority or -serving is kept for the Secrets
            of StreamClusters
        - rule: '!has(self.spec.passwordFrom) || self.spec.passwordFrom.name != self.metadata.name'
          message: names the Secret that the operator makes for this user; use another
          fieldPath: .spec.passwordFrom
{{- end }}
