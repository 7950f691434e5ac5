"""`streamcluster bench run` as a user runs it, against real brokers."""

import json
import shlex
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import yaml
from hdrh.histogram import HdrHistogram

from streamcluster_bench.result import Result, Summary
from streamcluster_bench.targets import NAME_PREFIX
from streamcluster_cli.local.process import COMMAND
from streamcluster_wire.messages.groups import ListGroupsRequest
from tests.harness.cluster import LocalCluster, wait_until

PAUSE = """
import os, pathlib, signal, sys, time
os.killpg(int(sys.argv[1]), signal.SIGSTOP)
began = time.monotonic()
time.sleep(0.5)
seconds = time.monotonic() - began
os.killpg(int(sys.argv[1]), signal.SIGCONT)
pathlib.Path("paused").write_text(f"{sys.argv[2]} {seconds}")
"""


class Bench:
    def __init__(self, process: subprocess.Popen[str], folder: Path) -> None:
        self.process = process
        self._folder = folder

    def wait_for(self, text: str) -> None:
        assert any(text in line for line in self.process.stdout), f"it ended before {text!r}"

    def finish(self, exit_code: int) -> str:
        output = self.process.stdout.read()
        assert self.process.wait() == exit_code, output
        assert "Traceback" not in output
        return output

    def result(self) -> Result:
        return Result.model_validate_json((self._folder / "result.json").read_text())

    def summary(self) -> dict:
        text = (self._folder / "summary.json").read_bytes()
        assert len(text) < 4096
        return json.loads(text)


@contextmanager
def bench(folder: Path, bootstrap: str, *flags: str, **spec) -> Iterator[Bench]:
    spec = {"rate": 200, "warmup": "500ms", "duration": "1s", "partitions": 3} | spec
    (folder / "spec.yaml").write_text(yaml.safe_dump({"kind": "StreamBenchmark", "spec": spec}))
    command = [*COMMAND, "bench", "run", "-f", "spec.yaml", "--bootstrap", bootstrap, *flags]
    command += ["--out", "result.json", "--summary", "summary.json"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield Bench(process, folder)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def brokers(tmp_path_factory) -> Iterator[LocalCluster]:
    config = {"group.initial.rebalance.delay.ms": 0}
    with LocalCluster(tmp_path_factory.mktemp("brokers"), config=config) as cluster:
        yield cluster.start_all()


def left_behind(brokers: LocalCluster) -> list[str]:
    names = [topic.name for topic in brokers.metadata().topics]
    for node in brokers.running():
        names += [each.group_id for each in brokers.call(ListGroupsRequest(), node=node).groups]
    return [name for name in names if name.startswith(NAME_PREFIX)]


def test_a_run_accounts_for_every_record_and_removes_only_its_own(brokers, tmp_path):
    brokers.create_topic("bystander")
    shape = {"topics": 2, "producers": 2, "consumers": 2, "keys": 50, "compression": "lz4"}
    with bench(tmp_path, brokers.bootstrap, rounds=2, **shape) as run:
        assert "Verdict: sustained" in run.finish(0)
    result = run.result()
    records = result.records
    assert records.sent == records.acknowledged == records.received >= 500
    assert (records.lost, records.duplicated, records.reordered) == (0, 0, 0)
    assert result.end_to_end.latency_ms.p99 > 0
    assert len(result.rounds) == 2
    assert result.environment.file_system or sys.platform != "linux"
    assert result.brokers.peak_memory_bytes >= result.brokers.memory_bytes > 10 << 20
    assert Summary.model_validate(run.summary()) == result.summary()
    wait_until(lambda: not left_behind(brokers), "the run's topics and group to go")
    assert "bystander" in [topic.name for topic in brokers.metadata().topics]


def test_an_impossible_rate_is_missed(brokers, tmp_path):
    # Zeros, compressed, so that what does get through costs little disk.
    shape = {"recordSize": 65536, "randomShare": 0, "compression": "zstd", "warmup": "0s"}
    shape["topicConfig"] = {"retention.bytes": 1 << 30}
    with bench(tmp_path, brokers.bootstrap, rate=50_000_000, **shape) as run:
        run.finish(1)
    assert run.summary()["queueing"]
    assert run.summary()["verdict"] == "rate missed"
    assert run.summary()["records"]["lost"] == 0


def test_a_signal_still_cleans_up(brokers, tmp_path):
    with bench(tmp_path, brokers.bootstrap, duration="10m") as run:
        run.wait_for("warm-up")
        assert left_behind(brokers)
        run.process.send_signal(signal.SIGTERM)
        run.wait_for("Removing")
        run.process.send_signal(signal.SIGINT)
        run.finish(128 + signal.SIGTERM)
    assert run.summary() == {"error": "stopped by SIGTERM"}
    wait_until(lambda: not left_behind(brokers), "the run's topics and group to go")


def test_a_refused_topic_setting_is_named(brokers, tmp_path):
    with bench(tmp_path, brokers.bootstrap, topicConfig={"retention.sm": 1}) as run:
        run.finish(2)
    assert "retention.sm" in run.summary()["error"]


@pytest.mark.long
def test_a_run_rides_through_a_killed_broker(brokers, tmp_path):
    with bench(tmp_path, brokers.bootstrap, duration="6s", partitions=6) as run:
        run.wait_for("measure")
        brokers.kill(0)
        try:
            output = run.process.stdout.read()
        finally:
            brokers.start_all()
    result = run.result()
    records = result.records
    assert records.sent == records.acknowledged == records.received >= 1300, output
    assert (records.lost, records.duplicated, records.reordered) == (0, 0, 0)
    assert result.verdict == "sustained", output


def test_a_fault_is_carried_out_and_its_gap_reported(brokers, tmp_path):
    """The fault here is a pause of 500 ms, which must show in the tail at its true size."""
    pause = tmp_path / "pause.py"
    pause.write_text(PAUSE)
    command = shlex.join([sys.executable, str(pause), str(brokers.pid(1)), "{broker}"])
    shape = {"rate": 1000, "duration": "3s", "fault": {"broker": 1, "at": "500ms"}}
    with bench(tmp_path, brokers.bootstrap, "--fault-command", command, **shape) as run:
        run.finish(0)
    result = run.result()
    broker, seconds = (tmp_path / "paused").read_text().split()
    paused_ms = float(seconds) * 1000
    assert (int(broker), result.fault.broker, result.fault.records_lost) == (1, 1, 0)
    assert paused_ms - 10 <= result.fault.produce_gap_ms == result.produce.latency_ms.max
    # Each record that fell due in the pause counts. Of the 3,000, 30 lie past p99 and 300 past p90.
    assert result.produce.latency_ms.p99 >= paused_ms - 40
    assert result.end_to_end.latency_ms.p90 >= paused_ms - 310


@pytest.mark.long
def test_workers_share_the_load_and_their_figures_are_merged(brokers, tmp_path):
    with bench(tmp_path, brokers.bootstrap, workers=2, rate=300, warmup="0s") as run:
        run.finish(0)
    result = run.result()
    assert result.records.received == result.records.sent >= 300
    assert HdrHistogram.decode(result.histograms["endToEnd"]).get_total_count() == 300
    wait_until(lambda: not left_behind(brokers), "the run's topics and group to go")


@pytest.mark.long
def test_a_given_topic_is_used_as_it_is_and_kept(brokers, tmp_path):
    brokers.create_topic("theirs", partitions=2)
    for _ in range(2):
        spec = {"topic": "theirs", "partitions": None, "warmup": "0s", "duration": "300ms"}
        with bench(tmp_path, brokers.bootstrap, **spec) as run:
            assert "Creating" not in run.finish(0)
        assert run.result().records.received == run.result().records.sent >= 60
    assert run.result().settings["partitions"] == 2
    assert brokers.metadata("theirs").topics[0].error_code == 0
    assert not left_behind(brokers)


def test_a_workload_beyond_the_disks_is_refused_with_the_figure(brokers, tmp_path):
    with bench(tmp_path, brokers.bootstrap, rate=50_000_000, duration="10h") as run:
        assert "that is free" in run.finish(2)
    assert not left_behind(brokers)


@pytest.mark.long
def test_a_worker_that_dies_ends_the_run_and_its_topics_go(brokers, tmp_path):
    with bench(tmp_path, brokers.bootstrap, duration="10m", workers=2) as run:
        run.wait_for("warm-up")
        psutil.Process(run.process.pid).children()[0].kill()
        assert "was lost" in run.finish(2)
    wait_until(lambda: not left_behind(brokers), "the run's topics and group to go")


def test_an_address_that_does_not_answer_is_named(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with bench(tmp_path, address, "--wait", "0s") as run:
            run.finish(2)
    assert run.summary()["error"].endswith(f"no broker answers: {address}: connection refused")
    assert not (tmp_path / "result.json").exists()


def test_a_wrong_flag_reaches_the_summary(tmp_path):
    with bench(tmp_path, "127.0.0.1:1", "--duration", "5 minutes") as run:
        assert len(run.finish(2).splitlines()) == 1
    assert "is not a duration" in run.summary()["error"]
