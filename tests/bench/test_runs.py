"""`streamcluster bench run` as a user runs it, against real brokers."""

import json
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from streamcluster_bench.result import Result, Summary
from streamcluster_bench.run import NAME_PREFIX
from streamcluster_cli.local.process import COMMAND
from streamcluster_wire.messages.groups import ListGroupsRequest
from tests.harness.cluster import LocalCluster, wait_until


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
    with bench(tmp_path, brokers.bootstrap, rate=50_000_000, **shape) as run:
        assert "latencies measure queueing" in run.finish(1)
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
    # The client waits 100 ms before any retry, so even an instant failover shows.
    assert result.produce.latency_ms.max >= 100


def test_an_address_that_does_not_answer_is_named(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with bench(tmp_path, address, "--wait", "0s") as run:
            run.finish(2)
    assert run.summary() == {"error": f"cannot use the cluster: {address}: connection refused"}
    assert not (tmp_path / "result.json").exists()


def test_a_wrong_flag_reaches_the_summary(tmp_path):
    with bench(tmp_path, "127.0.0.1:1", "--duration", "5 minutes") as run:
        assert len(run.finish(2).splitlines()) == 1
    assert "is not a duration" in run.summary()["error"]
