"""kcat and the Java client."""

import pytest

from streamcluster_wire.batch import HEADER_SIZE, read_header

# The first test that needs Kafka's jars fetches them.
pytestmark = pytest.mark.timeout(600)

CODECS = {"gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
# Long and repetitive, since librdkafka sends a batch plain if compressing would not shrink it.
LINES = [f"{number} {'payload ' * 50}" for number in range(500)]
JAVA_SNAPPY_MAGIC = b"\x82SNAPPY\x00"


def read_in_group(programs, topic):
    return programs.kcat("-G", topic, "-X", "auto.offset.reset=earliest", "-e", topic)


def test_kcat_resumes_where_its_group_stopped(programs, admin):
    topic = admin.create_topic(partitions=6)
    for turn in ("first", "second"):
        values = [f"{turn}-{number}" for number in range(100)]
        programs.kcat("-P", "-t", topic, "-K", ":", lines=[f"{v}:{v}" for v in values])
        assert sorted(read_in_group(programs, topic)) == sorted(values)


@pytest.mark.parametrize("codec", CODECS)
def test_kcats_batches_arrive_compressed(programs, admin, codec):
    topic = admin.create_topic(partitions=1)
    programs.kcat("-P", "-t", topic, "-z", codec, lines=LINES)
    assert read_header(admin.first_batch(topic)).compression == CODECS[codec]
    assert programs.kcat("-C", "-t", topic, "-e") == LINES


def test_java_and_librdkafka_read_each_others_snappy(programs, admin):
    from_java, from_kcat = admin.create_topic(partitions=1), admin.create_topic(partitions=1)
    programs.java("produce", from_java, "snappy", lines=LINES)
    programs.kcat("-P", "-t", from_kcat, "-z", "snappy", lines=LINES)
    for topic, framed in ((from_java, True), (from_kcat, False)):
        batch = admin.first_batch(topic)
        assert read_header(batch).compression == CODECS["snappy"]
        assert batch.startswith(JAVA_SNAPPY_MAGIC, HEADER_SIZE) == framed
    assert programs.kcat("-C", "-t", from_java, "-e") == LINES
    assert programs.java("consume", from_kcat, str(len(LINES))) == LINES


def test_java_reads_each_record_once_through_rebalances(programs, admin):
    topic = admin.create_topic(partitions=4)
    read = [line.split() for line in programs.java("rebalance", topic)]
    phases = ("alone", "together", "after")
    sent = [f"{phase}-{number}" for phase in phases for number in range(100)]
    assert sorted(value for _, value in read) == sorted(sent)
    readers = [{who for who, value in read if value.startswith(phase)} for phase in phases]
    assert readers == [{"first"}, {"first", "second"}, {"second"}]
    assert admin.committed(topic) == [75] * 4


@pytest.mark.usefixtures("streamcluster_only")
def test_java_says_why_it_cannot_use_transactions(programs):
    output = "\n".join(programs.java("transaction", "payments", succeeds=False))
    assert "StreamCluster does not support transactions" in output
