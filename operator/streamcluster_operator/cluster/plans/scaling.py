"""Scaling. The StatefulSet grows at once, and shrinks only past a broker that holds nothing."""

from collections.abc import Iterable

from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.observed import Action, Observed, Step, first_of, wait
from streamcluster_operator.cluster.safety import why_not_up
from streamcluster_operator.resources.cluster import ClusterSpec


def brokers_to_run(wanted: int, replicas: int | None, known: Iterable[Broker]) -> int:
    """`replicas` is the StatefulSet's. Without one, only the claims show who may hold data."""

    def may_hold_data(broker: Broker) -> bool:
        if broker.view and broker.view.replicas:
            return True
        claim = broker.claim
        return replicas is None and bool(claim and not claim.emptied and not claim.terminating)

    return max(wanted, replicas or 0, *(each.id + 1 for each in known if may_hold_data(each)))


def scale_in(spec: ClusterSpec, observed: Observed) -> Step | None:
    if len(observed.brokers) <= spec.brokers:
        return None
    last = observed.brokers[-1]
    if obstacle := _why_it_stays(spec, observed, last):
        stranded = observed.view and observed.view.stranded.count
        reason = "CannotEmptyBroker" if stranded else "EmptyingBroker"
        return wait(reason, f"waiting to remove {last.name}: {obstacle}")
    return Step(Action.SHRINK, "RemovingBroker", f"stopping {last.name}, which is empty", last)


def _why_it_stays(spec: ClusterSpec, observed: Observed, last: Broker) -> str | None:
    view = observed.view
    if view is None:
        # More brokers than nodes never form a cluster, and asking for fewer must mend that.
        never_ran = not observed.founded and not (last.claim and last.claim.volume)
        return None if never_ran else observed.no_view
    if view.intent.brokers != spec.brokers:
        return "the brokers have not yet been told"
    if last.view and last.view.replicas:
        holds = f"it holds {last.view.replicas} replica(s)"
        if view.stranded.count:
            return f"{holds}; {first_of(view.stranded, 'cannot move')}"
        return f"{holds}; {first_of(view.moves, 'is moving')}" if view.moves.count else holds
    # Until it is forgotten, a stopped broker counts against the majority.
    if leaving := [each.name for each in observed.departed if each.view]:
        return f"{leaving[0]} goes first"
    return why_not_up(observed.brokers[: spec.brokers])


def clear_away(_spec: ClusterSpec, observed: Observed) -> Step | None:
    """What is left of a broker once the StatefulSet no longer runs it."""
    steps = [step for each in observed.departed if (step := _clear_away(observed, each))]
    return next((step for step in steps if step.acts), steps[0] if steps else None)


def _clear_away(observed: Observed, broker: Broker) -> Step | None:
    def step(action: Action, message: str) -> Step:
        return Step(action, "RemovingBroker", message, broker)

    if broker.pod or broker.live:
        return wait("RemovingBroker", f"waiting for {broker.name} to stop")
    if broker.view:
        return step(Action.FORGET, f"removing {broker.name} from the metadata")
    if broker.service:
        return step(Action.DELETE_SERVICE, f"deleting the Service {broker.name}")
    claim = broker.claim
    if claim is None or claim.terminating or claim.emptied:
        return None
    if claim.volume and observed.view is None:
        return None
    if claim.recycled or not claim.volume:
        return step(Action.DELETE_CLAIM, f"deleting the empty claim {claim.name}")
    # Deleting it would leave the volume Released, and of no use to the next scale-out.
    return step(Action.MARK_CLAIM_EMPTIED, f"keeping the empty claim {claim.name} for later")


def await_balance(_spec: ClusterSpec, observed: Observed) -> Step | None:
    view = observed.view
    if view is None or view.balanced:
        return None
    moving = first_of(view.moves, "is moving") if view.moves.count else "moves are about to start"
    return wait("Rebalancing", moving)
