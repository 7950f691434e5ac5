# Each night: run the benchmark below, compare it with the baseline, and keep the last 14 runs.
# The CronJob's Job fails on a regression, and its log has the comparison.
apiVersion: v1
kind: ConfigMap
metadata:
  name: nightly-benchmark
data:
  benchmark.yaml: |
    apiVersion: streamcluster.io/v1alpha1
    kind: StreamBenchmark
    metadata:
      name: nightly
    spec:
      cluster: demo
      preset: quick
      duration: 2m
      rounds: 3
      tolerations:
        - {key: streamcluster.io/dedicated, operator: Exists}
---
# The first sustained run fills this, and applying the file again leaves it so. To start afresh:
#   kubectl patch configmap nightly-baseline -p '{"data": null, "binaryData": null}'
apiVersion: v1
kind: ConfigMap
metadata:
  name: nightly-baseline
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nightly
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nightly
rules:
  - {apiGroups: [streamcluster.io], resources: [streambenchmarks], verbs: [create, get, list, delete]}
  # Each run's result has a new name, so this rule can name none.
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [nightly-baseline], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nightly
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nightly}
subjects:
  - {kind: ServiceAccount, name: nightly}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: "17 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600 # a missed night is not made up for by day
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 7
  jobTemplate:
    spec:
      backoffLimit: 0 # a second try would hide a regression
      activeDeadlineSeconds: 18000
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: nightly
          tolerations:
            - {key: streamcluster.io/dedicated, operator: Exists}
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: nightly
              image: streamcluster:dev # the chart's image
              args:
                - bench
                - nightly
                - --file=/etc/nightly/benchmark.yaml
                - --baseline=nightly-baseline
                - --keep=14
                - --timeout=4h
              resources:
                requests: {cpu: 50m, memory: 192Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: benchmark, mountPath: /etc/nightly, readOnly: true}
          volumes:
            - name: benchmark
              configMap: {name: nightly-benchmark}
