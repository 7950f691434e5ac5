"""One replica's flushed data is damaged, and that replica leads."""

import pytest

from tests.faults.damage import cut_file, flip_bit, flip_bit_in_a_value
from tests.faults.rig import BROKERS, others
from tests.harness.cluster import wait_until
from tests.harness.replicas import PARTITIONS, TOPIC, segments, start_load, stored_log

DAMAGED = 0


class Written:
    """An idle cluster, and the bytes that each of its logs should hold."""

    def __init__(self, rig):
        with start_load(rig) as load:
            load.wait_for_progress(3000)
            load.check()
        self.rig = rig
        self._load = load
        self.topic_id = rig.register().topics[TOPIC].id
        self.logs = self.logs_of(DAMAGED)

    def logs_of(self, broker):
        return [stored_log(self.rig, broker, self.topic_id, p) for p in range(PARTITIONS)]

    def damage(self, harm, partitions=range(PARTITIONS)):
        for partition in partitions:
            (file,) = segments(self.rig, DAMAGED, self.topic_id, partition)
            harm(file, file.stat().st_size // 2)
        assert self.logs_of(DAMAGED) != self.logs

    def assert_peers_hold_no_damage(self):
        for peer in others(DAMAGED):
            assert all(map(bytes.startswith, self.logs, self.logs_of(peer)))

    def wait_mended(self):
        def is_mended():
            self.assert_peers_hold_no_damage()
            return all(self.logs_of(broker) == self.logs for broker in BROKERS)

        wait_until(is_mended, "every replica to hold the bytes that were written")
        self.rig.wait_whole()
        assert "no longer counts as in sync" in self.rig.log(DAMAGED)

    def check_reads(self):
        """Read everything afresh: every acknowledged value must be there, and nothing else."""
        self._load.read_afresh(dict.fromkeys(range(PARTITIONS), 1), "afterwards")
        assert self._load.errors == []
        assert self._load.history.anomalies("afterwards") == []


def stop_with_the_damaged_last(rig):
    """Brokers 2 and 0 are then known to hold everything, and the first of them to return leads."""
    for broker in (1, 2, DAMAGED):
        assert rig.stop(broker) == 0


def test_a_flipped_bit_on_the_leader_is_never_copied_and_is_mended_from_a_peer(rig):
    written = Written(rig)
    stop_with_the_damaged_last(rig)
    written.damage(flip_bit_in_a_value)
    rig.disks[1].replace()
    rig.start(DAMAGED)
    wait_until(lambda: len(rig.led_by(DAMAGED)) == PARTITIONS, "the damaged broker to lead")
    # Broker 1 must copy it all, and has only the damaged leader to copy from.
    rig.start(1)
    wait_until(
        lambda: "cannot copy" in rig.log(1) or "damage" in rig.log(DAMAGED), "the damage to be met"
    )
    written.assert_peers_hold_no_damage()
    rig.start(2)
    written.wait_mended()
    written.check_reads()


def test_a_cut_file_on_the_first_broker_to_return_cuts_no_peer_and_is_mended_from_one(rig):
    written = Written(rig)
    stop_with_the_damaged_last(rig)
    written.damage(cut_file)
    rig.start(DAMAGED)
    wait_until(lambda: "no longer counts as in sync" in rig.log(DAMAGED), "the damage to be found")
    for broker in others(DAMAGED):
        rig.start(broker)
    written.wait_mended()
    assert not any("cutting the log" in rig.log(peer) for peer in others(DAMAGED))
    written.check_reads()


@pytest.mark.parametrize("harm", [flip_bit, cut_file])
def test_damage_under_a_running_leader_reaches_no_reader_and_is_mended_from_a_peer(rig, harm):
    written = Written(rig)
    # A restart, so that the broker has not itself just written and checked these bytes.
    assert rig.stop(DAMAGED) == 0
    rig.wait_whole()
    wait_until(lambda: len(rig.led_by(DAMAGED)) == PARTITIONS // 3, "its partitions to return")
    written.damage(harm, rig.led_by(DAMAGED))
    written.check_reads()
    written.wait_mended()
