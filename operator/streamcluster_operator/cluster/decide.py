"""The next step for a cluster, as a pure function of its spec and of what was observed.

The first planner that can act wins, so one that waits, however long, holds up no other. If none
can, the first that waits gives the reason. One step is taken for each observation, and observations
are never cached, so a pod that was told to stop is seen as stopping before the next decision.
"""

from collections.abc import Callable

from streamcluster_operator.cluster.observed import Action, Observed, Step, wait
from streamcluster_operator.cluster.plans import growth, intent, replacement, roll, scaling
from streamcluster_operator.cluster.safety import why_none_may_stop
from streamcluster_operator.resources.cluster import ClusterSpec

_PLANNERS: tuple[Callable[[ClusterSpec, Observed], Step | None], ...] = (
    growth.renew_template,
    intent.set_addresses,
    intent.set_layout,
    intent.set_settings,
    replacement.renew_claimless_pod,
    replacement.replace,
    roll.restart_idle,
    scaling.clear_away,
    scaling.scale_in,
    roll.roll,
    growth.grow,
    intent.raise_format,
    roll.await_brokers,
    intent.await_addresses,
    scaling.await_balance,
)


def decide(spec: ClusterSpec, observed: Observed) -> Step:
    if observed.revision is None:
        return wait("Applying", "the StatefulSet has not yet taken up the spec")
    waits = []
    for planner in _PLANNERS:
        step = planner(spec, observed)
        if step and step.message in observed.refusals:
            step = _refused(step, observed.refusals[step.message])
        if step and step.acts:
            return step
        if step:
            waits.append(step)
    return waits[0] if waits else Step(Action.NONE, "UpToDate", "the cluster matches its spec")


def _refused(step: Step, cause: str) -> Step:
    if step.action is Action.EVICT_POD and step.broker:
        return wait("WaitingToRestart", f"waiting to restart {step.broker.name}: {cause}")
    return wait("StepRefused", f"{step.message} failed: {cause}")


def may_disrupt(observed: Observed, step: Step | None) -> int:
    """How many brokers the disruption budget lets go, from before the step is taken."""
    if why_none_may_stop(observed):
        return 0
    # The budget counts from the StatefulSet's replicas, so a pod beyond them would add one to it.
    beyond = any(broker.pod for broker in observed.departed)
    return 0 if beyond or (step and step.action is Action.SHRINK) else 1
