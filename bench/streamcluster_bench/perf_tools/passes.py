"""Runs the producer and then the consumer, for the warm-up and for each round."""

import asyncio
import resource
import tempfile
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import confluent_kafka as kafka

from streamcluster_bench.drivers import patience
from streamcluster_bench.drivers.base import CLIENT_ID
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.launch import Progress
from streamcluster_bench.perf_tools import output
from streamcluster_bench.perf_tools.arguments import Arguments
from streamcluster_bench.perf_tools.findings import Pass, interval_of, result_of
from streamcluster_bench.perf_tools.output import CONSUMER, PRODUCER, Sent
from streamcluster_bench.perf_tools.programs import run_tool
from streamcluster_bench.plan import Plan
from streamcluster_bench.probes import machine
from streamcluster_bench.result import Result

# What a flat-out pass of a given time is sized by, until one has been measured.
_FIRST_GUESS_RECORDS = 100_000
_FIRST_GUESS_BYTES = 50_000_000


async def measure(plan: Plan, topic: str, group: str, progress: Progress) -> Result:
    started_at = datetime.now(UTC).isoformat(timespec="seconds")
    usage = await run_tool(PRODUCER, ["--help"])
    if "--num-records" not in usage:
        raise output.no_summary(PRODUCER, usage)
    loads = [(f"round {n + 1}", plan.records, plan.duration) for n in range(plan.rounds)]
    if plan.warmup if plan.warmup_records is None else plan.warmup_records:
        loads.insert(0, ("warm-up", plan.warmup_records, plan.warmup))

    passes: list[Pass] = []
    notes: list[str] = []
    with tempfile.TemporaryDirectory(prefix="kafka-perf-") as folder:
        arguments = Arguments(plan, topic, group, usage, Path(folder))
        for phase, count, seconds in loads:
            if count is None:
                count = max(round(seconds * _expected_rate(plan, passes)), 1)
                if plan.pace == "max" and (room := _room(plan, passes, len(loads))) is not None:
                    if count > room:
                        notes.append(f"maxBytes cut {phase} to {room:,} records.")
                    count = min(count, room)
            passes.append(await _run_pass(arguments, phase, count, progress))
    if unused := arguments.unused():
        notes.append(f"Not used by kafka-perf: {', '.join(unused)}.")
    versions = {"kafka-clients": version} if (version := passes[-1].version) else {}
    return result_of(plan, passes, started_at, machine.describe(None, versions), notes)


def _expected_rate(plan: Plan, passes: list[Pass]) -> float:
    if plan.pace == "fixed":
        return plan.rates[0]
    if not passes:
        return min(_FIRST_GUESS_RECORDS, _FIRST_GUESS_BYTES / plan.record_size)
    # The mean includes the tool's start, and would size a longer pass too small.
    return max(each.per_second for each in [passes[-1].sent, *passes[-1].windows])


def _room(plan: Plan, passes: list[Pass], total: int) -> int | None:
    """The next pass's share of the records that maxBytes still allows."""
    if plan.max_bytes is None:
        return None
    left = plan.max_bytes // plan.record_size - sum(each.offered for each in passes)
    return max(left // (total - len(passes)), 1)


async def _run_pass(arguments: Arguments, phase: str, count: int, progress: Progress) -> Pass:
    windows: list[Sent] = []
    errors: Counter[str] = Counter()

    def is_handled(line: str) -> bool:
        if error := output.failed_send(line):
            errors[error] += 1
            return errors[error] > 1  # the first may be all that explains a missing summary
        for window in output.parse_windows(line):
            windows.append(window)
            acknowledged = sum(each.records for each in windows)
            seconds = sum(each.seconds for each in windows)
            progress.interval(
                phase, acknowledged / count, interval_of(seconds, window, acknowledged)
            )
            return True
        return line.startswith("\tat ")

    progress.step(f"{phase}: {PRODUCER} sends {count:,} records")
    await asyncio.to_thread(_skip_to_end, arguments)
    began, at_start = time.monotonic(), _children_cpu_seconds()
    printed = await run_tool(PRODUCER, arguments.producer(count), is_handled)
    sent, latency = output.parse_produced(printed)
    between = _children_cpu_seconds()
    progress.step(f"{phase}: {CONSUMER} reads {sent.records:,} records")
    read, seconds = output.parse_consumed(
        await run_tool(CONSUMER, arguments.consumer(sent.records))
    )
    return Pass(
        offered=count,
        sent=sent,
        windows=windows,
        latency=latency,
        errors=errors,
        produce_cpu_seconds=between - at_start,
        read=read,
        read_seconds=seconds,
        consume_cpu_seconds=_children_cpu_seconds() - between,
        wall_seconds=time.monotonic() - began,
        version=output.parse_version(printed),
    )


def _skip_to_end(arguments: Arguments) -> None:
    """The consumer only counts records, so it must not meet any from before its pass."""
    topic, timeout = arguments.topic, patience.START_SECONDS
    settings: dict[str, Any] = {
        "bootstrap.servers": arguments.plan.bootstrap,
        "group.id": arguments.group,
    }
    settings |= arguments.plan.credentials.for_librdkafka()
    with closing(kafka.Consumer({**settings, "client.id": CLIENT_ID, "log_level": 0})) as client:
        try:
            found = client.list_topics(topic, timeout).topics[topic]
            if found.error:
                raise kafka.KafkaException(found.error)
            latest = [kafka.TopicPartition(topic, n, kafka.OFFSET_END) for n in found.partitions]
            ends = client.offsets_for_times(latest, timeout)
            if written := [each for each in ends if each.offset > 0]:
                client.commit(offsets=written, asynchronous=False)
        except kafka.KafkaException as error:
            raise BenchmarkError(
                f"cannot move group {arguments.group} to the end of {topic}: {error.args[0].str()}"
            ) from error


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
