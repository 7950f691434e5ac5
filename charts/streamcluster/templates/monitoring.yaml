{{- $name := include "streamcluster.name" . }}
{{- $ours := include "streamcluster.labels" . | fromYaml }}
{{- $labels := merge dict $ours .Values.monitoring.labels | toJson }}
{{- with .Values.monitoring.podMonitors }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-brokers
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ $labels }}
spec:
  namespaceSelector: {{ with $.Values.watchNamespaces }}{matchNames: {{ toJson . }}}{{ else }}{any: true}{{ end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: streamcluster
      app.kubernetes.io/component: broker
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .interval }}
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_streamcluster_io_cluster]
          targetLabel: stream_cluster
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ $labels }}
spec:
  selector:
    matchLabels: {{- include "streamcluster.selector" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .interval }}
      # A condition's namespace is its cluster's, not the operator's.
      honorLabels: true
{{- end }}
{{- end }}

{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
{{- $alerts := . }}
{{- $unknown := .disabled }}
{{- $groups := list }}
{{- range ($.Files.Get "files/alerts.yaml" | fromYaml).groups }}
  {{- $rules := list }}
  {{- range .rules }}
    {{- $unknown = without $unknown .alert }}
    {{- if not (has .alert $alerts.disabled) }}
      {{- $rules = append $rules (set . "labels" (merge dict $alerts.labels .labels)) }}
    {{- end }}
  {{- end }}
  {{- if $rules }}{{ $groups = append $groups (dict "name" .name "rules" $rules) }}{{ end }}
{{- end }}
{{- with $unknown }}{{ fail (printf "monitoring.alerts.disabled: there is no alert %s" (first .)) }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ $labels }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels: {{ merge dict $ours .labels | toJson }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
data:
  streamcluster.json: |
    {{- include "streamcluster.dashboard" $ | fromYaml | toPrettyJson | nindent 4 }}
{{- end }}
{{- end }}
