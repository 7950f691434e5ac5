{{- define "streamcluster.name" -}}
{{ .Release.Name | trunc 48 | trimSuffix "-" }}-operator
{{- end }}

{{- define "streamcluster.labels" -}}
app.kubernetes.io/name: streamcluster
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "streamcluster.selector" -}}
app.kubernetes.io/name: streamcluster
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{/* Helm reads a number in a values file as a float, and would print 45097156608 as 4.5097156608e+10. */}}
{{- define "streamcluster.text" -}}
{{ kindIs "string" . | ternary . (int64 .) }}
{{- end }}

{{- define "streamcluster.image" -}}
{{- with .Values.image -}}
{{- if kindIs "float64" .tag }}{{ fail "image.tag: put it in quotes, since YAML reads 1.0 as 1" }}{{ end -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag }}{{ end }}
{{- end }}
{{- end }}

{{/* The part of a pod's spec that the operator and its test share. */}}
{{- define "streamcluster.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with index $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "streamcluster.container" -}}
image: {{ include "streamcluster.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
