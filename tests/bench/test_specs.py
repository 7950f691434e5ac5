import subprocess
import sys
from pathlib import Path

import pytest

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.plan import Plan, make_plan
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_bench.specfile import KUBERNETES_FIELDS, override, read_spec
from streamcluster_operator.resources.benchmark import StreamBenchmarkSpec

HEAD = "apiVersion: streamcluster.io/v1alpha1\nkind: StreamBenchmark\nmetadata: {name: b}\nspec:\n"
CLEAN = f"""{HEAD}\
  cluster: demo
  nodeSelector: {{disk: nvme}}
  rate: 200
  acks: 1
  duration: 1m30s
  topicConfig: {{retention.ms: 60000, preallocate: false}}
"""


@pytest.fixture
def plan_of(tmp_path):
    def load(content: str | bytes, **flags: str) -> Plan:
        path = tmp_path / "benchmark.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return make_plan(override(read_spec(path), {"bootstrapServers": "kafka:9092", **flags}))

    return load


def test_the_quick_preset(plan_of):
    plan = plan_of(HEAD)
    assert (plan.rate, plan.record_size, plan.partitions) == (5000, 1024, 12)
    assert (plan.replication_factor, plan.acks, plan.warmup, plan.duration) == (3, "all", 5, 30)
    assert plan.departures == []
    assert None not in plan.settings.values()


def test_flags_override_the_file_and_the_file_overrides_the_preset(plan_of):
    plan = plan_of(CLEAN, rate="300")
    assert (plan.rate, plan.acks, plan.duration, plan.partitions) == (300, "1", 90, 12)
    assert plan.topic_config == {
        "min.insync.replicas": "2",
        "retention.ms": "60000",
        "preallocate": "false",
    }
    assert "rate 300 (preset: 5000)" in plan.departures


def test_one_replica_lowers_the_presets_minimum_isr(plan_of):
    assert plan_of(HEAD + "  replicationFactor: 1").topic_config == {"min.insync.replicas": "1"}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("200", '"200"').replace("acks: 1", "acks: '1'").replace("60000", '"60000"'),
        f"---\nkind: StreamCluster\n---\n{CLEAN}---\n",
        f"{CLEAN}status: {{phase: Complete}}\n",
    ],
    ids=["crlf", "bom", "utf-16", "quoted", "documents", "status"],
)
def test_ordinary_variations_give_the_same_plan(plan_of, content):
    assert plan_of(content) == plan_of(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + "  partitons: 3", r"unknown field spec.partitons; did you mean partitions\?"),
        (HEAD + "  nodeSelecter: {}", r"did you mean nodeSelector\?"),
        (HEAD + "  record_size: 100", r"did you mean recordSize\?"),
        (HEAD + "rate: 5", "unknown field rate"),
        (HEAD + "  rate: 5\n  rate: 6", "line 6: rate is given twice"),
        (HEAD + "  duration: 30", "spec.duration: '30' is not a duration"),
        (HEAD + "  duration: 0s", "spec.duration: must be longer than 0s"),
        (HEAD + "  rate: 0", "spec.rate: should be greater than or equal to 1"),
        (HEAD + "  rate: yes", "spec.rate: must be a number"),
        (HEAD + "  recordSize: 1KB", "spec.recordSize: should be a valid integer"),
        (HEAD + "  acks: 2", "spec.acks: should be '0', '1' or 'all'"),
        (HEAD + "  preset: slow", "spec.preset: should be 'quick'"),
        (HEAD + "  - rate: 5", "spec must be a mapping"),
        (HEAD + "\trate: 5", "line 5: found character"),
        ("kind: StreamCluster", "expected one document with kind: StreamBenchmark, found 0"),
        (b"\x80\x00", "not YAML text"),
    ],
)
def test_a_wrong_file_gets_one_line_with_the_cause(plan_of, content, message):
    with pytest.raises(BenchmarkError, match=message) as refusal:
        plan_of(content)
    assert "benchmark.yaml: " in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_bootstrap_addresses(plan_of):
    plan = plan_of(HEAD, bootstrapServers="a, PLAINTEXT://b.example:1,[::1]:2,")
    assert plan.bootstrap == "a:9092,b.example:1,[::1]:2"
    for wrong in ["a:b", "a:70000", "http://a:1"]:
        with pytest.raises(BenchmarkError, match="is not a bootstrap address"):
            plan_of(HEAD, bootstrapServers=wrong)


def test_exactly_the_operators_own_fields_are_passed_over():
    theirs = StreamBenchmarkSpec.model_fields
    only_theirs = {theirs[name].alias for name in theirs.keys() - BenchmarkSpec.model_fields.keys()}
    assert only_theirs == KUBERNETES_FIELDS


def test_the_example_loads(plan_of):
    example = Path(__file__).parents[2] / "examples" / "benchmark.yaml"
    assert plan_of(example.read_bytes()).preset == "quick"


def test_the_models_and_the_command_line_import_no_driver():
    code = (
        "import sys, streamcluster_bench.spec, streamcluster_bench.result, streamcluster_cli.bench;"
        "print(*{'aiokafka', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
