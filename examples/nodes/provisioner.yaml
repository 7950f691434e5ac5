# UNTESTED. Values for the local-static-provisioner chart of kubernetes-sigs. It offers each node's
# disks in the StorageClass local-nvme as the node joins, and wipes one whose claim is deleted.
classes:
  - name: local-nvme
    # On GKE the disks are not mounted: use hostDir /dev/disk/by-id and
    # namePattern google-local-ssd-block*, and the kubelet formats them.
    hostDir: /mnt/k8s-disks
    namePattern: "*"
    volumeMode: Filesystem
    fsType: ext4
    storageClass: {reclaimPolicy: Delete}
nodeSelector:
  streamcluster.io/dedicated: "true"
tolerations:
  - {key: streamcluster.io/dedicated, operator: Exists}
