"""Whether a broker may stop. Each function gives the obstacle, or None."""

from collections.abc import Iterable

from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.observed import Observed, first_of


def why_not_up(brokers: Iterable[Broker]) -> str | None:
    """The pod, the broker's own word and the cluster's view must agree, since each can be late."""
    for broker in brokers:
        if not broker.ready:
            return broker.trouble().message
        if broker.report is None:
            return f"{broker.name} {broker.silence}"
        if not broker.live:
            return f"the cluster does not count {broker.name} as live"
    return None


def why_not_in_sync(brokers: Iterable[Broker]) -> str | None:
    brokers = tuple(brokers)
    lagging = (
        f"{each.name} is catching up on {each.catching_up} partition(s)"
        for each in brokers
        if each.catching_up
    )
    return why_not_up(brokers) or next(lagging, None)


def why_needed(broker: Broker) -> str | None:
    if broker.view and broker.view.stop_blockers.count:
        predicate = f"would fall below the minimum ISR without {broker.name}"
        return first_of(broker.view.stop_blockers, predicate)
    return None


def why_none_may_stop(observed: Observed, *first: Broker) -> str | None:
    """None when any one broker can stop without harm. Names a partition, of `first` if it can."""
    brokers = observed.brokers
    if observed.view is None:
        troubles = (broker.trouble().message for broker in brokers if not broker.ready)
        return next(troubles, observed.no_view)
    needed = next(filter(None, map(why_needed, (*first, *brokers))), None)
    return "; ".join(filter(None, (why_not_in_sync(brokers), needed))) or None
