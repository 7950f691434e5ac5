# The dashboard's content; templates/_dashboard.tpl makes Grafana's JSON of it.
# HERE selects the chosen cluster. Queries are listed by their legend. A stat turns red at `alarm`.
rows:
  - title: Health
    type: stat
    panels:
      - title: Live brokers
        queries: {live: "min(streamcluster_cluster_live_brokers{HERE})"}
      - title: Partitions
        queries: {all: "max(streamcluster_cluster_partitions{HERE})"}
      - title: Offline
        alarm: 1
        queries: {offline: "max(streamcluster_cluster_offline_partitions{HERE})"}
      - title: Below minimum ISR
        alarm: 1
        queries: {below: "max(streamcluster_cluster_under_min_isr_partitions{HERE})"}
      - title: Under-replicated
        alarm: 1
        queries: {under: "sum(streamcluster_under_replicated_partitions{HERE})"}
      - title: Moving
        queries: {moving: "max(streamcluster_cluster_moving_partitions{HERE})"}
  - title: Traffic
    panels:
      - title: Bytes
        unit: Bps
        queries:
          in: sum(rate(streamcluster_bytes_in_total{HERE}[$__rate_interval]))
          out: sum(rate(streamcluster_bytes_out_total{HERE}[$__rate_interval]))
          replicated: sum(rate(streamcluster_replicated_bytes_total{HERE}[$__rate_interval]))
      - title: Records written per second
        queries:
          "{{pod}}": sum by (pod) (rate(streamcluster_records_in_total{HERE}[$__rate_interval]))
      - title: Requests
        unit: reqps
        queries:
          "{{api}}": sum by (api) (rate(streamcluster_requests_total{HERE}[$__rate_interval]))
      - title: Produce latency
        description: In the broker, with the wait for followers.
        unit: s
        queries:
          p50: histogram_quantile(0.5, sum by (le) (rate(streamcluster_request_duration_seconds_bucket{HERE, api="Produce"}[$__rate_interval])))
          p99: histogram_quantile(0.99, sum by (le) (rate(streamcluster_request_duration_seconds_bucket{HERE, api="Produce"}[$__rate_interval])))
      - title: Fetch latency
        description: In the broker, without the wait for new records.
        unit: s
        queries:
          p50: histogram_quantile(0.5, sum by (le) (rate(streamcluster_request_duration_seconds_bucket{HERE, api="Fetch"}[$__rate_interval])))
          p99: histogram_quantile(0.99, sum by (le) (rate(streamcluster_request_duration_seconds_bucket{HERE, api="Fetch"}[$__rate_interval])))
      - title: Errors per second
        description: NOT_LEADER_OR_FOLLOWER is usual while leaders move.
        queries:
          "{{error}}": sum by (error) (rate(streamcluster_errors_total{HERE}[$__rate_interval]))
  - title: Lag
    panels:
      - title: Consumer lag in records, top 20
        queries:
          "{{group}} on {{topic}}": topk(20, max by (group, topic) (streamcluster_consumer_lag_records{HERE}))
      - title: Replica lag in records
        queries:
          "broker {{follower}}": sum by (follower) (streamcluster_replica_lag_records{HERE})
      - title: Replicas out of sync
        queries:
          "broker {{broker}}": max by (broker) (streamcluster_cluster_out_of_sync_replicas{HERE})
  - title: Brokers
    panels:
      - title: CPU of each shard
        description: A shard is full at 100%.
        unit: percentunit
        queries:
          "{{pod}}/{{shard}}": rate(streamcluster_cpu_seconds_total{HERE}[$__rate_interval])
      - title: Event-loop delay, p99
        unit: s
        queries:
          "{{pod}}/{{shard}}": histogram_quantile(0.99, rate(streamcluster_event_loop_delay_seconds_bucket{HERE}[$__rate_interval]))
      - title: Memory, without the page cache
        unit: bytes
        queries:
          "{{pod}}": sum by (pod) (streamcluster_resident_memory_bytes{HERE})
      - title: Disk left for writes
        unit: bytes
        queries:
          "{{pod}}": streamcluster_disk_free_bytes{HERE} - streamcluster_disk_reserve_bytes{HERE}
      - title: Partitions led
        queries:
          "{{pod}}": sum by (pod) (streamcluster_leaders{HERE})
      - title: Connections
        queries:
          "{{pod}}": sum by (pod) (streamcluster_connections{HERE})
  - title: Control
    panels:
      - title: Controller
        queries:
          "{{pod}}": max by (pod) (streamcluster_controller{HERE})
      - title: Register writes and failures
        unit: ops
        queries:
          "{{result}}": sum by (result) (rate(streamcluster_register_swaps_total{HERE}[$__rate_interval]))
          failed: sum(rate(streamcluster_register_failures_total{HERE}[$__rate_interval]))
      - title: Conditions that are not True
        queries:
          "{{condition}}: {{reason}}": max by (condition, reason) (streamcluster_operator_cluster_condition{HERE, status!="True", condition!="Paused"})
  - title: Operator, for all clusters
    panels:
      - title: Reconciles
        unit: ops
        queries:
          "{{kind}} {{result}}": sum by (kind, result) (rate(streamcluster_operator_reconciles_total[$__rate_interval]))
      - title: Reconcile duration, p99
        unit: s
        queries:
          "{{kind}}": histogram_quantile(0.99, sum by (kind, le) (rate(streamcluster_operator_reconcile_duration_seconds_bucket[$__rate_interval])))
      - title: Resources waiting
        queries:
          waiting: sum(streamcluster_operator_queue_depth and on (namespace, pod) streamcluster_operator_leader == 1)
