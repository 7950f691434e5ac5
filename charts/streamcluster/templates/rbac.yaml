{{- $name := include "streamcluster.name" . }}
{{- $labels := include "streamcluster.labels" . | fromYaml | toJson }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ $labels }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
rules:
  - apiGroups: [streamcluster.io]
    resources: [streamclusters, streambenchmarks, streamtopics, streamusers]
    verbs: [get, list, watch]
  - apiGroups: [streamcluster.io]
    resources: [streamclusters/status, streambenchmarks/status, streamtopics/status, streamusers/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [configmaps, serviceaccounts]
    verbs: &maintain [get, list, watch, create, patch]
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *maintain}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: &maintain-and-remove [get, list, watch, create, patch, delete]
  - {apiGroups: [""], resources: [services], verbs: *maintain-and-remove}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: *maintain-and-remove}
  - {apiGroups: [apps], resources: [statefulsets], verbs: *maintain-and-remove}
  - {apiGroups: [batch], resources: [jobs], verbs: *maintain-and-remove}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [list, create]}
  # It never lists them, and can grant the brokers only what it holds itself.
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, patch]}
{{- range .Values.watchNamespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if . }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $name }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{ $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{ $subjects }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-cluster-wide
  labels: {{ $labels }}
rules:
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
  # For zones, and for the proof that a volume's node is gone.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get]}
  # A StreamTopic that goes with its namespace or its CRD deletes no topic.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [streamtopics.streamcluster.io]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-cluster-wide
  labels: {{ $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-cluster-wide}
subjects: {{ $subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-lease
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ $labels }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-lease
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-lease}
subjects: {{ $subjects }}
