"""A leader that is paused or cut off, and so does not know that it has been replaced."""

import time
from contextlib import ExitStack

import pytest

from streamcluster_broker.metadata.state import broker_of
from streamcluster_wire.errors import ErrorCode
from tests.faults.probe import ACKS_ALL, Probe
from tests.faults.rig import BROKERS, Rig, others
from tests.harness.cluster import wait_until
from tests.harness.replicas import start_load, stored_log, wait_for_equal_logs

REFUSALS = (ErrorCode.NOT_LEADER_OR_FOLLOWER, ErrorCode.NETWORK_EXCEPTION)
# A broker that hears no one acts alone 3.5 session timeouts later, unless it is answered.
LONGER_THAN_AN_APPEAL_SECONDS = 9


def probed_partition(rig, broker):
    rig.create_topic("probed", 3)
    return rig.led_by(broker, "probed")[0]


def assert_nowhere(rig, probe, partition, value):
    logs = {stored_log(rig, broker, probe.topic_id, partition) for broker in BROKERS}
    assert len(logs) == 1
    assert b"before" in min(logs)
    assert value not in min(logs)


@pytest.mark.parametrize("can_learn", [True, False], ids=["connected", "alone"])
def test_a_leader_paused_past_the_timeout_acknowledges_nothing_on_resuming(tmp_path, can_learn):
    # So that it is never given its partitions back, and could acknowledge only as of old.
    config = {"auto.leader.rebalance.enable": False}
    with Rig(tmp_path, config=config) as rig, start_load(rig.start_all()) as load:
        partition = probed_partition(rig, 1)
        with ExitStack() as held:
            probes = {a: held.enter_context(Probe(rig, "probed", partition)) for a in (1, ACKS_ALL)}
            assert not any(probe.write(b"before", acks) for acks, probe in probes.items())
            load.wait_for_progress()

            rig.pause(1)
            if not can_learn:
                # Now, or the news would be waiting in its sockets.
                rig.network.cut(1, others(1))
            rig.wait_fenced(1)
            load.wait_for_progress()
            # These wait in its sockets, to be the first that it sees.
            for acks, probe in probes.items():
                probe.send(b"stale", acks)
            if not can_learn:
                held.enter_context(rig.store_locked())
            rig.resume(1)
            for probe in probes.values():
                assert probe.answer() in REFUSALS

        rig.network.heal()
        rig.wait_whole()
        load.wait_for_progress()
        load.check()
        wait_for_equal_logs(rig)
        assert_nowhere(rig, probe, partition, b"stale")


@pytest.mark.parametrize("is_controller", [True, False], ids=["controller", "other"])
def test_a_leader_cut_off_from_its_peers_stops_acknowledging_and_deposes_no_one(rig, is_controller):
    controller = rig.register().controller
    lone = controller if is_controller else others(controller)[0]
    partition = probed_partition(rig, lone)
    with (
        start_load(rig) as load,
        Probe(rig, "probed", partition) as all_acks,
        Probe(rig, "probed", partition) as one_ack,
    ):
        assert not all_acks.write(b"before")
        load.wait_for_progress()
        before = rig.partitions()

        rig.network.cut(lone, others(lone))
        cut_at = time.monotonic()
        all_acks.send(b"unreplicated")
        refusal = wait_until(lambda: one_ack.write(b"unreplicated", 1), "acks=1 to stop", 10)
        assert refusal in REFUSALS
        assert all_acks.answer() in REFUSALS

        rig.wait_fenced(lone)
        settled = rig.register()
        while time.monotonic() < cut_at + LONGER_THAN_AN_APPEAL_SECONDS:
            load.wait_for_progress()
            assert all_acks.write(b"unreplicated") in REFUSALS
            assert one_ack.write(b"unreplicated", 1) in REFUSALS
        state = rig.register()
        assert [broker.id for broker in state.live_brokers()] == others(lone)
        assert state.controller_epoch == settled.controller_epoch
        for old, new in zip(before, rig.partitions(), strict=True):
            assert new.leader_epoch == old.leader_epoch + (broker_of(old.leader) == lone)

        rig.network.heal()
        rig.wait_whole()
        load.wait_for_progress()
        load.check()
    wait_for_equal_logs(rig)
    assert_nowhere(rig, all_acks, partition, b"unreplicated")
