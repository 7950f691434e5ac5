"""The PodDisruptionBudget that drains and the operator's own restarts share."""

from streamcluster_operator.kinds import BUDGET, Owner
from streamcluster_operator.resources.model import Manifest


def disruption_budget(owner: Owner, may_disrupt: int) -> Manifest:
    spec = {
        "selector": {"matchLabels": owner.selector()},
        "maxUnavailable": may_disrupt,
        # A broker that is down already must not hold up a drain.
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }
    return owner.child(BUDGET, owner.name, spec=spec)
