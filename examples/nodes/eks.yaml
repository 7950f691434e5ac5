# UNTESTED: never run on EKS. Set the cluster's name and region, then:
#   eksctl create nodegroup --config-file eks.yaml
# nodeadm formats each instance-store disk and mounts it under /mnt/k8s-disks.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: my-cluster, region: us-west-2}
managedNodeGroups:
  - name: streamcluster
    amiFamily: AmazonLinux2023
    instanceType: i4i.2xlarge
    desiredCapacity: 3
    # One to spare, so that a broker has somewhere to go during an upgrade.
    maxSize: 4
    updateConfig: {maxUnavailable: 1}
    labels: {streamcluster.io/dedicated: "true"}
    taints:
      - {key: streamcluster.io/dedicated, value: "true", effect: NoSchedule}
    overrideBootstrapCommand: |
      apiVersion: node.eks.aws/v1alpha1
      kind: NodeConfig
      spec:
        instance:
          localStorage: {strategy: Mount}
        kubelet:
          config: {cpuManagerPolicy: static}
