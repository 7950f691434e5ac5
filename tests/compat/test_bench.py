"""The benchmark beside Kafka's own perf tools."""

import json
import sys

import pytest

from streamcluster_bench.perf_tools.output import parse_produced
from tests.compat.builds import run
from tests.harness.tools import require
from tools import kafka

pytestmark = pytest.mark.long

RATE = 1_000
SIZE = 256


@pytest.fixture
def bench(bootstrap, tmp_path):
    def measure(*args):
        out = tmp_path / "result.json"
        command = [sys.executable, "-m", "streamcluster_cli", "bench", "run", "quick"]
        command += ["--bootstrap", bootstrap, "--set", f"recordSize={SIZE}"]
        run([*command, "--out", str(out), *args])
        return json.loads(out.read_text())

    return measure


def test_kafka_perf_drives_a_run(bench, monkeypatch):
    require("java", "mvn")
    monkeypatch.setenv("KAFKA_CLASSPATH", kafka.classpath())
    load = ["--rate", "max", "--set", "warmupRecords=1000", "--set", "records=4000"]
    result = bench("--driver", "kafka-perf", *load)

    assert result["verdict"] == "sustained"
    counts = result["records"]
    assert (counts["sent"], counts["acknowledged"], counts["received"]) == (5000, 5000, 5000)
    assert 0 < result["produce"]["latencyMs"]["p99"] <= result["produce"]["latencyMs"]["max"]
    assert "latencyMs" not in result["endToEnd"]
    assert result["generator"]["cpuSeconds"] > 0
    assert result["environment"]["versions"]["kafka-clients"] == kafka.VERSION
    assert any("judged by counts" in note for note in result["notes"])


def test_our_throughput_agrees_with_kafka_producer_perf_test(bench, programs, admin):
    seconds = 12
    arguments = ["--topic", admin.create_topic(12), "--record-size", str(SIZE)]
    arguments += ["--throughput", str(RATE), "--num-records", str(RATE * seconds)]
    theirs, _ = parse_produced(programs.tool("kafka-producer-perf-test", *arguments))
    ours = bench("--rate", str(RATE), "--warmup", "1s", "--duration", f"{seconds}s")["produce"]

    assert theirs.records == RATE * seconds
    assert ours["recordsPerSecond"] == pytest.approx(theirs.per_second, rel=0.05)
    assert ours["megabytesPerSecond"] == pytest.approx(theirs.per_second * SIZE / 1e6, rel=0.05)
