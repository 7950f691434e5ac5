"""The store times out, goes away, or loses the register."""

import pytest

from streamcluster_broker.errors import RefusedError
from streamcluster_broker.metadata.topic_changes import GrowTopic
from tests.simulation.scene import TOPIC, A, B, C


@pytest.mark.parametrize("fate", ["now", "later", "never"])
def test_a_swap_that_times_out_changes_things_once(scene, fate):
    scene.store.timeout_rate, scene.store.timeout_fates = 1, (fate,)
    scene.network.wire.call_later(1, scene.heal)
    revision = scene.store.state.revision
    # Applied twice, it would be refused the second time.
    assert scene.commit(GrowTopic(name=TOPIC, count=2)).error == 0
    scene.run(5)
    assert scene.counts["swaps timed out"]
    assert scene.store.state.revision == revision + 1


def test_a_follower_added_by_a_swap_that_the_leader_has_not_heard_of_has_every_record(scene):
    scene.machines[C].kill()
    scene.wait_for_isr(A, B)
    scene.machines[C].start()
    scene.run_until(lambda: scene.store.state.is_live(C), "C to register")
    scene.store.timeout_rate, scene.store.timeout_fates = 1, ("now",)
    scene.wait_for_isr(A, B, C)
    scene.store.timeout_rate = 0
    scene.store.unreachable_from.update([A, B, C])
    scene.network.delays[A, C] = 0.3
    scene.write()
    assert scene.replica(TOPIC, 0, A).partition.isr == (A, B)
    assert scene.log(C).end_offset == 2
    scene.machines[A].wipe()
    scene.recover()


def test_a_leader_that_restarts_while_the_store_is_away_serves_nothing(scene):
    scene.store.unreachable_from.update([A, B, C])
    scene.machines[A].cut_power()
    scene.machines[A].start()
    loose = scene.producer(TOPIC, acks=1)
    loose.send()
    scene.run(10)
    assert not scene.leads(A)
    assert not loose.acknowledged
    assert "the store is unreachable" in scene.machines[A].agent.why_not_ready()
    scene.recover()


def test_traffic_goes_on_without_the_store_until_a_broker_fails_too(scene):
    scene.store.unreachable_from.update([A, B, C])
    for _ in range(12):
        scene.run(5)
        scene.write()
    scene.machines[B].kill()
    scene.writer.send()
    scene.run(10)
    assert scene.writer.unacknowledged
    scene.store.unreachable_from.clear()
    scene.write()
    scene.recover()


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
@pytest.mark.parametrize("back_to", [None, 0], ids=["deleted", "put back"])
def test_a_lost_register_is_restored_from_the_copies(scene, back_to, running):
    before = scene.store.state
    if not running:
        for machine in scene.machines:
            machine.kill()
    scene.store.put(b"" if back_to is None else scene.store.history[back_to])
    scene.start()
    scene.run_until(lambda: scene.store.state is not before, "a restoration")
    after = scene.store.state
    assert (after.cluster_id, after.topics[TOPIC].id) == (before.cluster_id, scene.writer.topic_id)
    assert after.next_producer_id > before.next_producer_id
    assert scene.state.leader_epoch > before.topics[TOPIC].partitions[0].leader_epoch + 1
    scene.recover()


def test_an_emptied_register_and_a_wiped_first_broker_make_no_second_cluster(scene):
    cluster_id = scene.store.state.cluster_id
    for machine in scene.machines:
        machine.kill()
    scene.store.put(b"")
    scene.machines[A].wipe()
    scene.machines[A].start()
    scene.run(10)
    assert scene.store.stored.value == b""
    scene.recover()
    assert scene.store.state.cluster_id == cluster_id


def test_restoring_waits_for_every_copy_unless_a_person_says_so(scene):
    scene.machines[C].kill()
    scene.wait_for_isr(A, B)
    scene.store.put(b"")
    scene.run(20)
    scene.write()
    assert scene.store.stored.value == b""
    rescue = scene.machines[B].agent.rescue
    plan = rescue.restore_plan()
    assert (plan.absent_brokers, plan.discards_fork) == ((C,), False)
    with pytest.raises(RefusedError, match="has changed"):
        rescue.restore("another plan")
    rescue.restore(plan.digest)
    scene.run(3)
    assert scene.store.stored.value
    scene.write()
    scene.recover()


def test_brokers_that_see_a_fork_truncate_nothing(scene):
    scene.run_until(lambda: scene.machines[C].disk.load_metadata() == scene.store.stored.value, "C")
    old = scene.store.stored.value
    scene.machines[C].kill()
    scene.wait_for_isr(A, B)
    scene.write(5)
    scene.run(1)
    for broker in (A, B):
        scene.machines[broker].kill()
    scene.register_is_forged = True
    scene.store.put(old)
    scene.machines[C].start()
    scene.run(15)
    for broker in (A, B):
        scene.machines[broker].start()
    scene.run(15)
    for broker in (A, B):
        assert "has forked" in scene.machines[broker].agent.why_not_ready()
        assert not scene.log(broker)

    rescue = scene.machines[A].agent.rescue
    plan = rescue.restore_plan()
    assert (plan.absent_brokers, plan.discards_fork) == ((C,), True)
    rescue.restore(plan.digest)
    scene.wait_for_isr(A, B)
    scene.register_is_forged = False
    scene.machines[C].wipe()
    scene.recover()
    assert len(scene.committed) == 7
