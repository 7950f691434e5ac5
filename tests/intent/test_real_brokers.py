"""The admin port and live settings, on broker processes with two shards each."""

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
)
from typer.testing import CliRunner

from streamcluster_broker.observe.http import MAX_BODY_BYTES
from streamcluster_cli.admin import app
from streamcluster_wire.messages.configs import DescribeConfigsRequest, DescribeConfigsResource
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.requests import batch_of, produce_request

RATE = "leader.replication.throttled.rate"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    config = {"num.partitions": 7, "log.paced.writeback": False}
    with LocalCluster(tmp_path_factory.mktemp("intent"), 2, 2, config) as cluster:
        cluster.start_all().create_topic("t", 4)
        yield cluster


def described(cluster, node, kind=4, name=None):
    asked = DescribeConfigsResource(
        resource_type=kind, resource_name=str(node) if name is None else name
    )
    (result,) = cluster.call(DescribeConfigsRequest(resources=[asked]), node=node).results
    return {one.name: (one.value, ConfigSource(one.config_source).name) for one in result.configs}


def put_in_force(cluster, settings):
    assert cluster.intend(settings=settings) == (200, "done")
    wanted = {name: (value, "DYNAMIC_DEFAULT_BROKER_CONFIG") for name, value in settings.items()}
    wait_until(
        lambda: all(described(cluster, node, name="") == wanted for node in (0, 1, 1000, 1001)),
        "every shard to have the settings",
    )


def send_to_each_partition(cluster, size):
    errors, producer = set(), Producer({"bootstrap.servers": cluster.bootstrap})
    for partition in range(4):
        note = lambda error, _: errors.add(error and error.code())  # noqa: E731
        producer.produce("t", bytes(size), partition=partition, on_delivery=note)
    assert producer.flush(60) == 0
    return errors


def test_settings_change_on_every_shard_without_a_restart(cluster):
    assert send_to_each_partition(cluster, 5000) == {None}
    put_in_force(cluster, {"message.max.bytes": "2000", "min.insync.replicas": "1"})
    assert send_to_each_partition(cluster, 5000) == {KafkaError.MSG_SIZE_TOO_LARGE}
    broker, topic = described(cluster, 1001), described(cluster, 1001, 2, "t")
    assert broker["num.partitions"] == ("1", "DEFAULT_CONFIG")
    assert broker["log.paced.writeback"] == ("false", "STATIC_BROKER_CONFIG")
    assert topic["min.insync.replicas"] == ("1", "DYNAMIC_DEFAULT_BROKER_CONFIG")
    assert cluster.register().topics["t"].min_isr == 1
    put_in_force(cluster, {"num.partitions": "3"})
    assert send_to_each_partition(cluster, 5000) == {None}
    cluster.create_topic("new", partitions=-1)
    assert len(cluster.register().topics["new"].partitions) == 3


def test_the_disk_reserve_and_retention_change_too(cluster):
    topic_id = cluster.create_topic("aging")

    def write():
        request = produce_request("aging", topic_id, {0: batch_of(b"x", timestamp_ms=1)}, acks=1)
        response = cluster.call(request, node=cluster.leader("aging"))
        return response.responses[0].partition_responses[0]

    put_in_force(cluster, {"log.dir.min.free.bytes": str(2**60)})
    wait_until(lambda: write().error_code == KafkaError.KAFKA_STORAGE_ERROR, "a refusal")
    ages = {"log.retention.ms": "1", "log.roll.ms": "1", "log.retention.check.interval.ms": "50"}
    put_in_force(cluster, ages)
    wait_until(lambda: write().log_start_offset > 0, "old records to go")


def test_only_throttles_change_through_kafkas_protocol(cluster):
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap})

    def alter(name, value, operation=AlterConfigOpType.SET, **options):
        entry = ConfigEntry(name, value, incremental_operation=operation)
        resource = ConfigResource("broker", "1001", incremental_configs=[entry])
        admin.incremental_alter_configs([resource], **options)[resource].result()

    alter(RATE, "1000")
    alter(RATE, "2000", validate_only=True)
    assert cluster.register().dynamic_config == {1001: {RATE: "1000"}}
    assert described(cluster, 1001)[RATE] == ("1000", "DYNAMIC_BROKER_CONFIG")
    for name, value, cause in ((RATE, "-1", "at least 0"), ("num.partitions", "2", "spec.config")):
        with pytest.raises(KafkaException, match=cause):
            alter(name, value)
    alter(RATE, None, AlterConfigOpType.DELETE)
    assert cluster.register().dynamic_config == {}


def test_an_intent_is_read_leniently_and_written_once(cluster):
    body = b'\xef\xbb\xbf{"brokers": "2",\r\n"settings": {"log.retention.ms": 6.048e8}}'
    assert cluster.admin(0, "PUT", "/intent", body) == (200, "done")
    view = cluster.view()
    assert (view.intent.brokers, view.intent.settings) == (2, {"log.retention.ms": "604800000"})
    assert cluster.admin(1, "PUT", "/intent", body) == (200, "done")
    assert cluster.register().revision == view.revision


@pytest.mark.parametrize(
    ("request_line", "body", "code", "cause"),
    [
        ("PUT /intent", b"", 400, "truncated"),
        ("PUT /intent", b"[]", 400, "Expected `object`"),
        ("PUT /intent", b'{"\xff": 1}', 400, "UTF-8"),
        ("PUT /intent", b'{"broker": 1}', 400, "unknown field 'broker'"),
        ("PUT /intent", b'{"racks": {"x": "a"}}', 400, "racks"),
        ("PUT /intent", b'{"format": 2}', 409, "formats up to 1"),
        pytest.param("PUT /intent", b" " * 4 * MAX_BODY_BYTES, 413, "at most", id="long"),
        ("GET /intent", None, 405, "PUT"),
        ("POST /forget", None, 400, "broker"),
        ("POST /forget?broker=1", None, 409, "still wanted"),
        ("POST /forget?broker=7", None, 200, "done"),
    ],
)
def test_answers_are_one_line(cluster, request_line, body, code, cause):
    answer = cluster.admin(0, *request_line.split(), body)
    assert (answer[0], cause in answer[1], "\n" in answer[1]) == (code, True, False), answer


def test_there_may_be_no_format_to_raise(cluster):
    arguments = ["raise-format", "--config", str(cluster.folder.settings_file(0))]
    assert "has format 1, the newest" in CliRunner().invoke(app, arguments).output


def test_a_broker_that_may_be_out_of_date_tells_nothing(cluster):
    cluster.pause(1)
    with cluster.store_locked():
        wait_until(lambda: cluster.admin(0, "GET", "/cluster")[0] == 409, "the lease to end")
        assert "may be out of date" in cluster.intend(brokers=2)[1]
    cluster.resume(1)
    wait_until(lambda: cluster.admin(0, "GET", "/cluster")[0] == 200, "a new lease")
