# UNTESTED: never run on GKE. In a regional cluster this makes a node in each zone:
#   gcloud container node-pools create streamcluster --cluster my-cluster --num-nodes 1 \
#     --machine-type n2-standard-8 --local-nvme-ssd-block count=1 \
#     --node-labels streamcluster.io/dedicated=true \
#     --node-taints streamcluster.io/dedicated=true:NoSchedule \
#     --max-surge-upgrade 1 --max-unavailable-upgrade 0 --system-config-from-file gke.yaml
kubeletConfig:
  cpuManagerPolicy: static
