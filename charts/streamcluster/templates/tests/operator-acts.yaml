# An operator pod says "acting" once it can read both CRDs, holds the Lease and is not stalled.
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "streamcluster.name" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "streamcluster.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "streamcluster.pod" . | nindent 2 }}
  containers:
    - name: test
      {{- include "streamcluster.container" . | nindent 6 }}
      command: [python, -c]
      args:
        - |
          import sys, time, urllib.request

          for _ in range(60):
              try:
                  answer = urllib.request.urlopen(sys.argv[1], timeout=2).read().decode()
              except OSError as error:
                  answer = str(error)
              if answer == "acting":
                  print("the operator is acting")
                  sys.exit()
              time.sleep(1)
          sys.exit(f"no operator is acting: {answer}")
        - http://{{ include "streamcluster.name" . }}:8080/healthz
