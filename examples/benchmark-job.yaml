# The benchmark of benchmark.yaml as a plain Job. The result is in its log.
apiVersion: batch/v1
kind: Job
metadata:
  name: quick-job
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      tolerations:
        - {key: streamcluster.io/dedicated, operator: Exists}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: benchmark
          image: streamcluster:dev # the chart's image
          args:
            - bench
            - run
            - quick
            - --bootstrap=demo-bootstrap:9092
            - --wait=10m
            - --summary=/dev/termination-log
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
