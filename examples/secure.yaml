# TLS, authentication and ACLs, inside Kubernetes and from outside it. A StreamUser gives an
# application its credentials.
apiVersion: streamcluster.io/v1alpha1
kind: StreamCluster
metadata:
  name: demo
spec:
  listeners:
    - name: apps
      type: Internal
      tls: true
      authentication: scram-sha-512
    # It leaves Kubernetes, so it has TLS and scram-sha-512 without being told.
    - name: outside
      type: NodePort
  authorization: acl
  superUsers: ["User:admin"]
  tls:
    # The operator keeps the authority. To use cert-manager's: secretName: demo-tls
    certificateDays: 90
  tolerations:
    - {key: streamcluster.io/dedicated, operator: Exists}
