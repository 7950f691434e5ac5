"""kcat, whose librdkafka is as old as the system's, and the codecs."""

import pytest

from streamcluster_wire.batch import HEADER_SIZE, read_header
from tests.harness.cluster import wait_until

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


def test_java_and_librdkafka_read_each_others_snappy(programs, admin, client_named):
    java = client_named("java")
    from_java, from_kcat = admin.create_topic(partitions=1), admin.create_topic(partitions=1)
    java.ask("produce", from_java, 1, "snappy", *LINES)
    programs.kcat("-P", "-t", from_kcat, "-z", "snappy", lines=LINES)
    for topic, framed in ((from_java, True), (from_kcat, False)):
        batch = admin.first_batch(topic)
        assert read_header(batch).compression == CODECS["snappy"]
        assert batch.startswith(JAVA_SNAPPY_MAGIC, HEADER_SIZE) == framed
    assert programs.kcat("-C", "-t", from_java, "-e") == LINES
    read = []
    java.ask("join", "reader", from_kcat, "classic")
    wait_until(lambda: read.extend(java.ask("poll", "reader")) or len(read) >= len(LINES), "all")
    java.ask("leave", "reader")
    assert read == LINES
