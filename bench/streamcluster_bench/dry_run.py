"""A plan in words, with its totals and what a cluster would refuse."""

import resource
from collections.abc import Iterator
from dataclasses import replace

from streamcluster_bench import durations, sizes, totals
from streamcluster_bench.effective import shown
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.fit import Capacity, excesses, fit
from streamcluster_bench.plan import Plan

_USUAL_BROKERS = 3
_Rows = Iterator[tuple[str, str]]


def describe(plan: Plan) -> str:
    capacity = _assumed_capacity(plan)
    assumed = f"on {capacity.brokers} brokers, " if plan.needs_cluster else ""
    sections = {
        f"Plan: {plan.name}": _table(_workload(plan)),
        "Totals": _table(_totals(plan)),
        f"Limits ({assumed}with any amount of free disk)": list(_limits(plan, capacity)),
        "Notes": plan.notes,
    }
    return "\n\n".join(
        "\n".join([title, *(f"  {line}" for line in lines)])
        for title, lines in sections.items()
        if lines
    )


def _table(rows: _Rows) -> list[str]:
    return [f"{label:<12}{text}" for label, text in rows]


def _workload(plan: Plan) -> _Rows:
    yield "Driver", f"{plan.driver}, {_count(plan.workers, 'worker')}"
    if not plan.needs_cluster:
        yield "Folder", plan.folder or "a temporary one in the current folder"
        if plan.shards:
            yield "Shards", f"{_in_turn(plan.shards)}; partitions and clients are for each"
    else:
        yield "Cluster", plan.bootstrap or "not given"
        if (given := plan.credentials).protocol != "PLAINTEXT":
            means = (given.mechanism, given.certificate and "a client certificate")
            yield "Security", ", ".join([given.protocol, *filter(None, means)])
    yield "Rate", _rate(plan)
    warmup = _length(plan.warmup_records, plan.warmup)
    measured = f"{_count(plan.rounds, 'round')} of {_length(plan.records, plan.duration)}"
    cap = f", each for at most {durations.text(plan.time_cap)}" if plan.time_cap else ""
    yield "Length", f"{warmup} to warm up, then {measured}{cap}"
    if plan.backlog:
        drained = f"drained to {plan.backlog_drain_ratio:.0%} before the rounds"
        yield "Backlog", f"{sizes.text(plan.backlog)}, built after the warm-up and {drained}"
    if plan.echo:
        yield "Echo", "a peer copies each record to a second topic, which the consumers read"
    if any(plan.flushes):
        yield "Flush", ("without, then " if len(plan.flushes) > 1 else "") + "with flush.messages=1"
    yield "Topics", _topics(plan)
    yield "Records", _records(plan)
    yield from _clients(plan)
    for each in plan.thresholds:
        bounds = {"at least": each.min, "at most": each.max}
        limits = [f"{word} {bound:,.15g}" for word, bound in bounds.items() if bound is not None]
        yield "Threshold", f"{each.metric} {' and '.join(limits)}"
    if plan.fault:
        yield "Fault", f"restart broker {plan.fault.broker} after {durations.text(plan.fault.at)}"


def _rate(plan: Plan) -> str:
    bursts = f", in bursts of {plan.burst:,}" if plan.burst > 1 else ""
    if plan.pace == "fixed":
        return f"{_in_turn(plan.rates)} records/s{bursts}"
    if plan.pace == "max":
        return "flat out"
    return (
        f"the highest with {plan.latency_percentile} under {durations.text(plan.latency_target)}, "
        f"in trials of {durations.text(plan.search_trial)} from {plan.search_from:,} records/s"
        f"{bursts}"
    )


def _topics(plan: Plan) -> str:
    if plan.topic:
        return f"{plan.topic}, which must exist; nothing is created or removed"
    shape = f"{plan.topics:,} of {_count(plan.partitions, 'partition')}"
    config = [f"{name}={value}" for name, value in sorted(plan.topic_config.items())]
    return ", ".join([shape, _count(plan.replication_factor, "replica"), *config])


def _records(plan: Plan) -> str:
    content = "from payloadFile" if plan.sample_value else f"{plan.random_share:.0%} random"
    content = "protobuf" if plan.payload == "protobuf" else content
    return f"{plan.record_size:,} B, {content}, {_count(plan.keys, 'key')}"


def _clients(plan: Plan) -> _Rows:
    producing = (
        f"acks {plan.acks}, idempotent {shown(plan.idempotent)}, "
        f"linger {durations.text(plan.linger)}, batch {sizes.text(plan.batch_size)}, "
        f"{plan.in_flight} in flight, compression {plan.compression}"
    )
    yield "Producers", f"{plan.producers:,} for each topic: {producing}"
    commits = f"every {durations.text(plan.commit_interval)}" if plan.commit_interval else "never"
    groups = _count(plan.subscriptions, "subscription")
    yield (
        "Consumers",
        f"{plan.consumers:,} for each topic in {groups}: read {plan.reading}, commit {commits}",
    )
    polls = f", {_count(plan.poll_records, 'record')} a poll" if plan.poll_records else ""
    yield (
        "Fetches",
        f"up to {sizes.text(plan.partition_fetch_size)} a partition, waiting "
        f"{durations.text(plan.fetch_wait)} for {sizes.text(plan.fetch_min_size)}{polls}",
    )


def _totals(plan: Plan) -> _Rows:
    load = totals.load(plan)
    yield "Steps", f"{totals.steps(plan):,}" + (", after trials" if plan.pace == "search" else "")
    about = "about " if plan.backlog else ""
    time = about + durations.text(load.seconds)
    yield "Time", _so_far(time, known=bool(load.seconds), whole=load.all_seconds)
    sent = totals.value_bytes(plan)
    stored = "" if plan.topic else f", {sizes.text(sent * totals.copies(plan))} as stored"
    cap = f"; maxBytes is {sizes.text(plan.max_bytes)}" if plan.max_bytes else ""
    records, volume = f"{about}{load.records:,}", f"{about}{sizes.text(sent)} of values{stored}"
    yield "Records", _so_far(records, known=bool(sent), whole=load.all_records)
    yield "Bytes", _so_far(volume, known=bool(sent), whole=load.all_records) + cap
    count = totals.partitions(plan)
    replicated = f"{count:,}, with {_count(count * plan.replication_factor, 'replica')}"
    yield "Partitions", "the topic's own" if plan.topic else replicated
    yield "Clients", f"{totals.clients(plan):,}, up to {totals.clients_per_worker(plan):,} a worker"


def _limits(plan: Plan, capacity: Capacity) -> Iterator[str]:
    too_large = excesses(plan, capacity)
    if not too_large:
        yield "It fits."
        return
    if not plan.scale_down:
        yield from (f"Would be refused: {excess}." for excess in too_large)
    lead = "Would be scaled down" if plan.scale_down else "With --scale-down"
    try:
        yield f"{lead}: {'; '.join(fit(replace(plan, scale_down=True), capacity).scaled_down)}."
    except BenchmarkError as error:
        yield f"Would be refused with --scale-down too: {error}."


def _assumed_capacity(plan: Plan) -> Capacity:
    brokers = max(_USUAL_BROKERS, plan.replication_factor) if plan.needs_cluster else 1
    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    unlimited = open_files == resource.RLIM_INFINITY
    return Capacity(brokers, brokers, None, 1 << 30 if unlimited else open_files)


def _so_far(figure: str, *, known: bool, whole: bool) -> str:
    if whole:
        return figure
    return f"at least {figure}" if known else "depends on the speed reached"


def _length(records: int | None, seconds: float) -> str:
    return durations.text(seconds) if records is None else _count(records, "record")


def _in_turn(numbers: list[int]) -> str:
    return ", then ".join(f"{each:,}" for each in numbers)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
