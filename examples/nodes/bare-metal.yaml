# UNTESTED on real machines. Merge this into the kubelet's configuration on each broker's node, then:
#   mkfs.ext4 /dev/nvme1n1    # erases that disk
#   mkdir -p /mnt/k8s-disks/1 && mount -o noatime /dev/nvme1n1 /mnt/k8s-disks/1    # and in /etc/fstab
#   kubectl label node NODE streamcluster.io/dedicated=true topology.kubernetes.io/zone=RACK
#   kubectl taint node NODE streamcluster.io/dedicated=true:NoSchedule
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cpuManagerPolicy: static
reservedSystemCPUs: "0"
