{{- if .Values.retainGuard }}
{{- $name := printf "%s-retain" (include "streamcluster.name" .) }}
{{- $labels := include "streamcluster.labels" . | fromYaml | toJson }}
# A resource that is changed to Retain and deleted before the operator has seen the change would
# still take its data with it. The API server checks this by itself, and lets a namespace end.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [streamcluster.io]
        apiVersions: ["*"]
        resources: [streamclusters, streamtopics]
        operations: [DELETE]
  validations:
    - expression: >-
        oldObject.spec.deletionPolicy == 'Delete'
        || oldObject.?status.?deletionPolicy.orValue('Retain') == 'Retain'
        || has(namespaceObject.metadata.deletionTimestamp)
      message: >-
        the operator has not yet seen deletionPolicy: Retain, so the data would be deleted;
        wait until status.deletionPolicy says Retain
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
