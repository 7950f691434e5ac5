"""The next step for a cluster, as a pure function of what was observed.

Each planner returns a step if it has work or must wait, and the first that does wins. One step is
taken for each observation, and observations are never cached, so a pod that was told to stop is
seen as stopping before anything else is decided.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from streamcluster_operator.cluster.broker import Broker


class Observed(NamedTuple):
    brokers: tuple[Broker, ...]
    # Of the wanted pod template; None until the StatefulSet's controller has seen that.
    # The StatefulSet's currentRevision is no use here: under OnDelete it may never advance.
    revision: str | None


class Action(Enum):
    NONE = auto()
    WAIT = auto()
    # For a pod with no broker running in it.
    DELETE = auto()
    # Through the disruption budget, so that a restart and a drain never overlap.
    EVICT = auto()


class Step(NamedTuple):
    action: Action
    reason: str
    message: str
    broker: Broker | None = None


def decide(observed: Observed) -> Step:
    for planner in _PLANNERS:
        if step := planner(observed):
            return step
    return Step(Action.NONE, "UpToDate", "every broker's pod matches the spec")


def why_none_may_stop(brokers: tuple[Broker, ...]) -> str | None:
    """None when every replica is in sync, so that one broker can stop without harm."""
    reports = []
    for broker in brokers:
        if not broker.ready:
            return broker.trouble().message
        if broker.report is None:
            return f"{broker.name} {broker.silence}"
        reports.append((broker.name, broker.report))
    for name, report in reports:
        if count := report.partitions.catching_up:
            return f"{name} is catching up on {count} partition(s)"
    for name, report in reports:
        if unseen := [each.name for each in brokers if each.id not in report.live_brokers]:
            return f"{name} does not count {', '.join(unseen)} as live"
        if count := report.partitions.under_replicated:
            return f"{count} partition(s) are under-replicated"
    return None


def _await_template(observed: Observed) -> Step | None:
    if observed.revision is None:
        return Step(Action.WAIT, "Applying", "the StatefulSet has not yet taken up the spec")
    return None


def _stale(observed: Observed) -> list[Broker]:
    return [each for each in observed.brokers if each.is_stale(observed.revision or "")]


def _restart(action: Action, broker: Broker) -> Step:
    return Step(action, "Restarting", f"restarting {broker.name}", broker)


def _replace_idle_stale_pod(observed: Observed) -> Step | None:
    """Replacing these costs nothing, and may be the very fix that they wait for."""
    for broker in _stale(observed):
        if not broker.running and not broker.may_be_serving:
            return _restart(Action.DELETE, broker)
    if not any(broker.terminating for broker in observed.brokers):
        for broker in _stale(observed):
            if not broker.may_be_serving:
                return _restart(Action.EVICT, broker)
    return None


def _roll(observed: Observed) -> Step | None:
    stale = _stale(observed)
    if not stale:
        return None
    if obstacle := why_none_may_stop(observed.brokers):
        left = ", ".join(broker.name for broker in stale)
        return Step(Action.WAIT, "WaitingToRestart", f"waiting to restart {left}: {obstacle}")
    # The controller goes last, so that it moves only once.
    controllers = {each.report.controller for each in observed.brokers if each.report}
    return _restart(Action.EVICT, min(stale, key=lambda each: (each.id in controllers, -each.id)))


def _await_pods(observed: Observed) -> Step | None:
    for broker in observed.brokers:
        if broker.pod is None or broker.terminating:
            return Step(Action.WAIT, "WaitingForPod", broker.trouble().message)
    return None


_PLANNERS: tuple[Callable[[Observed], Step | None], ...] = (
    _await_template,
    _replace_idle_stale_pod,
    _roll,
    _await_pods,
)
