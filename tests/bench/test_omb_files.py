import re
from pathlib import Path

import pytest

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.request import requested_plan

WORKLOAD = (Path(__file__).parent / "samples" / "omb-workload.yaml").read_text()
DRIVER = (Path(__file__).parent / "samples" / "omb-driver.yaml").read_text()
SMALL = "topics: 1\npartitionsPerTopic: 1\nmessageSize: 32\ntestDurationMinutes: 1\n"


@pytest.fixture
def plan_of(tmp_path):
    def load(*contents, **flags):
        (tmp_path / "workloads").mkdir(exist_ok=True)
        paths = [tmp_path / "workloads" / f"{n}.yaml" for n in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode())
        return requested_plan(paths, flags)

    return load


def test_a_workload_and_a_driver_file(plan_of):
    plan = plan_of(WORKLOAD, DRIVER)
    expected = {
        "name": "Orders, two topics",
        "topics": 2,
        "partitions": 6,
        "keys": 10_000,
        "record_size": 200,
        "random_share": 0.25,
        "subscriptions": 3,
        "consumers": 4,
        "producers": 5,
        "rates": [12_000],
        "backlog": 2 << 30,
        "backlog_drain_ratio": 0.9,
        "warmup": 120,
        "duration": 600,
        "replication_factor": 2,
        "topic_config": {"min.insync.replicas": "1", "retention.ms": "600000"},
        "bootstrap": "kafka-0.invalid:9092,kafka-1.invalid:9092",
        "acks": "1",
        "idempotent": False,
        "linger": 0.02,
        "batch_size": 32_768,
        "in_flight": 8,
        "compression": "zstd",
        "commit_interval": 2,
        "partition_fetch_size": 2 << 20,
        "fetch_min_size": 64,
        "fetch_wait": 0.1,
        "poll_records": 250,
        "notes": [
            "Not used from the OMB workload: randomizedPayloadPoolSize.",
            "reset is ignored: a run removes only the topics and groups that it made.",
            "Not used from the OMB driver file: request.timeout.ms, buffer.memory.",
        ],
    }
    assert {name: getattr(plan, name) for name in expected} == expected


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"\ufeff{text}",
        lambda text: re.sub(r"(?m)^(\w+): ([0-9.]+|true)$", r'\1: "\2"', text),
        lambda text: re.sub(r"(?m)(\w)$", r"\1  ", text),
    ],
    ids=["crlf", "bom", "quoted", "trailing spaces"],
)
def test_ordinary_variations_give_the_same_plan(plan_of, saved):
    assert plan_of(saved(WORKLOAD), saved(DRIVER)) == plan_of(WORKLOAD, DRIVER)


@pytest.mark.parametrize(
    ("rate", "pace"), [(0, "search"), (9_999_999, "fixed"), (10**7, "max"), (10**9, "max")]
)
def test_the_producer_rate(plan_of, rate, pace):
    plan = plan_of(f"{SMALL}producerRate: {rate}")
    assert (plan.pace, plan.warmup, plan.keys) == (pace, 60, 0)


def test_the_flag_replaces_the_files_bootstrap_even_if_that_is_a_template(plan_of):
    template = DRIVER.replace("kafka-0.invalid", "{{ brokers }}")
    assert plan_of(template, bootstrapServers="mine:1").bootstrap == "mine:1"


def test_a_payload_file(plan_of, tmp_path):
    workload = f"{SMALL}payloadFile: order.data"
    assert "order.data was not found" in plan_of(workload).notes[0]

    (tmp_path / "order.data").write_bytes(bytes(range(32)))
    assert plan_of(workload).sample_value == bytes(range(32))
    resized = plan_of(workload, recordSize="64")
    assert resized.sample_value is None
    assert "payloadFile is not used" in resized.notes[0]
    with pytest.raises(BenchmarkError, match="has 32 bytes, but messageSize is 33"):
        plan_of(workload.replace("32", "33"))


def test_a_forks_own_key_is_a_note(plan_of):
    assert plan_of(f"{SMALL}logIntervalMillis: 5").notes == [
        "Not used from the OMB workload: logIntervalMillis."
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (WORKLOAD.replace("consumerPer", "consumersPer"), "did you mean consumerPerSubscription"),
        (DRIVER.replace("producerConfig", "producerConfigs"), "did you mean producerConfig"),
        (f"{WORKLOAD}rate: 5", "rate is not a key of an OMB workload file; use --set"),
        (WORKLOAD.replace("Minutes: 10", "Minutes: 10m"), "testDurationMinutes: .* no unit"),
        (WORKLOAD.replace("Minutes: 10", "Minutes: 0"), "testDurationMinutes: must be longer"),
        (WORKLOAD.replace("Size: 200", "Size: 8"), "messageSize: .* or equal to 16"),
        (WORKLOAD.replace("12000", "-1"), "producerRate: should be a number"),
        (WORKLOAD.replace("KEY_ROUND_ROBIN", "ZIPF"), "keyDistributor: should be one of"),
        (DRIVER.replace("ms: 20", "ms: 20ms"), "producerConfig: linger.ms: .* no unit"),
        (DRIVER.replace("acks=1", "acks=2"), "producerConfig: acks: should be"),
        ("name: P\ndriverClass: a.PulsarDriver\nclient: {}", "driverClass is PulsarDriver"),
    ],
    ids=lambda value: value[:20] if "\n" not in value else "",
)
def test_a_mistake_is_named_as_the_file_spells_it(plan_of, content, message):
    with pytest.raises(BenchmarkError, match=message):
        plan_of(content)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("security.protocol=SASL_SSL", "needs a user name and a password"),
        ('sasl.jaas.config=Plain required password="hunter2";', "needs a user name"),
        ("ssl.keystore.location=hunter2.jks", "A JKS or PKCS #12 store cannot be used"),
        ("bootstrap.servers=me:hunter2@kafka:1", "@kafka:1' is not a bootstrap address"),
    ],
)
def test_unusable_security_is_refused_and_no_secret_is_shown(plan_of, line, named):
    with pytest.raises(BenchmarkError, match=named) as refusal:
        plan_of(DRIVER.replace("security.protocol=PLAINTEXT", line))
    assert "hunter2" not in str(refusal.value)


def test_an_unused_settings_value_is_not_kept(plan_of):
    plan = plan_of(DRIVER.replace("buffer.memory=1000000", 'basic.auth=hunter2\n  "hunter2";'))
    assert "basic.auth, a line of producerConfig" in plan.notes[-1]
    assert "hunter2" not in repr(plan)
