"""Unlike a kill, a power cut takes with it whatever was not flushed."""

import time
from contextlib import suppress

from streamcluster_wire.batch import check_crc
from streamcluster_wire.errors import BatchError
from tests.faults.rig import BROKERS
from tests.harness.replicas import PARTITIONS, TOPIC, start_load, stored_log, wait_for_equal_logs

# Logs are flushed about once a second. The rest allows for a busy machine.
UNFLUSHED_SECONDS = 3


def whole_batches(log):
    """The length of the log without a torn end."""
    end = 0
    with suppress(BatchError):
        while end < len(log):
            end += check_crc(log, end).size
    return end


def log_sizes(rig, broker, topic=TOPIC):
    topic_id = rig.register().topics[topic].id
    return [whole_batches(stored_log(rig, broker, topic_id, p)) for p in range(PARTITIONS)]


def test_a_power_cut_on_one_broker_loses_nothing(rig):
    with start_load(rig) as load:
        lost = []
        for broker in BROKERS:
            load.wait_for_progress(1000)
            held = sum(log_sizes(rig, broker))
            rig.cut_power(broker)
            lost.append(held - sum(log_sizes(rig, broker)))
            # The first stays away until it is replaced; the others return before they are missed.
            if broker == 0:
                load.wait_for_progress()
            rig.wait_whole()
        load.wait_for_progress()
        load.check()
    assert max(lost) > 0
    wait_for_equal_logs(rig)


def test_a_power_cut_on_all_three_loses_nothing_with_flush_messages_1(rig):
    with start_load(rig, {"flush.messages": 1}) as load:
        for _ in range(2):
            load.wait_for_progress(1000)
            rig.cut_power(*BROKERS)
            rig.wait_whole()
        load.wait_for_progress()
        load.check()
    wait_for_equal_logs(rig)


def check_a_cut_on_all_three(rig, topic):
    """Returns how many acknowledged records it took."""
    with start_load(rig, topic=topic) as load:
        load.wait_for_progress(1000)
        must_survive = set(load.history.acknowledged)
        time.sleep(UNFLUSHED_SECONDS)
        rig.cut_power(*BROKERS)
        # A client that retried would write over the evidence.
        load.abandon()
        kept = [log_sizes(rig, broker, topic) for broker in BROKERS]
        rig.wait_whole()
        wait_for_equal_logs(rig, topic)
        load.read_afresh(dict.fromkeys(range(PARTITIONS), 1))

    history = load.history
    survivors = history.seen_by("final")
    assert must_survive <= survivors
    # With no gap in what is left, all that was lost is the end of each log.
    assert [found for found in history.anomalies("final") if not found.startswith("lost")] == []
    # What any one disk kept, all have now.
    assert log_sizes(rig, 0, topic) == [max(sizes) for sizes in zip(*kept, strict=True)]
    return len(history.acknowledged.keys() - survivors)


def test_a_power_cut_on_all_three_loses_only_the_unflushed_window_and_the_logs_agree(rig):
    # A cut that comes just after every flush takes nothing, and shows nothing.
    assert any(check_a_cut_on_all_three(rig, f"events-{attempt}") for attempt in range(4))
