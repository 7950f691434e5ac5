"""Restarts: of pods that the spec has outdated, and of those that ask for one."""

from datetime import timedelta

from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.observed import Action, Observed, Step, first_of, wait
from streamcluster_operator.cluster.safety import why_needed, why_none_may_stop, why_not_up
from streamcluster_operator.resources.cluster import ClusterSpec

# Leadership is a matter of balance, not of safety, so it may not hold a roll up for ever.
LEADERSHIP_PATIENCE = timedelta(seconds=60)


def due(observed: Observed) -> list[Broker]:
    """A broker that is losing its claim is left to the replacement, which restarts it anyway."""
    return [
        broker
        for broker in observed.brokers
        if broker.is_due(observed.revision) and not (broker.claim and broker.claim.terminating)
    ]


def restart_idle(_spec: ClusterSpec, observed: Observed) -> Step | None:
    """Restarting these costs nothing, and may be the very fix that they wait for."""
    for broker in due(observed):
        if not broker.running and not broker.may_be_serving:
            return _restart(Action.DELETE_POD, broker)
    if any(broker.terminating for broker in observed.brokers):
        return None
    for broker in due(observed):
        if why_needed(broker):
            continue
        if not broker.may_be_serving:
            return _restart(Action.EVICT_POD, broker)
        # Its own lag has shut the budget, which keeps drains off the others meanwhile.
        others = (each for each in observed.brokers if each is not broker)
        if broker.catching_up and not why_not_up(others):
            return _restart(Action.DELETE_POD, broker)
    return None


def roll(_spec: ClusterSpec, observed: Observed) -> Step | None:
    if not (left := due(observed)):
        return None
    # The controller goes last, so that it moves only once.
    controller = observed.view.controller if observed.view else None
    broker = min(left, key=lambda each: (each.id == controller, -each.id))
    if obstacle := why_none_may_stop(observed, broker) or _awaited_leadership(observed):
        return wait("WaitingToRestart", f"waiting to restart {broker.name}: {obstacle}")
    return _restart(Action.EVICT_POD, broker)


def await_brokers(_spec: ClusterSpec, observed: Observed) -> Step | None:
    """A change has not ended until its last broker is back."""
    if obstacle := why_none_may_stop(observed) or _awaited_leadership(observed):
        return wait("WaitingForBroker", obstacle)
    return None


def stop_warning(broker: Broker) -> str:
    if not broker.view or not broker.view.stop_warnings.count:
        return ""
    predicate = f"cannot take acks=all writes while {broker.name} is down"
    return first_of(broker.view.stop_warnings, predicate)


def _awaited_leadership(observed: Observed) -> str | None:
    for broker in observed.brokers:
        since, count = broker.ready_since, broker.view.awaited_leaderships if broker.view else 0
        if count and since and observed.now - since < LEADERSHIP_PATIENCE:
            return f"{broker.name} has yet to lead {count} partition(s) again"
    return None


def _restart(action: Action, broker: Broker) -> Step:
    warning = stop_warning(broker) if broker.live else ""
    return Step(action, "Restarting", f"restarting {broker.name}", broker, warning=warning)
