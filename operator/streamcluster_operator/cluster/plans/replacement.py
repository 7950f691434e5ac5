"""Gives a broker a new, empty volume: when its node is proven gone, or on request.

The claim is deleted first. Kubernetes keeps it for as long as a scheduled pod uses it, so the pod
goes second, and the StatefulSet makes both anew. Each stage shows in the objects themselves.
"""

from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.observed import Action, Observed, Step, first_of, wait
from streamcluster_operator.cluster.plans.growth import is_template_outdated
from streamcluster_operator.cluster.plans.roll import stop_warning
from streamcluster_operator.cluster.safety import why_none_may_stop, why_not_in_sync
from streamcluster_operator.resources.cluster import ClusterSpec

_REPLACING = "ReplacingVolume"


def renew_claimless_pod(_spec: ClusterSpec, observed: Observed) -> Step | None:
    """A pod that was made while its old claim was still going would wait for ever."""
    for broker in observed.brokers:
        if broker.pod and not broker.claim and not broker.node and not broker.terminating:
            message = f"recreating {broker.name}, so that it gets a new claim"
            return Step(Action.DELETE_POD, _REPLACING, message, broker)
    return None


def replace(spec: ClusterSpec, observed: Observed) -> Step | None:
    if is_template_outdated(spec, observed):
        return None
    # A broker that is leaving needs no new volume: its partitions are copied from the others.
    staying = observed.brokers[: spec.brokers]
    begun = [each for each in observed.brokers if each.claim and each.claim.terminating]
    lost = [each for each in staying if each.lost and spec.storage.replace_lost]
    asked = [each for each in staying if each.claim and each.claim.to_replace]
    steps = [_next_step(spec, observed, each) for each in (*begun, *lost, *asked)]
    if steps:
        return next((step for step in steps if step.acts), steps[0])
    for broker in staying:
        if broker.lost:
            message = f"{broker.name} is lost, and storage.replaceLost is false: {broker.lost}"
            return wait("NodeLost", message)
    return None


def _next_step(spec: ClusterSpec, observed: Observed, broker: Broker) -> Step:
    claim = broker.claim
    assert claim
    overdue = broker.lost or broker.is_overdue(observed.now)
    if claim.terminating and (not broker.node or (broker.terminating and not overdue)):
        return wait(_REPLACING, f"waiting for the claim {claim.name} to go")
    if obstacle := _why_volume_stays(spec, observed, broker):
        return wait("WaitingToReplace", f"waiting to replace {broker.name}'s volume: {obstacle}")
    if not claim.terminating:
        cause = broker.lost or f"its annotation asks for another volume than {claim.volume}"
        message = f"deleting the claim {claim.name}: {cause}"
        return Step(Action.DELETE_CLAIM, _REPLACING, message, broker)
    message = f"stopping {broker.name}, which holds on to its old claim"
    if broker.live:
        return Step(Action.EVICT_POD, _REPLACING, message, broker, warning=stop_warning(broker))
    # Should the old process live on somewhere, its successor's registration shuts it out.
    if overdue:
        message = f"removing {broker.name}, whose end no kubelet will confirm"
        return Step(Action.FORCE_DELETE_POD, _REPLACING, message, broker)
    return Step(Action.DELETE_POD, _REPLACING, message, broker)


def _why_volume_stays(spec: ClusterSpec, observed: Observed, broker: Broker) -> str | None:
    if observed.view is None:
        return f"nothing shows that others hold its data, since {observed.no_view}"
    if broker.view and broker.view.sole_copies.count:
        return first_of(broker.view.sole_copies, "may be whole only there")
    others = [each for each in observed.brokers if each is not broker]
    for other in others:
        # The view learns of a death seconds late, and until then counts on that broker's copies.
        if other.live and other.report is None:
            return f"{other.name} is counted as live, but does not answer"
        claim, own = other.claim, broker.claim
        if claim and claim.terminating and own and not own.terminating:
            return f"{other.name} goes first"
    if broker.live:
        return why_none_may_stop(observed, broker)
    # This is what makes a replacement wait until the one before it has refilled.
    holders = (each for each in others if each.view and each.id < spec.brokers)
    return why_not_in_sync(each for each in holders if each.live or not _awaits_turn(each))


def _awaits_turn(broker: Broker) -> bool:
    claim = broker.claim
    return bool(claim and not claim.terminating and (broker.lost or claim.to_replace))
