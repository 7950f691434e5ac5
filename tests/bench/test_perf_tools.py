"""The kafka-perf driver without Java: finding the tools, reading them, and the verdict."""

import asyncio
from collections import Counter
from dataclasses import replace

import psutil
import pytest

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.perf_tools import check_available
from streamcluster_bench.perf_tools.findings import Pass, result_of
from streamcluster_bench.perf_tools.output import (
    CONSUMER,
    PRODUCER,
    Sent,
    parse_consumed,
    parse_produced,
    parse_windows,
)
from streamcluster_bench.perf_tools.programs import run_tool
from streamcluster_bench.plan import make_plan
from streamcluster_bench.probes.machine import describe
from streamcluster_bench.result import Latency
from streamcluster_bench.spec import BenchmarkSpec

LATENCY = Latency(mean=4.5, p50=3, p95=20, p99=41, p999=88, max=90)
HELD = Pass(10_000, Sent(10_000, 995), [], LATENCY, Counter(), 2, 10_000, 0.5, 1, 12, "4.4.0")


def result(*passes, **spec):
    plan = make_plan(BenchmarkSpec(**{"driver": "kafka-perf", "rate": 1000} | spec))
    return result_of(plan, list(passes), "", describe(None, {}), [])


def install(path, body=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """A PATH with nothing on it."""
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("KAFKA_HOME", "KAFKA_CLASSPATH", "JAVA_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def test_summaries_and_progress_are_told_apart():
    progress = (
        "9 records sent, 1.8 records/sec (0.1 MB/sec), 1.0 ms avg latency, 3.0 ms max latency.\n"
    )
    summary = (
        "1000 records sent, 500.5 records/sec (0.12 MB/sec), 4.50 ms avg latency, "
        "90.00 ms max latency, 3 ms 50th, 20 ms 95th, 41 ms 99th, 88 ms 99.9th.\n"
    )
    assert parse_produced(progress + summary) == ((1000, 500.5), LATENCY)
    assert parse_windows(progress + summary) == [(9, 1.8)]
    with pytest.raises(BenchmarkError, match=r"no summary: java.lang.OutOfMemoryError: heap$"):
        parse_produced(f"{progress}java.lang.OutOfMemoryError: heap\n\tat Main.main\n")
    table = (
        "start.time, end.time, data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, "
        "rebalance.time.ms, fetch.time.ms, fetch.MB.sec, fetch.nMsg.sec\n"
        "10:00:00:000, 10:00:03:000, 0.2, 0.1, 1000, 333.3, 500, 2500, 0.1, 4\n"
    )
    assert parse_consumed(table) == (1000, 2.5)


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "sustained"),
        ({"sent": Sent(10_000, 950)}, "rate missed"),
        ({"offered": 10, "sent": Sent(10, 100)}, "rate missed"),
        ({"offered": 10_001}, "rate missed"),
        ({"read": 9_999}, "records lost"),
    ],
)
def test_one_round_decides_the_verdict(changes, verdict):
    assert result(HELD, replace(HELD, **changes), rounds=2).verdict == verdict


def test_rounds_give_their_worst_percentiles_and_the_warm_up_only_its_counts():
    warmup = replace(HELD, sent=Sent(10_000, 1), latency=LATENCY.model_copy(update={"p99": 900}))
    slow = replace(HELD, latency=LATENCY.model_copy(update={"p99": 60, "mean": 5.5}))
    found = result(warmup, HELD, slow, rounds=2)
    assert (found.produce.latency_ms.p99, found.produce.latency_ms.mean) == (60, 5)
    assert (found.produce.records_per_second, found.consume.records_per_second) == (995, 20_000)
    assert (found.verdict, found.records.acknowledged) == ("sustained", 30_000)


def test_what_is_missing_is_named(bare, monkeypatch):
    with pytest.raises(BenchmarkError, match=f"needs {PRODUCER}, .* KAFKA_HOME"):
        check_available()
    monkeypatch.setenv("KAFKA_HOME", str(bare))
    install(bare / "bin" / f"{PRODUCER}.sh")
    with pytest.raises(BenchmarkError, match="needs java"):
        check_available()
    install(bare / "java")
    with pytest.raises(BenchmarkError, match=f"needs {CONSUMER}"):
        check_available()
    install(bare / CONSUMER)
    check_available()


async def test_cancelling_kills_the_tool(bare):
    install(bare / "java")
    install(bare / PRODUCER, "echo $$; exec /bin/sleep 100")
    pid = asyncio.get_running_loop().create_future()
    running = asyncio.create_task(run_tool(PRODUCER, [], pid.set_result))
    tool = psutil.Process(int(await pid))
    running.cancel()
    await asyncio.wait([running])
    assert not tool.is_running()
