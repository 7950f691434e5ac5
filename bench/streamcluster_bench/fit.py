"""Refuses a workload that is too large for its cluster, or scales it down on request."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pydantic.alias_generators import to_camel

from streamcluster_bench import durations, sizes, totals
from streamcluster_bench.combinations import check_workers
from streamcluster_bench.effective import MIN_ISR
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.plan import Plan

REPLICAS_PER_BROKER = 4_000
MOST_PARTITIONS = 10_000
CLIENTS_PER_WORKER = 1_000
DISK_SHARE = 0.8
_OTHER_FILES = 64
_SHORTEST_ROUND = 1.0
_SCALE_DOWN = "set scaleDown (--scale-down)"


@dataclass(frozen=True)
class Capacity:
    brokers: int
    nodes: int
    """Kafka nodes, to each of which a client may connect. A StreamCluster broker has several."""
    free_bytes: int | None
    """Of all brokers together."""
    open_files: int
    """The most that one worker may have."""


@dataclass(frozen=True)
class _Limit:
    excess: Callable[[Plan, Capacity], str | None]
    """By how much a plan is too large, and what the user could change."""
    reduce: Callable[[Plan, Capacity], Plan]


def fit(plan: Plan, capacity: Capacity) -> Plan:
    """The plan to run, with `max_bytes` as the cap that holds on this cluster."""
    fitted = plan
    for limit in _LIMITS:
        if excess := limit.excess(fitted, capacity):
            if not plan.scale_down:
                raise BenchmarkError(f"{excess}, or {_SCALE_DOWN}")
            fitted = limit.reduce(fitted, capacity)
            if limit.excess(fitted, capacity):
                raise BenchmarkError(f"too large even to scale down: {excess}")
    if not plan.echo:
        check_workers(fitted.workers, fitted.topics, fitted.partitions)
    return replace(_recorded(plan, fitted), max_bytes=_byte_cap(fitted, capacity))


def excesses(plan: Plan, capacity: Capacity) -> list[str]:
    """Every way in which the plan is too large as it stands."""
    return [excess for limit in _LIMITS if (excess := limit.excess(plan, capacity))]


def _excess_replicas(plan: Plan, capacity: Capacity) -> str | None:
    if plan.topic or plan.replication_factor <= capacity.brokers:
        return None
    return (
        f"replicationFactor is {plan.replication_factor}, but the cluster has "
        f"{capacity.brokers} broker(s); lower it"
    )


def _reduce_replicas(plan: Plan, capacity: Capacity) -> Plan:
    config = dict(plan.topic_config)
    if int(config.get(MIN_ISR, 1)) > capacity.brokers:
        config[MIN_ISR] = str(capacity.brokers)
    return replace(plan, replication_factor=capacity.brokers, topic_config=config)


def _excess_partitions(plan: Plan, capacity: Capacity) -> str | None:
    most = plan.max_partitions or min(
        MOST_PARTITIONS, REPLICAS_PER_BROKER * capacity.brokers // plan.replication_factor
    )
    if plan.topic or totals.partitions(plan) <= most:
        return None
    return (
        f"the workload has {totals.partitions(plan):,} partitions, over the limit of {most:,}; "
        "lower topics or partitions, raise maxPartitions"
    )


def _reduce_partitions(plan: Plan, capacity: Capacity) -> Plan:
    for names in (["partitions"], ["topics"]):
        plan = _largest(plan, names, lambda each: _excess_partitions(each, capacity))
    return plan


def _excess_clients(plan: Plan, capacity: Capacity) -> str | None:
    clients = totals.clients_per_worker(plan)
    if clients > CLIENTS_PER_WORKER:
        return (
            f"a worker would run {clients:,} clients, over the limit of {CLIENTS_PER_WORKER:,}; "
            "add workers, lower topics, producers or consumers"
        )
    # One to each leader, and one more for metadata and the group.
    connections = clients * (min(capacity.nodes, plan.partitions) + 1)
    if connections + _OTHER_FILES > capacity.open_files:
        return (
            f"a worker would open up to {connections:,} connections, but may have only "
            f"{capacity.open_files:,} open files; raise ulimit -n, add workers"
        )
    return None


def _reduce_clients(plan: Plan, capacity: Capacity) -> Plan:
    for names in (["producers", "consumers"], ["topics"], ["subscriptions"]):
        plan = _largest(plan, names, lambda each: _excess_clients(each, capacity))
    return plan


def _largest(plan: Plan, names: list[str], excess: Callable[[Plan], str | None]) -> Plan:
    """With the named counts held to the highest ceiling that leaves no excess, or else to 1."""

    def held_to(ceiling: int) -> Plan:
        counts: dict[str, Any] = {name: min(getattr(plan, name), ceiling) for name in names}
        return replace(plan, **counts)

    ceilings = range(1, max(getattr(plan, name) for name in names) + 1)
    fitting = bisect.bisect_left(ceilings, True, key=lambda each: bool(excess(held_to(each))))
    return held_to(max(fitting, 1))


def _disk_cap(plan: Plan, capacity: Capacity) -> int | None:
    bounded = plan.topic_config.get("retention.bytes", "").strip().isdecimal()
    if capacity.free_bytes is None or bounded:
        return None
    return int(capacity.free_bytes * DISK_SHARE) // totals.copies(plan)


def _byte_cap(plan: Plan, capacity: Capacity) -> int | None:
    caps = (plan.max_bytes, _disk_cap(plan, capacity))
    return min((cap for cap in caps if cap is not None), default=None)


def _excess_bytes(plan: Plan, capacity: Capacity) -> str | None:
    planned, cap = totals.value_bytes(plan), _byte_cap(plan, capacity)
    if cap is None or max(planned, plan.record_size) <= cap:
        return None
    planned = max(planned, plan.record_size)
    if cap == plan.max_bytes:
        return (
            f"the workload sends {sizes.text(planned)}, over maxBytes of {sizes.text(cap)}; "
            "shorten it, raise maxBytes"
        )
    return (
        f"the workload stores {sizes.text(planned * totals.copies(plan))} with its replicas, over "
        f"{DISK_SHARE:.0%} of the {sizes.text(capacity.free_bytes or 0)} that is free; "
        "shorten it, bound topicConfig.retention.bytes"
    )


def _reduce_bytes(plan: Plan, capacity: Capacity) -> Plan:
    """Shortens every part of the run alike. The rate is what is being tested, so it stays."""
    # Each timed part may round up by a record.
    spare = totals.steps(plan) * (plan.rounds + 1) * plan.record_size if plan.duration else 0
    share = ((_byte_cap(plan, capacity) or 0) - spare) / max(totals.value_bytes(plan), 1)
    if not 0 < share < 1:
        return plan

    def shorter(seconds: float) -> float:
        return math.floor(seconds * share * 10) / 10 if plan.rates else seconds

    def fewer(count: int | None) -> int | None:
        return None if count is None else int(count * share)

    reduced = replace(
        plan,
        warmup=shorter(plan.warmup),
        duration=shorter(plan.duration),
        warmup_records=fewer(plan.warmup_records),
        records=fewer(plan.records),
        backlog=int(plan.backlog * share),
        fault=replace(plan.fault, at=shorter(plan.fault.at)) if plan.fault else None,
    )
    too_short = reduced.duration < min(plan.duration, _SHORTEST_ROUND) or reduced.records == 0
    no_backlog = plan.backlog and reduced.backlog < plan.record_size
    return plan if too_short or no_backlog else reduced


def _recorded(asked: Plan, fitted: Plan) -> Plan:
    """With the differences written into the settings and listed."""
    settings, changes = dict(asked.settings), list(asked.scaled_down)
    for name, show in _REDUCIBLE.items():
        before, after = getattr(asked, name), getattr(fitted, name)
        if before != after:
            settings[to_camel(name)] = durations.text(after) if show is durations.text else after
            changes.append(f"{to_camel(name)} from {show(before)} to {show(after)}")
    if asked.topic_config != fitted.topic_config:
        settings["topicConfig"] = fitted.topic_config
        before, after = asked.topic_config[MIN_ISR], fitted.topic_config[MIN_ISR]
        changes.append(f"{MIN_ISR} from {before} to {after}")
    if asked.fault and fitted.fault and asked.fault != fitted.fault:
        at = durations.text(fitted.fault.at)
        settings["fault"] = settings["fault"] | {"at": at}
        changes.append(f"fault.at from {durations.text(asked.fault.at)} to {at}")
    if asked.topic:
        settings |= {"partitions": asked.partitions, "replicationFactor": asked.replication_factor}
    return replace(fitted, settings=settings, scaled_down=changes)


_LIMITS = (
    _Limit(_excess_replicas, _reduce_replicas),
    _Limit(_excess_partitions, _reduce_partitions),
    _Limit(_excess_clients, _reduce_clients),
    _Limit(_excess_bytes, _reduce_bytes),
)
_COUNTS = ("replication_factor", "topics", "partitions", "producers", "consumers", "subscriptions")
_REDUCIBLE: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys((*_COUNTS, "warmup_records", "records"), "{:,}".format),
    "warmup": durations.text,
    "duration": durations.text,
    "backlog": sizes.text,
}
