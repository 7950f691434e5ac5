"""A larger `storage.size`: for the claims that exist, and for those that are yet to be made."""

from streamcluster_operator.cluster.claim import Claim, is_smaller
from streamcluster_operator.cluster.observed import Action, Observed, Step
from streamcluster_operator.resources.cluster import ClusterSpec


def is_template_outdated(spec: ClusterSpec, observed: Observed) -> bool:
    return bool(observed.claimed_size and is_smaller(observed.claimed_size, spec.storage.size))


def is_too_small(claim: Claim, size: str) -> bool:
    """By its volume, since a whole disk is often far larger than what was asked for."""
    return bool(claim.capacity and not claim.terminating and is_smaller(claim.capacity, size))


def renew_template(spec: ClusterSpec, observed: Observed) -> Step | None:
    """Kubernetes refuses any edit of a claim template."""
    if not is_template_outdated(spec, observed):
        return None
    message = f"recreating the StatefulSet around its pods, for new claims of {spec.storage.size}"
    return Step(Action.RENEW_STATEFUL_SET, "GrowingVolumes", message)


def grow(spec: ClusterSpec, observed: Observed) -> Step | None:
    size = spec.storage.size
    for broker in observed.brokers if observed.may_expand else ():
        claim = broker.claim
        if claim and is_too_small(claim, size) and is_smaller(claim.requested, size):
            message = f"growing the claim {claim.name} to {size}"
            return Step(Action.GROW_CLAIM, "GrowingVolumes", message, broker)
    return None
