"""Each client produces, reads through rebalances, and commits and aborts transactions."""

from collections import defaultdict

import pytest

from tests.compat.clients import CLIENTS
from tests.compat.inspection import Groups, values_in
from tests.harness.cluster import wait_until

PARTITIONS = 4
COUNT = 40
SHARE = COUNT // PARTITIONS
# In Java 3.9 the new protocol is only a preview.
WITH_NEW_PROTOCOL = ("java", "confluent-kafka", "franz-go")

pytestmark = pytest.mark.parametrize(
    ("name", "protocol"),
    [(name, "classic") for name in CLIENTS] + [(name, "consumer") for name in WITH_NEW_PROTOCOL],
)


@pytest.fixture
def client(client_named, name):
    return client_named(name)


def numbered(prefix):
    return [f"{prefix}-{number}" for number in range(COUNT)]


def test_each_record_is_read_once_through_rebalances(client, protocol, admin, bootstrap):
    topic = admin.create_topic(PARTITIONS)
    groups = Groups(bootstrap)

    def read_by(members, codec):
        read = defaultdict(list)

        def polled():
            for member in members:
                read[member] += client.ask("poll", member)
            return sorted(value for values in read.values() for value in values)

        def is_balanced():
            assert polled() == []
            return groups.shares(topic) == (protocol, [PARTITIONS // len(members)] * len(members))

        wait_until(is_balanced, f"{members} to share the partitions")
        client.ask("produce", topic, PARTITIONS, codec, *numbered(codec))
        wait_until(lambda: len(polled()) >= COUNT, f"{members} to read everything")
        assert polled() == sorted(numbered(codec))
        return [len(read[member]) for member in members]

    client.ask("join", "first", topic, protocol)
    assert read_by(["first"], "gzip") == [COUNT]
    client.ask("join", "second", topic, protocol)
    assert read_by(["first", "second"], "lz4") == [COUNT // 2] * 2
    client.ask("leave", "first")
    assert read_by(["second"], "zstd") == [COUNT]
    client.ask("leave", "second")
    assert admin.committed(topic) == [3 * SHARE] * PARTITIONS


def test_a_transaction_commits_or_aborts_records_and_offsets(client, protocol, admin, bootstrap):
    source, target = admin.create_topic(PARTITIONS), admin.create_topic(PARTITIONS)

    def produce(topic, values):
        client.ask("produce", topic, PARTITIONS, "gzip", *values)
        return values

    def copy(ending, committed):
        client.ask("copy", "copier", target, COUNT, ending)
        offsets = [committed] * PARTITIONS
        wait_until(lambda: admin.committed(source) == offsets, f"the offsets {offsets}")

    produce(source, numbered("a"))
    client.ask("join_to_copy", "copier", source, protocol)
    copy("commit", SHARE)
    produce(source, numbered("b"))
    copy("abort", SHARE)
    copy("commit", 2 * SHARE)
    produce(source, numbered("c"))
    copy("abort", 2 * SHARE)
    client.ask("leave", "copier")

    # These can be read only once every transaction before them has ended.
    last = produce(target, numbered("last"))
    read = []
    client.ask("join", "reader", target, protocol)
    wait_until(lambda: read.extend(client.ask("poll", "reader")) or {*last} <= {*read}, "the end")
    client.ask("leave", "reader")

    committed = numbered("commit-a") + numbered("commit-b") + last
    aborted = numbered("abort-b") + numbered("abort-c")
    assert sorted(read) == sorted(committed)
    assert sorted(values_in(bootstrap, target, "read_uncommitted")) == sorted(committed + aborted)
    assert admin.committed(source) == [2 * SHARE] * PARTITIONS
