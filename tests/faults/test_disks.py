"""A disk fills, or fails a flush."""

from itertools import count

import pytest

from streamcluster_broker.metadata.state import broker_of
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.topics import DeleteTopicsRequest
from tests.faults.disk import MIB
from tests.faults.probe import ACKS_ALL, Probe
from tests.faults.rig import BROKERS
from tests.harness.cluster import wait_until
from tests.harness.replicas import start_load, stored_log, wait_for_equal_logs
from tests.harness.requests import values_in


def value(name, size):
    return f"<{name}>".encode().ljust(size, b".")


def test_disks_that_a_topic_fills_refuse_writes_clearly_until_it_is_deleted(rig):
    pids = [rig.pid(broker) for broker in BROKERS]
    rig.create_topic("bulk")
    with start_load(rig) as load, Probe(rig, "bulk") as bulk:
        load.wait_for_progress()
        acknowledged, numbers = [], count()
        # The free space is an estimate, so a write may still fit just after one was refused.
        for acks in (ACKS_ALL, ACKS_ALL, 1):
            while not (error := bulk.write(value(number := next(numbers), MIB // 2), acks)):
                acknowledged.append(value(number, 10))
            assert error == ErrorCode.KAFKA_STORAGE_ERROR
            assert "delete a topic" in bulk.message
        assert len(acknowledged) > 400
        held = values_in(stored_log(rig, broker_of(bulk.node), bulk.topic_id, 0))
        assert [each[:10] for each in held] == acknowledged
        assert all(disk.free_bytes() for disk in rig.disks)

        deletion = DeleteTopicsRequest(topic_names=["bulk"], timeout_ms=30_000)
        assert rig.call(deletion, version=5).responses[0].error_code == 0
        wait_until(lambda: min(d.free_bytes() for d in rig.disks) > 200 * MIB, "free space")
        load.wait_for_progress()
        rig.wait_whole()
        load.check()
    wait_for_equal_logs(rig)
    assert [rig.pid(broker) for broker in BROKERS] == pids


def test_a_disk_that_another_file_fills_to_the_last_block_loses_nothing(rig):
    rig.create_topic("probed")
    with start_load(rig) as load, Probe(rig, "probed") as probe:
        full = broker_of(probe.node)
        pid = rig.pid(full)
        load.wait_for_progress()
        with rig.disks[full].filled():
            assert probe.write(value("refused", MIB // 2)) == ErrorCode.KAFKA_STORAGE_ERROR
            assert "disk" in probe.message or "space" in probe.message
            # A new topic makes it save its metadata and open logs, with no room for either.
            rig.create_topic("later", 3)
        load.wait_for_progress()
        rig.wait_whole()
        with Probe(rig, "probed") as again:
            assert not again.write(b"accepted")
        load.check()
    wait_for_equal_logs(rig)
    assert rig.pid(full) == pid
    for broker in BROKERS:
        assert values_in(stored_log(rig, broker, probe.topic_id, 0)) == [b"accepted"]


def test_a_batch_behind_one_that_a_full_disk_refused_is_not_called_out_of_order(rig):
    """librdkafka would take a new epoch, and repeat what its other partitions had in flight."""
    topic_id = rig.create_topic("probed")
    values = [b"first", value("second", MIB // 2), b"third"]
    with Probe(rig, "probed") as probe:

        def write(sequence):
            fields = {"producer_id": 7, "producer_epoch": 0, "base_sequence": sequence}
            return probe.write(values[sequence], **fields)

        assert not write(0)
        with rig.disks[broker_of(probe.node)].filled():
            assert write(1) == ErrorCode.KAFKA_STORAGE_ERROR
            assert write(2) in (ErrorCode.KAFKA_STORAGE_ERROR, ErrorCode.NOT_ENOUGH_REPLICAS)
        wait_until(lambda: not write(1), "room for the second batch")
        assert not write(2)
    assert values_in(stored_log(rig, 0, topic_id, 0)) == values


@pytest.mark.parametrize(("replicas", "acks"), [(1, 1), (3, ACKS_ALL)], ids=["alone", "replicated"])
def test_a_failed_flush_is_not_acknowledged_and_never_counts_as_done(rig, replicas, acks):
    """The kernel keeps the pages that it failed to write, as if they were on the disk."""
    topic_id = rig.create_topic("flushed", rf=replicas, config={"flush.messages": 1})
    # Large, to need more than the blocks that ext4 has already set aside for the file.
    before, doomed, after = value("before", 100), value("doomed", MIB // 2), value("after", 10_000)
    with Probe(rig, "flushed") as probe:
        failing = broker_of(probe.node)
        assert not probe.write(before, acks)
        with rig.disks[failing].failing_writes():
            assert probe.write(doomed, acks)
            # A second flush would succeed.
            assert probe.write(b"next", acks)
            wait_until(lambda: failing not in rig.running(), "the broker to give up")
    last_words = rig.log(failing).splitlines()[-5:]
    assert any("No space left" in line or "Input/output error" in line for line in last_words)

    # It restarts, as a pod would, over the same page cache.
    rig.wait_whole()
    with Probe(rig, "flushed") as probe:
        wait_until(lambda: not probe.write(after, acks), "a write to succeed")
    believed = stored_log(rig, failing, topic_id, 0)
    rig.cut_power(failing)
    on_disk = stored_log(rig, failing, topic_id, 0)
    assert on_disk == believed, "bytes below an acknowledged, flushed record are not on the disk"
    assert values_in(on_disk) in ([before, after], [before, doomed, after])
