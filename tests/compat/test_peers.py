"""The peers' Java helper: its pacing and accounts on a troubled transport, and each real peer."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from hdrh.histogram import HdrHistogram
from msgspec.structs import replace

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.peers import helper
from streamcluster_bench.peers.build import find_jars
from streamcluster_bench.peers.catalog import PEERS, Peer
from streamcluster_bench.peers.loads import order_for, outcome_of
from streamcluster_bench.plan import make_plan
from streamcluster_bench.procedure.figures import Figures
from streamcluster_bench.procedure.outcome import Ask
from streamcluster_bench.spec import BenchmarkSpec
from tests.harness.tools import require
from tools.cache import CACHE

SECOND = Ask("", rate=1_000, warmup=0.2, duration=1)


@pytest.fixture(autouse=True)
def java(monkeypatch):
    require("javac", "mvn")
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE))


def troubled(folder, troubles, loads=({},), overtime=60):
    """The figures of a second's load for each set of fields."""
    flags = tuple(f"-D{name}={number}" for name, number in troubles.items())
    peer = Peer(None, (Path(__file__).with_name("java") / "Troubled.java",), "", flags=flags)

    async def run():
        async with helper.started(peer, await find_jars(peer, Mock()), folder) as running:
            found = []
            for fields in loads:
                spec = {"preset": "ladder", "driver": "aeron-ipc", "drainTimeout": "2s"} | fields
                plan = make_plan(BenchmarkSpec(**spec))
                order = order_for(plan, SECOND, most_messages=100_000)
                order = replace(order, overtime=overtime * 10**9)  # for a machine that stalls
                outcome = outcome_of(order, await running.run(order))
                found.append(Figures(plan, SECOND, outcome, has_own_batches=True))
            return found

    return asyncio.run(run())


def test_a_pause_shows_in_the_tail_and_every_fate_is_counted(tmp_path):
    (figures,) = troubled(tmp_path, {"pause": 300, "drop": 700, "repeat": 710, "delay": 720})

    records, latencies = figures.outcome.fates.records(), figures.latencies
    assert (records.lost, records.duplicated, records.reordered) == (1, 1, 1)
    assert figures.step.verdict == "records lost"
    assert records.received == records.sent - 1 >= 1_199
    assert (latencies.produce.count, latencies.end_to_end.count) == (1_000, 999)
    # One send was held for 300 ms, and the hundred that fell due next waited 200 ms or more.
    assert latencies.end_to_end.latency().max >= 300
    assert latencies.end_to_end.latency().p90 >= 200


@pytest.mark.long
def test_a_transport_that_stops_taking_messages_misses_the_rate(tmp_path):
    (figures,) = troubled(tmp_path, {"refuseFrom": 500}, overtime=5)

    assert figures.step.verdict == "rate missed"
    assert figures.outcome.unsent == 700
    assert figures.outcome.fates.records().lost == 0
    assert figures.latencies.end_to_end.count == 300


@pytest.mark.long
def test_protobuf_fills_any_size_exactly(tmp_path):
    # Around these the note's length takes one more byte. The encoder refuses a wrong size.
    sizes = [{"recordSize": size} for size in (64, 176, 177, 178, 16_433, 16_434)]
    for figures in troubled(tmp_path, {}, sizes):
        assert figures.latencies.end_to_end.count == 1_000


@pytest.mark.long
def test_a_failure_in_the_helper_names_its_cause(tmp_path):
    with pytest.raises(BenchmarkError, match=r"status 1: .*the disk is gone"):
        troubled(tmp_path, {"crash": 10})


@pytest.mark.long
@pytest.mark.parametrize("driver", PEERS)
def test_a_peer_echoes_every_message_and_leaves_nothing(driver, tmp_path):
    out, folder = tmp_path / "result.json", tmp_path / "data"
    folder.mkdir()
    command = [sys.executable, "-m", "streamcluster_cli", "bench", "run", "echo", "--rate=500"]
    command += [f"--driver={driver}", f"--folder={folder}", f"--out={out}", "--warmup=1s"]
    # Above Aeron's MTU, so that messages travel in fragments.
    command += ["--duration=2s", "--set=recordSize=2Ki", "--set=flush=both"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)

    assert done.returncode in (0, 1), done.stderr
    result = json.loads(out.read_text())
    records = result["records"]
    assert records["received"] == records["sent"] >= 1_500
    assert records["duplicated"] == records["reordered"] == 0
    assert HdrHistogram.decode(result["histograms"]["endToEnd"]).total_count == 1_000
    flushes = [step["flush"] for step in result.get("steps", [])]
    assert flushes == ([False, True] if PEERS[driver].can_flush else [])
    assert PEERS[driver].library in result["environment"]["versions"]
    assert not [*folder.iterdir()]
