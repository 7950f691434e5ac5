"""The names of a benchmark's parts. Its Job has its own name."""

from streamcluster_operator.kinds import Owner
from streamcluster_operator.resources import GROUP

CONTAINER = "benchmark"
VOLUME = "data"
LEADER_PORT = 9400

# On a Job and its pods: the addresses that they load.
TARGETS_ANNOTATION = f"{GROUP}/targets"


def result_map(owner: Owner) -> str:
    return f"{owner.name}-result"


def account(owner: Owner) -> str:
    """Of the ServiceAccount, the Role and the RoleBinding."""
    return f"{owner.name}-runner"


def workers_service(owner: Owner) -> str:
    return f"{owner.name}-workers"


def leader_address(owner: Owner) -> str:
    return f"{owner.name}-0.{workers_service(owner)}.{owner.namespace}.svc:{LEADER_PORT}"
