# A Prometheus rule file. It expects the labels that the chart's PodMonitors give.
#
# In a roll some broker is nearly always away, so what concerns one broker is timed for each broker.
groups:
  - name: streamcluster.brokers
    rules:
      - alert: StreamClusterDown
        expr: |
          group by (namespace, stream_cluster) (
            up{stream_cluster!=""} or streamcluster_operator_cluster_condition
          )
          unless on (namespace, stream_cluster) streamcluster_ready == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No broker of {{ $labels.namespace }}/{{ $labels.stream_cluster }} is ready."
          description: >-
            Read the cause in the condition Ready: kubectl -n {{ $labels.namespace }} describe
            streamcluster {{ $labels.stream_cluster }}. If that holds, Prometheus cannot reach the
            brokers' metrics port.

      - alert: StreamClusterPartitionsOffline
        expr: max by (namespace, stream_cluster) (streamcluster_cluster_offline_partitions) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.namespace }}/{{ $labels.stream_cluster }} have no leader."
          description: >-
            They can be neither written nor read. Bring back the brokers that are down, with their
            disks. Give up data, as docs/recovery.md describes, only if a disk is gone for good.

      - alert: StreamClusterBelowMinISR
        expr: max by (namespace, stream_cluster) (streamcluster_cluster_under_min_isr_partitions) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.namespace }}/{{ $labels.stream_cluster }} refuse writes at acks=all."
          description: >-
            Too few replicas are in sync. Bring back the brokers that are down or behind, and
            restart no other: kubectl -n {{ $labels.namespace }} describe streamcluster
            {{ $labels.stream_cluster }}.

      - alert: StreamClusterBrokerOutOfSync
        expr: max by (namespace, stream_cluster, broker) (streamcluster_cluster_out_of_sync_replicas) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.stream_cluster }}-{{ $labels.broker }} is out of sync for {{ $value }} partitions."
          description: >-
            One more failure may stop writes. If the pod is not running, the condition Ready says
            why. If it runs and its replica lag falls, it is refilling; otherwise check its disk,
            network and log.

      - alert: StreamClusterDiskLow
        expr: |
          (streamcluster_disk_free_bytes - streamcluster_disk_reserve_bytes)
            / streamcluster_disk_size_bytes < 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} has {{ $value | humanizePercentage }} of its disk left."
          description: Lower retention, delete a topic, raise storage.size or add brokers.

      - alert: StreamClusterDiskFull
        # Writes stop a little above the reserve, once the next batch would not fit.
        expr: streamcluster_disk_free_bytes < 1.1 * streamcluster_disk_reserve_bytes
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} refuses writes, or is about to: its disk is full."
          description: >-
            Lower retention or delete a topic, and writes resume by themselves. Do not delete files
            from the data folder.

      - alert: StreamClusterRegisterUnusable
        expr: min by (namespace, stream_cluster) (streamcluster_register_usable) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Brokers of {{ $labels.namespace }}/{{ $labels.stream_cluster }} cannot change its metadata."
          description: >-
            Leaders serve on, but nothing can fail over. The brokers' logs say why. Check the API
            server and the Secret {{ $labels.stream_cluster }}-register; docs/recovery.md covers a
            lost one.

      - alert: StreamClusterShardOverloaded
        expr: histogram_quantile(0.9, rate(streamcluster_event_loop_delay_seconds_bucket[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.namespace }}/{{ $labels.pod }} runs {{ $value | humanizeDuration }} late."
          description: >-
            If it uses a whole CPU, raise cpus, add brokers or have clients send larger batches. If
            not, it is throttled or shares its CPU: see the condition CPUsPinned.

      - alert: StreamClusterConsumerFallingBehind
        # A busy group's lag is large and jumps about, so all recent values must top all earlier ones.
        expr: |
          min_over_time(
            max by (namespace, stream_cluster, group, topic) (streamcluster_consumer_lag_records)[10m:1m]
          ) > 10000
          > max_over_time(
            max by (namespace, stream_cluster, group, topic) (streamcluster_consumer_lag_records)[10m:1m] offset 11m
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} keeps falling behind on {{ $labels.topic }} in {{ $labels.namespace }}/{{ $labels.stream_cluster }}."
          description: >-
            Start or add consumers before retention deletes what they have not read. Delete the
            group if it is no longer used.

  - name: streamcluster.operator
    rules:
      - alert: StreamClusterChangeStuck
        expr: |
          group by (namespace, stream_cluster) (
            streamcluster_operator_cluster_condition{condition="UpToDate", status="False"}
          )
          unless on (namespace, stream_cluster)
            streamcluster_operator_cluster_condition{condition="Paused", status="True"}
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.stream_cluster }} has differed from its spec for two hours."
          description: >-
            The condition UpToDate says what it waits for: kubectl -n {{ $labels.namespace }}
            describe streamcluster {{ $labels.stream_cluster }}. Moving much data may simply take
            this long.

      - alert: StreamClusterCertificateExpiring
        # The operator renews its own with at least ten days left.
        expr: |
          min by (namespace, stream_cluster, certificate) (
            streamcluster_operator_certificate_expiry_timestamp_seconds
          ) - time() < 7 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.certificate }} certificate of {{ $labels.namespace }}/{{ $labels.stream_cluster }} ends within a week."
          description: >-
            Clients cannot connect after that. If it comes from your own Secret, renew that.
            Otherwise read the condition CertificatesValid, and see that the cluster is not paused.

      - alert: StreamClusterListenerTrouble
        expr: |
          group by (namespace, stream_cluster, condition) (
            streamcluster_operator_cluster_condition{condition=~"CertificatesValid|ListenersReady", status="False", reason!="NotListening"}
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.condition }} is False for {{ $labels.namespace }}/{{ $labels.stream_cluster }}."
          description: >-
            Some clients may be unable to connect. That condition says why: kubectl -n
            {{ $labels.namespace }} describe streamcluster {{ $labels.stream_cluster }}.

      - alert: StreamClusterOperatorDown
        expr: absent(streamcluster_operator_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No StreamCluster operator is acting.
          description: >-
            Brokers serve and fail over without it, but no change is applied and no lost node is
            replaced. Look at the operator's pod and its log.

      - alert: StreamClusterReconcilesFailing
        expr: sum by (namespace, kind) (rate(streamcluster_operator_reconciles_total{result="error"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The operator in {{ $labels.namespace }} keeps failing on a {{ $labels.kind }}."
          description: Its log names the resource and the error.
