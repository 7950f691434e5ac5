{{- if .Values.localVolumes }}
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {{ .Values.localStorageClass | quote }}
  labels: {{- include "streamcluster.labels" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Retain
{{- $seen := dict }}
{{- range .Values.localVolumes }}
{{- $place := printf "%s:%s" .node (clean .path) }}
{{- if hasKey $seen $place }}{{ fail (printf "localVolumes lists %s twice" $place) }}{{ end }}
{{- $_ := set $seen $place true }}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  # Named for its place, so that reordering the list changes nothing.
  name: {{ $.Values.localStorageClass }}-{{ regexReplaceAll "[^a-z0-9]+" (lower .node) "-" }}-{{ sha256sum $place | trunc 8 }}
  labels: {{- include "streamcluster.labels" $ | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  storageClassName: {{ $.Values.localStorageClass | quote }}
  capacity: {storage: {{ include "streamcluster.text" .size | quote }}}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Retain
  local: {path: {{ clean .path | quote }}}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: kubernetes.io/hostname, operator: In, values: [{{ quote .node }}]}
{{- end }}
{{- end }}
