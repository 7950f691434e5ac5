import subprocess
import sys
from pathlib import Path

import pytest

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.plan import Plan, Threshold, make_plan
from streamcluster_bench.request import requested_plan
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_bench.specfile import KUBERNETES_FIELDS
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
        return requested_plan([path], flags)

    return load


def test_the_quick_preset(plan_of):
    plan = plan_of(HEAD)
    assert (plan.rates, plan.record_size, plan.partitions) == ([5000], 1024, 12)
    assert (plan.replication_factor, plan.acks, plan.warmup, plan.duration) == (3, "all", 5, 30)
    assert (plan.driver, plan.idempotent, plan.notes) == ("columnar", True, [])
    assert None not in plan.settings.values()


def test_flags_override_the_file_and_the_file_overrides_the_preset(plan_of):
    plan = plan_of(CLEAN, rate="300")
    assert (plan.rates, plan.acks, plan.duration, plan.partitions) == ([300], "1", 90, 12)
    assert plan.topic_config == {
        "min.insync.replicas": "2",
        "retention.ms": "60000",
        "preallocate": "false",
    }
    assert "rate 300 (preset: 5000)" in plan.notes[0]
    assert not plan.idempotent


def test_one_replica_lowers_the_presets_minimum_isr(plan_of):
    assert plan_of(HEAD + "  replicationFactor: 1").topic_config == {"min.insync.replicas": "1"}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("200", '"200"').replace("acks: 1", "acks: '1'").replace("60000", '"60000"'),
        CLEAN.replace("200", "0200"),
        f"---\nkind: StreamCluster\n---\n{CLEAN}---\n",
        f"{CLEAN}status: {{phase: Complete}}\n",
    ],
    ids=["crlf", "bom", "utf-16", "quoted", "padded", "documents", "status"],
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
        (HEAD + "  rate: 0", "spec.rate: should be a whole number from 1 to .*, or max or search"),
        (HEAD + "  partitions: yes", "spec.partitions: must be a number"),
        (HEAD + "  partitions: 1:30", "spec.partitions: should be a valid integer"),
        (HEAD + "  rate: 5\n  rates: [5]", "set rate or rates, not both"),
        (HEAD + "  rates: [5, x]", r"spec.rates\[1\]: should be a valid integer"),
        (HEAD + "  rates: 5", "spec.rates: must be a list"),
        (HEAD + "  recordSize: 15", "spec.recordSize: should be greater than or equal to 16"),
        (HEAD + "  recordSize: 100.5", "is not a whole number of bytes"),
        (HEAD + "  maxBytes: 5s", "spec.maxBytes: 's' is not a unit of size"),
        (HEAD + "  fault: {brokr: 1}", r"unknown field spec.fault.brokr; did you mean broker\?"),
        (HEAD + "  fault: true", "spec.fault: must be a mapping"),
        (HEAD + "  thresholds: [{metrc: x}]", r"thresholds\[0\].metrc; did you mean metric"),
        (HEAD + "  thresholds: [{metric: records.lost}]", "give min, max or both"),
        (HEAD + "  thresholds: [{metric: records.lost, min: 2, max: 1}]", "min 2 is above max 1"),
        (HEAD + "  thresholds: [{metric: records.lost, max: nan}]", "finite number"),
        (HEAD + "  thresholds: [{metric: queueing, max: 0}]", "is not a figure of the result"),
        (
            HEAD + "  thresholds: [{metric: endToEnd.latency.p99, max: 1}]",
            r"did you mean endToEnd.latencyMs.p99\?",
        ),
        ("rate: 5\nlinger: 1ms\nmessageSize: 100", "unknown field messageSize"),
        ("rate: 5\n---\nrate: 6", "found 2 documents"),
        ("# nothing", "the file is empty"),
        ("rate 5", "expected a mapping of fields"),
        (HEAD + "  recordSize: 1KB", "spec.recordSize: 'KB' is not a unit of size"),
        (HEAD + "  acks: 2", "spec.acks: should be '0', '1' or 'all'"),
        (HEAD + "  preset: slow", "spec.preset: should be 'quick'"),
        (HEAD + "  - rate: 5", "spec must be a mapping"),
        (HEAD + "\trate: 5", "line 5: has a tab"),
        ("# a\xa0b\nrate:\xa05\nkeys: 1", "line 2: has a no-break space"),
        (f"{HEAD}---\n{HEAD}", "expected one document with kind: StreamBenchmark, found 2"),
        ("kind: StreamCluster", "with kind: StreamBenchmark, but found StreamCluster"),
        (b"\x80\x00", "not YAML text"),
    ],
)
def test_a_wrong_file_gets_one_line_with_the_cause(plan_of, content, message):
    with pytest.raises(BenchmarkError, match=message) as refusal:
        plan_of(content)
    assert "benchmark.yaml: " in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("written", "size"),
    [("1500", 1500), ("2Ki", 2048), ("1.5 MiB", 1_572_864), ("3kB", 3000), ("2GB", 2 * 10**9)],
)
def test_sizes(plan_of, written, size):
    assert plan_of(f"maxBytes: {written}").max_bytes == size


def assigned(preset, *assignments):
    return requested_plan(flags={"preset": preset}, assignments=assignments)


def test_the_higher_layer_chooses_between_alternatives():
    plan = assigned("ladder", "duration=3s", "rate=max")
    assert (plan.pace, plan.rates, plan.duration, plan.records) == ("max", [], 3, None)
    assert plan.warmup_records == 100_000
    assert "duration 3s (preset: records 100000)" in plan.notes[0]

    plan = assigned("omb-max", "rate=7", "rates=[1, 2]", "warmupRecords=0")
    assert (plan.pace, plan.rates, plan.warmup, plan.warmup_records) == ("fixed", [1, 2], 0, 0)
    assert not plan.settings.keys() & {"rate", "warmup"}


def test_later_files_win_and_mappings_merge(tmp_path):
    one, two = tmp_path / "one.yaml", tmp_path / "two.yaml"
    one.write_text("keys: 1\nproducers: 2\nfault: {broker: 2}\ntopicConfig: {a: 1, b: 1}")
    two.write_text("keys: 3\nfault: {at: 4s}\ntopicConfig: {b: 2}")
    plan = requested_plan([one, two], {"preset": "omb-100k"}, ["topicConfig.c.d=x,y"])
    assert (plan.name, plan.partitions, plan.keys, plan.producers) == ("omb-100k", 32, 3, 2)
    assert (plan.fault.broker, plan.fault.at) == (2, 4)
    assert plan.topic_config == {"min.insync.replicas": "1", "a": "1", "b": "2", "c.d": "x,y"}
    assert requested_plan([one], assignments=["fault=null"]).fault is None


def test_a_fault_comes_after_a_third_of_the_measured_time():
    assert assigned("quick", "fault={}", "rounds=2").settings["fault"] == {"broker": 0, "at": "20s"}
    assert assigned("quick", "fault.broker=1", "records=15000").fault.at == 1


def test_thresholds():
    plan = assigned("quick", "thresholds=[{metric: produce.latencyMs.p999, max: '2.5'}]")
    assert plan.thresholds == [Threshold("produce.latencyMs.p999", None, 2.5)]


def test_an_existing_topic_is_neither_configured_nor_committed_to():
    plan = assigned("quick", "topic=2024", "topicConfig.retention.ms=1", "workers=20")
    assert (plan.topic, plan.topic_config, plan.commit_interval) == ("2024", {}, 0)
    assert "Not used with an existing topic: topicConfig." in plan.notes


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("quick partitions", "write FIELD=VALUE"),
        ("quick partitons=1", "did you mean partitions"),
        ("quick rates=[1", "--set rates: line 1"),
        ("quick topic=a/b", "topic: String should match"),
        ("perf-test rate=search", "rate: search needs reading: live, not afterwards"),
        ("omb-max backlog=1Gi", "backlog needs a number as rate, not max"),
        ("omb-max burst=5", "rate: max needs burst: 1"),
        ("ladder backlog=1Gi", "backlog needs duration in place of records"),
        ("quick backlog=1Gi reading=afterwards", "backlog needs reading: live"),
        ("quick backlog=10", "less than one record"),
        ("ladder driver=kafka-perf", "kafka-perf cannot be used with rates"),
        ("quick driver=kafka-perf workers=2", "kafka-perf needs workers: 1, not 2"),
        ("quick driver=kafka-perf topic=t", "kafka-perf cannot be used with topic"),
        ("quick shards=[2]", "shards is for driver: disk"),
        ("disk reading=live", "disk needs reading: afterwards"),
        ("disk workers=2", "disk needs workers: 1"),
        ("echo workers=3", "echo needs workers: 1 or 2"),
        ("echo subscriptions=2", "echo needs subscriptions: 1"),
        ("echo topic=t", "echo cannot be used with topic"),
        ("ladder topic=t", "an existing topic needs flush: never"),
        ("quick workers=13", r"13 workers cannot share 1 topic\(s\) of 12 partition"),
        ("ladder recordSize=63", "protobuf needs a recordSize of 64"),
        ("quick acks=1 idempotent=true", "idempotent needs acks: all, not 1"),
        ("quick unixSocket=true", "unixSocket needs driver: native, not columnar"),
        ("quick driver=librdkafka polling=busy", "librdkafka needs polling: events, not busy"),
        ("quick inFlight=6", "at most 5 requests in flight"),
        ("quick topicConfig.min.insync.replicas=4", "no write could be acknowledged"),
        ("quick topicConfig.min.insync.replicas=all", "'all' is not a whole number"),
        ("quick fault.at=30s", "measured for only 30s"),
        ("ladder fault={}", "fault needs one rate"),
        ("echo fault={}", "fault needs a number or max as rate"),
        ("perf-test fault={}", "fault needs reading: live"),
    ],
)
def test_what_cannot_run_is_refused_with_the_cause(given, message):
    with pytest.raises(BenchmarkError, match=message):
        assigned(*given.split())


def test_the_operators_spec_gives_the_same_plan():
    theirs = StreamBenchmarkSpec.model_validate({"cluster": "c", "preset": "ladder", "keys": 2})
    assert make_plan(theirs) == assigned("ladder", "keys=2")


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
    assert plan_of(example.read_bytes()).name == "quick"


def test_the_models_and_the_command_line_import_no_driver():
    code = (
        "import sys, streamcluster_bench.command, streamcluster_cli.bench;"
        "print(*{'aiokafka', 'confluent_kafka', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
