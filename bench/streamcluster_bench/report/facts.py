"""A result in sentences, for the terminal and the page alike."""

from streamcluster_bench.peers.catalog import PEERS
from streamcluster_bench.report.words import counted, figure, flattened, whole
from streamcluster_bench.result import Result, Spread, Step, Throughput

Fact = tuple[str, str]


def workload(result: Result) -> str:
    """Results outlive versions, so any setting may be missing."""
    settings = result.settings
    load = _load(result)
    if size := settings.get("recordSize"):
        load += f", {size:,} B each" if isinstance(size, int) else f", {size} each"
    parts = []
    if not on_disk(result):
        topics, partitions = settings.get("topics") or 1, settings.get("partitions")
        if isinstance(topics, int) and isinstance(partitions, int) and not settings.get("topic"):
            parts.append(counted(topics * partitions, "partition"))
        if not settings.get("topic") and "replicationFactor" in settings:
            parts.append(f"RF {settings['replicationFactor']}")
        if settings.get("topic"):
            parts.append(f"topic {settings['topic']}")
        if "acks" in settings:
            parts.append(f"acks={settings['acks']}")
    if result.security and (result.security.tls or result.security.sasl):
        parts.append(str(result.security))
    if "driver" in settings:
        parts.append(f"{settings['driver']} driver")
    if isinstance(workers := settings.get("workers"), int) and workers > 1:
        parts.append(f"{workers} workers")
    return "; ".join(filter(None, [load, ", ".join(parts)]))


def on_disk(result: Result) -> bool:
    """Whether the storage engine or a peer ran alone, without brokers."""
    return result.settings.get("driver") in ("disk", *PEERS)


def _load(result: Result) -> str:
    if result.search:
        return "a search for the highest rate"
    if len(steps := result.steps or []) > 1:
        rates = sorted({rate for step in steps if (rate := step.target_records_per_second)})
        span = f" from {rates[0]:,} to {rates[-1]:,} records/s" if len(rates) > 1 else ""
        return f"{len(steps)} steps{span}"
    rate = result.target_records_per_second
    pace = "records flat out" if rate is None else f"{rate:,} records/s"
    return f"{pace} for {round(result.measured_seconds, 1):,g} s"


def step_name(step: Step) -> str:
    rate = step.target_records_per_second
    parts = [
        counted(step.shards, "shard") if step.shards else "",
        f"{rate:,}/s" if rate else "" if step.shards else "flat out",
        "flushed" if step.flush else "",
    ]
    return ", ".join(filter(None, parts))


def shown_step(result: Result) -> Step | None:
    """Of several steps, the one whose figures the summary repeats."""
    steps = result.steps or []
    same = [step for step in steps if step.produce == result.produce]
    return same[-1] if same and len(steps) > 1 else None


def findings(result: Result) -> list[Fact]:
    """What this kind of run set out to find."""
    facts = []
    if search := result.search:
        rate = search.records_per_second
        found = "No rate held" if rate is None else f"{rate:,} records/s is the highest that held"
        target = f"end-to-end {search.percentile} within {search.latency_target_ms:g} ms"
        facts.append(("Search", f"{found} {target}"))
    if backlog := result.backlog:
        built = f"{backlog.records:,} records built up in {figure(backlog.build_seconds)} s"
        drained = "never drained; read"
        if backlog.drain_seconds is not None:
            drained = f"drained in {figure(backlog.drain_seconds)} s"
        pace = f"at {backlog.drain_records_per_second:,.0f} records/s"
        facts.append(("Backlog", f"{built}, {drained} {pace}"))
    if fault := result.fault:
        text = (
            f"Broker {fault.broker} restarted at {figure(fault.at_seconds)} s: a gap of "
            f"{figure(fault.produce_gap_ms)} ms for producers and {figure(fault.consume_gap_ms)} "
            f"ms for consumers, {counted(fault.records_lost, 'record')} lost"
        )
        facts.append(("Fault", text))
    return facts


def cautions(result: Result) -> list[Fact]:
    """What changes the meaning of the figures."""
    facts = []
    if result.queueing:
        facts.append(("Queueing", "The load was flat out or not held, so latency is queueing time"))
    if result.limited_by:
        text = f"The {result.limited_by} was saturated, so the figures understate the cluster"
        facts.append(("Limit", text))
    if result.scaled_down:
        facts.append(("Scaled down", "; ".join(result.scaled_down)))
    if not result.end_to_end.one_clock:
        facts.append(("Clocks", "End-to-end latency was taken on more than one clock"))
    return facts


def notes(result: Result) -> list[str]:
    """Without those that `cautions` says more prominently."""
    said = {"measure queueing.": result.queueing, "the cluster may do better.": result.limited_by}
    endings = tuple(ending for ending, cautioned in said.items() if cautioned)
    return [note for note in result.notes if not note.endswith(endings)]


def usage(result: Result) -> list[Fact]:
    text = "CPU and memory cannot be seen"
    if brokers := result.brokers:
        text = f"{brokers.cpu_cores:.2f} cores in all"
        if brokers.records_per_cpu_second is not None:
            text += f", {brokers.records_per_cpu_second:,.0f} records per CPU-second"
        text += f", peak {brokers.peak_memory_bytes / 2**20:,.0f} MiB in the largest"
        if brokers.restarts:
            text += f", {counted(brokers.restarts, 'restart')}"
    facts = [] if on_disk(result) else [("Brokers", text)]
    facts.append(("Generator", f"{result.generator.cpu_cores:.2f} cores"))
    for label, side in ("Producing", result.produce), ("Consuming", result.consume):
        if text := _per_cpu_second(side):
            facts.append((label, text))
    if result.produce.records_per_batch is not None:
        facts.append(("Batches", f"{figure(result.produce.records_per_batch)} records on average"))
    if network := result.network:
        text = f"{network.interface} carried {figure(network.sent_gbps)} Gbps out"
        text += f" and {figure(network.received_gbps)} in"
        facts.append(("Network", text + (f", of {link:g}" if (link := network.link_gbps) else "")))
    return facts


def _per_cpu_second(side: Throughput) -> str:
    figures = {
        "client": side.records_per_client_cpu_second,
        "broker": side.records_per_broker_cpu_second,
    }
    return ", ".join(
        f"{whole(value)} records per {who} CPU-second"
        for who, value in figures.items()
        if value is not None
    )


def fates(result: Result) -> list[Fact]:
    counts = result.records.model_dump(exclude={"sent"})
    facts = [("Records", ", ".join(f"{count:,} {name}" for name, count in counts.items()))]
    if result.errors:
        facts.append(("Errors", ", ".join(f"{n:,} {name}" for name, n in result.errors.items())))
    return facts


def across_rounds(result: Result) -> list[Fact]:
    if len(result.rounds) < 2:
        return []
    across = result.across_rounds
    text = f"median {_range(across.produce_records_per_second)} records/s"
    if across.end_to_end_p99_ms:
        text += f", end-to-end p99 {_range(across.end_to_end_p99_ms)} ms"
    elif across.produce_p99_ms:
        text += f", produce p99 {_range(across.produce_p99_ms)} ms"
    return [("Rounds", text)]


def _range(spread: Spread) -> str:
    return f"{figure(spread.median)} ({figure(spread.min)} to {figure(spread.max)})"


def environment(result: Result) -> dict[str, str]:
    return flattened(result.environment.model_dump(by_alias=True, exclude_none=True))
