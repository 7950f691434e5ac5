apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "streamcluster.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "streamcluster.labels" . | nindent 4 }}
spec:
  replicas: {{ include "streamcluster.text" .Values.replicas }}
  selector:
    matchLabels: {{- include "streamcluster.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "streamcluster.selector" . | fromYaml) (.Values.labels | default dict) | toJson }}
      {{- with .Values.annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "streamcluster.name" . }}
      {{- include "streamcluster.pod" . | nindent 6 }}
      containers:
        - name: operator
          {{- include "streamcluster.container" . | nindent 10 }}
          command: [streamcluster, operator]
          args:
            - {{ print "--image=" (include "streamcluster.image" .) | quote }}
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            - --lease-namespace={{ .Release.Namespace }}
            - --lease-name={{ include "streamcluster.name" . }}
            - --benchmark-start-seconds={{ include "streamcluster.text" .Values.benchmarkStartSeconds }}
            {{- range .Values.imagePullSecrets }}
            - --image-pull-secret={{ .name }}
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if .Values.localVolumes }}
            - --storage-class={{ .Values.localStorageClass }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8080}
            - {name: metrics, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "streamcluster.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "streamcluster.labels" . | nindent 4 }}
spec:
  selector: {{- include "streamcluster.selector" . | nindent 4 }}
  ports:
    - {name: health, port: 8080}
