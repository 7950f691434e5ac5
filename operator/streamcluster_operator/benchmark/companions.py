"""What a benchmark's pods need beside their Job: a place for the result, rights, and names."""

from streamcluster_operator.benchmark import names
from streamcluster_operator.benchmark.workload import Workload
from streamcluster_operator.children import account_with
from streamcluster_operator.kinds import CONFIG_MAP, SERVICE, Owner
from streamcluster_operator.resources.model import Manifest


def companions(owner: Owner, workload: Workload) -> list[Manifest]:
    """The binding goes last, so it is never made to someone else's account or Role."""
    rules = [_right("patch", "configmaps", names.result_map(owner))]
    if workload.fault_pod:
        rules.append(_right("delete", "pods", workload.fault_pod))
    return [
        owner.child(CONFIG_MAP, names.result_map(owner)),
        *([_workers_service(owner)] if workload.plan.workers > 1 else ()),
        *account_with(owner, names.account(owner), rules),
    ]


def _right(verb: str, resource: str, name: str) -> Manifest:
    return {"apiGroups": [""], "resources": [resource], "resourceNames": [name], "verbs": [verb]}


def _workers_service(owner: Owner) -> Manifest:
    spec = {
        "clusterIP": "None",
        "publishNotReadyAddresses": True,
        "selector": owner.selector(),
        "ports": [{"name": "leader", "port": names.LEADER_PORT, "protocol": "TCP"}],
    }
    return owner.child(SERVICE, names.workers_service(owner), spec=spec)
