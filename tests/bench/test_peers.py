"""The peers' drivers and the commands that compare, as far as they go without Java."""

from typing import get_args

import pytest

from streamcluster_bench import totals
from streamcluster_bench.command import COULD_NOT_RUN, Options, run_command
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.peers import build
from streamcluster_bench.peers.catalog import PEERS
from streamcluster_bench.request import requested_plan
from streamcluster_bench.result import EndToEnd, Produce, Step, Throughput, Verdict
from streamcluster_bench.spec import PeerName
from tools.ladder import table
from tools.ladder.systems import SYSTEMS
from tools.native.findings import COLUMNAR, COPY, NATIVE, PERF_TOOLS, UNIX, Comparison


def ladder(*assignments):
    return requested_plan(flags={"preset": "ladder"}, assignments=assignments)


def test_only_a_peer_that_can_flush_climbs_the_ladder_twice():
    flushes = {name: ladder(f"driver={name}").flushes for name in get_args(PeerName)}
    assert flushes == {name: [False, True][: 1 + peer.can_flush] for name, peer in PEERS.items()}


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("flush=always", "aeron-ipc cannot flush"),
        ("partitions=2", "needs partitions: 1, not 2"),
        ("rate=max", "needs a number or search as rate"),
        ("bootstrapServers=127.0.0.1:1", "cannot be used with bootstrapServers"),
        ("recordSize=2Mi", "at most 1Mi"),
    ],
)
def test_what_a_peer_cannot_do_is_refused(assignment, message):
    with pytest.raises(BenchmarkError, match=message):
        ladder("driver=aeron-ipc", assignment)


def test_without_java_the_error_says_so(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    overrides = {"preset": "ladder", "driver": "aeron-ipc"}
    assert run_command(Options(overrides=overrides, folder=tmp_path, verbose=True)) == COULD_NOT_RUN
    assert "needs a JDK, 17 or later, but javac is not in JAVA_HOME" in capsys.readouterr().err


async def test_a_named_folder_must_hold_the_jars(monkeypatch, tmp_path):
    monkeypatch.setenv(build.JARS_VARIABLE, str(tmp_path))
    for name in ("HdrHistogram-2.2.2", "protobuf-java-3.25.5", "aeron-all-1.47.4"):
        (tmp_path / f"{name}.jar").touch()
    assert await build.find_jars(PEERS["aeron-ipc"], None) == tmp_path
    with pytest.raises(BenchmarkError, match=r"has no jar of chronicle-queue$"):
        await build.find_jars(PEERS["chronicle-queue"], None)


def test_a_cap_on_time_shortens_only_the_slow_steps():
    plan = ladder("timeCap=2s")
    counts = [plan.capped(plan.records, rate) for rate in plan.rates]
    assert counts == [2_000, 10_000, 20_000, 50_000, 100_000, 100_000]
    assert totals.load(plan).seconds == 2 * 2 * (5 * 2 + 1)


def test_a_missed_rate_keeps_its_row():
    flow = {"records_per_second": 640, "megabytes_per_second": 1, "peak_records_per_second": 700}
    step = Step(
        target_records_per_second=1_000,
        flush=True,
        verdict=Verdict.RATE_MISSED,
        reason="",
        produce=Produce(**flow),
        consume=Throughput(**flow),
        end_to_end=EndToEnd(),
    )
    *_, row = table.markdown({SYSTEMS["aeron-archive"]: [step]})
    assert row.startswith("| 1,000 | Aeron Archive | fsync before delivery (sync level 2) | none |")
    assert row.endswith("| **rate missed**: 640/s |")


@pytest.mark.parametrize(("native", "holds"), [(79, False), (80, True)])
def test_either_target_for_a_rate_is_enough(native, holds):
    rounds = {NATIVE: [1, native, 999], PERF_TOOLS: [50], COPY: [100]}
    assert Comparison("", {PERF_TOOLS: 4, COPY: 0.8}, rounds=rounds).holds == holds


def test_each_socket_gets_its_own_verdict():
    rounds = {NATIVE: [199], UNIX: [200], PERF_TOOLS: [50]}
    comparison = Comparison("", {PERF_TOOLS: 4}, rounds=rounds)
    verdicts = [row.split("|")[-2].strip() for row in comparison.rows()]
    assert verdicts == ["**missed**", "**met**", "at least 4: no; Unix socket: 4.00"]
    assert comparison.holds


@pytest.mark.parametrize(("native", "holds"), [(70, True), (71, False)])
def test_a_target_for_latency_is_an_upper_bound(native, holds):
    rounds = {NATIVE: [native], COLUMNAR: [100]}
    assert Comparison("", {COLUMNAR: 0.7}, lower_is_better=True, rounds=rounds).holds == holds
