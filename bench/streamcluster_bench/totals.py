"""What a plan adds up to, as far as that is known before it runs."""

import math
from dataclasses import dataclass

from streamcluster_bench.plan import Plan


@dataclass(frozen=True)
class Load:
    records: int
    seconds: float
    all_records: bool
    """If false, `records` leaves out a part that depends on the cluster's speed."""
    all_seconds: bool


def steps(plan: Plan) -> int:
    """Without a search's trials."""
    return max(len(plan.rates), 1) * _repeats(plan)


def load(plan: Plan) -> Load:
    """A backlog is taken to drain in the time that it took to build."""
    parts = [(plan.warmup_records, plan.warmup, 1), (plan.records, plan.duration, plan.rounds)]
    if plan.backlog:
        parts.append((plan.backlog // plan.record_size, 0, 2))
    records, seconds = 0, 0.0
    for rate in plan.rates or [0]:
        for asked, length, times in parts:
            if (count := plan.capped(asked, rate)) is None:
                records += round(length * rate) * times
                seconds += length * times
            else:
                records += count * times
                seconds += count / rate * times if rate else 0
    fixed, flat_out = plan.pace == "fixed", plan.pace == "max"
    timed = any(count is None and length for count, length, _ in parts)
    counted = any(count for count, _, _ in parts)
    return Load(
        records=records * _repeats(plan),
        seconds=seconds * _repeats(plan),
        all_records=fixed or (flat_out and not timed),
        all_seconds=plan.reading == "live" and (fixed or (flat_out and not counted)),
    )


def value_bytes(plan: Plan) -> int:
    return load(plan).records * plan.record_size


def copies(plan: Plan) -> int:
    """How many times each record is stored."""
    return plan.replication_factor * _legs(plan)


def partitions(plan: Plan) -> int:
    """The most that exist at one time."""
    return plan.topics * plan.partitions * _legs(plan) * max(plan.shards, default=1)


def clients(plan: Plan) -> int:
    each = plan.producers + plan.subscriptions * plan.consumers
    return plan.topics * each * _legs(plan) * max(plan.shards, default=1)


def clients_per_worker(plan: Plan) -> int:
    """In the busiest worker. Workers share out the topics or, if those are too few, partitions."""
    if plan.echo or plan.shards:
        return math.ceil(clients(plan) / max(plan.shards, default=plan.workers))
    if plan.topics >= plan.workers:
        return math.ceil(plan.topics / plan.workers) * clients(plan) // plan.topics
    producers = math.ceil(plan.producers / plan.workers)
    consumers = math.ceil(plan.consumers / plan.workers)
    return plan.topics * (producers + plan.subscriptions * consumers)


def _repeats(plan: Plan) -> int:
    return len(plan.flushes) * max(len(plan.shards), 1)


def _legs(plan: Plan) -> int:
    return 2 if plan.echo else 1
