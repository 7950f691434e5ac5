"""Partitions that move, and brokers that come and go."""

import pytest

from streamcluster_broker.metadata.broker_changes import ForgetBroker
from streamcluster_broker.metadata.dynamic_config import AlterBrokerConfig
from streamcluster_broker.metadata.move_changes import CancelMove, MovePartition, PreferLeader
from streamcluster_broker.metadata.rebalancing import is_balanced, stranded
from streamcluster_broker.metadata.state import NO_NODE, node_id
from streamcluster_broker.metadata.topic_changes import AlterTopicConfig, ConfigEdit, Operation
from streamcluster_broker.runtime import Lane
from tests.simulation.scene import TOPIC, A, B, C, D, Scene

SLOW = {"rebalance.bytes.per.second": 10_000}


def request(scene, change, broker=B):
    outcome = scene.commit(change, broker)
    assert not outcome.error, outcome.message


def move(scene, *target, broker=B):
    request(scene, MovePartition(TOPIC, 0, target), broker)


def wait_for_replicas(scene, *nodes):
    scene.run_until(lambda: scene.state.replicas == nodes, f"the replicas {nodes}")


def wait_for_balance(scene):
    scene.settle(lambda: is_balanced(scene.store.state), "a balance")


def write_backlog(scene, kilobytes):
    writer = scene.producer(TOPIC, padding=1000)
    for _ in range(kilobytes // 2):
        writer.send(2)
    scene.run_until(lambda: not writer.unacknowledged, "the backlog to be written")
    return writer


def put_on_fourth(scene, kilobytes=0):
    """The partition is on A, B and D, and D leads it."""
    write_backlog(scene, kilobytes)
    move(scene, D, A, B)
    wait_for_replicas(scene, D, A, B)
    scene.hand_over(D)


def test_a_move_off_the_leader_loses_nothing_even_at_acks_1(stage):
    scene = stage(brokers=4)
    hasty = scene.producer(TOPIC, acks=1)
    hasty.keep_sending(0.01)
    scene.network.delays[A, None] = 0.03
    move(scene, D, B, C)
    assert (scene.state.replicas, scene.state.adding) == ((A, B, C, D), (D,))
    wait_for_replicas(scene, D, B, C)
    scene.run(0.5)
    hasty.stop_sending()
    scene.recover()
    assert scene.state.leader == D
    assert all(scene.committed[offset] == value for value, offset in hasty.acknowledged.items())
    assert not scene.folders(A)


def test_a_new_replica_is_not_missed_and_holds_back_no_readiness(stage):
    scene = stage(brokers=4)
    scene.cut([A], [D])
    move(scene, A, B, D)
    scene.restart(D)
    scene.start()
    assert scene.state.adding == (D,)
    assert not scene.state.is_under_replicated
    scene.recover()


def test_a_lone_replica_takes_writes_while_it_grows_and_then_needs_two(scene):
    move(scene, A)
    wait_for_replicas(scene, A)
    scene.cut([A], [C])
    move(scene, A, B, C)
    scene.write()
    scene.heal()
    scene.run_until(lambda: not scene.state.target, "the move to end")
    scene.machines[B].kill()
    scene.machines[C].kill()
    scene.writer.send()
    scene.run(10)
    assert scene.writer.unacknowledged
    scene.recover()


def test_what_was_flushed_is_flushed_on_the_new_replica_before_the_old_goes(scene):
    move(scene, A)
    wait_for_replicas(scene, A)
    scene.run_until(lambda: not scene.folders(B), "the removed log to go")
    scene.machines[B].processes[0].stall(Lane.FLUSH, 3)
    move(scene, B)
    wait_for_replicas(scene, B)
    scene.machines[B].cut_power(keep_nothing_unflushed=True)
    scene.recover()


def test_a_cancel_waits_while_the_minimum_isr_needs_a_new_replica(stage):
    scene = stage(brokers=5)
    scene.machines[4].kill()
    move(scene, A, D, 4)
    scene.wait_for_isr(A, B, C, D)
    scene.machines[B].disk.is_full = scene.machines[C].disk.is_full = True
    values = scene.write()
    scene.wait_for_isr(A, D)
    request(scene, CancelMove(TOPIC, 0))
    scene.run(3)
    assert scene.state.replicas == (A, B, C, D)
    scene.machines[A].wipe()
    scene.recover()
    assert scene.state.replicas == (A, B, C)
    assert values[0] in scene.committed


def test_a_cancel_does_not_wait_for_an_old_replica_that_is_down(stage):
    scene = stage(brokers=4, controller=B)
    scene.machines[C].kill()
    scene.cut([A], [D])
    move(scene, A, B, D)
    request(scene, CancelMove(TOPIC, 0))
    assert (scene.state.replicas, scene.state.target) == ((A, B, C), ())
    scene.recover()


def test_a_replica_that_is_removed_and_given_back_unseen_by_the_leader_counts_for_nothing(scene):
    scene.machines[A].processes[0].stall(Lane.COPY, 1.5)
    move(scene, A, B)
    scene.run_until(lambda: not scene.folders(C), "the removed log to go")
    move(scene, A, B, C)
    scene.recover()


def test_a_broker_that_was_down_deletes_what_moved_away(stage):
    scene = stage(brokers=4, controller=B)
    scene.machines[C].kill()
    move(scene, A, B, D)
    wait_for_replicas(scene, A, B, D)
    assert scene.folders(C)
    scene.recover()
    assert not scene.folders(C)


@pytest.mark.parametrize("by_way_of_removal", [False, True])
def test_a_shard_opens_a_log_only_once_its_sibling_has_let_go(stage, by_way_of_removal):
    scene = stage(shards=2)
    second = node_id(A, 1)
    move(scene, second, B, C)
    scene.wait_for_leader(second)
    scene.write()
    scene.machines[A].processes[1].stall(Lane.FILES, 0.8)
    if by_way_of_removal:
        move(scene, B, C)
        wait_for_replicas(scene, B, C)
    else:
        scene.machines[A].processes[1].pause()
    move(scene, A, B, C)
    scene.run(0.2)
    assert scene.log(A) is None
    scene.recover()
    assert scene.log(A).is_new == by_way_of_removal


def test_a_move_ends_though_the_shards_change_meanwhile(stage):
    scene = stage(brokers=4, shards=2)
    scene.cut([A], [D])
    move(scene, A, B, node_id(D, 1))
    scene.machines[D].shard_count = 1
    scene.restart(D)
    scene.recover()
    assert scene.state.replicas == (A, B, D)


def test_the_preferred_leader_takes_over_on_request_only(scene):
    move(scene, B, A, C)
    scene.run(5)
    assert scene.state.leader == A
    request(scene, PreferLeader(TOPIC, 0))
    scene.wait_for_leader(B)
    assert not scene.state.handing_back


@pytest.mark.parametrize(
    ("side", "owner", "listed", "is_throttled"),
    [
        ("leader", A, f"0:{A}", True),
        ("leader", NO_NODE, "*", True),
        ("follower", D, f"0:{D}", True),
        ("follower", D, f"1:{D}", False),
        ("follower", B, "*", False),
    ],
)
def test_a_throttle_slows_the_backlog_and_not_the_writes(side, owner, listed, is_throttled):
    scene = Scene(0, brokers=4)
    write_backlog(scene, 50).keep_sending(0.1)  # several times the rate
    rate = ConfigEdit(f"{side}.replication.throttled.rate", Operation.SET, "10000")
    request(scene, AlterBrokerConfig(node=owner, edits=(rate,)))
    edit = ConfigEdit(f"{side}.replication.throttled.replicas", Operation.SET, listed)
    request(scene, AlterTopicConfig(name=TOPIC, edits=(edit,)))
    began = scene.scheduler.now
    move(scene, A, B, D)
    wait_for_replicas(scene, A, B, D)
    seconds = scene.scheduler.now - began
    assert 4 < seconds < 8 if is_throttled else seconds < 1.5


def test_a_broker_that_no_one_has_as_a_seed_joins_is_filled_and_then_nothing_is_written(scene):
    scene.create_topic("wide", partitions=7)
    scene.add_machine().start()
    scene.run_until(lambda: D in scene.store.state.brokers, "the new broker")
    wait_for_balance(scene)
    assert len(scene.folders(D)) == 6
    scene.run(2)
    revision = scene.store.state.revision
    scene.run(20)
    assert scene.store.state.revision == revision
    scene.recover()


def test_a_stalled_drain_ends_though_the_leaving_broker_and_the_controller_are_killed(stage):
    scene = stage(brokers=4, config=SLOW, controller=B)
    put_on_fourth(scene, kilobytes=60)
    request(scene, scene.wish(3))
    scene.run(3)
    assert scene.state.adding == (C,)
    scene.machines[D].kill()
    scene.run(0.5)
    assert "still holds" in scene.commit(ForgetBroker(D), A).message
    scene.restart(B)
    wait_for_balance(scene)
    request(scene, ForgetBroker(D), A)
    scene.write()
    assert sorted(scene.state.isr) == [A, B, C]


def test_a_lone_copy_on_a_dead_leaving_broker_is_waited_for(stage):
    scene = stage(brokers=4)
    move(scene, D)
    wait_for_replicas(scene, D)
    scene.machines[D].kill()
    scene.run(1)
    request(scene, scene.wish(3))
    scene.run(10)
    assert stranded(scene.store.state) == [(TOPIC, 0, "it has no leader while broker 3 is down")]
    scene.recover()
    assert D not in scene.state.replicas


def test_a_change_of_mind_in_mid_drain_fills_the_broker_again(stage):
    scene = stage(brokers=4, config=SLOW)
    scene.create_topic("wide", partitions=7)
    put_on_fourth(scene, kilobytes=40)
    request(scene, scene.wish(3))
    scene.run(2)
    assert len(scene.folders(D)) == 1
    request(scene, scene.wish(4))
    scene.recover()
    assert len(scene.folders(D)) == 6


def test_a_move_to_a_broker_that_is_no_longer_wanted_turns_round(stage):
    scene = stage(brokers=4)
    scene.machines[D].kill()
    move(scene, A, B, D)
    request(scene, scene.wish(3))
    wait_for_replicas(scene, A, B, C)


def test_a_forgotten_broker_returns_with_its_old_disk_and_serves_nothing_stale(stage):
    scene = stage(brokers=4, controller=D)
    scene.create_topic("wide", partitions=3)
    put_on_fourth(scene)
    scene.cut([D], [A, B, C])
    (stale, _) = scene.write_unreplicated(D)
    scene.machines[D].kill()
    scene.heal()
    before = scene.store.state.brokers[D]
    request(scene, scene.wish(3))
    wait_for_balance(scene)
    request(scene, ForgetBroker(D))
    scene.write(5)

    request(scene, scene.wish(4))
    scene.recover()
    after = scene.store.state.brokers[D]
    assert after.incarnation > before.incarnation
    assert after.first_producer_id > before.first_producer_id
    move(scene, D, A, B)
    scene.recover()
    scene.hand_over(D)
    scene.consumer(TOPIC)
    scene.recover()
    assert stale not in scene.committed


def test_a_forgotten_broker_that_was_only_cut_off_ends(stage):
    scene = stage(brokers=4)
    request(scene, scene.wish(3))
    scene.cut([D], [A, B, C])
    scene.run_until(lambda: not scene.store.state.is_live(D), "the fence")
    request(scene, ForgetBroker(D))
    scene.run_until(lambda: scene.machines[D].exits, "the broker to end")
    assert scene.machines[D].exits == ["broker 3 has been removed from the cluster"]


def test_a_register_is_restored_without_a_forgotten_broker_and_with_a_new_one(stage):
    scene = stage(brokers=4)
    request(scene, scene.wish(3))
    scene.machines[D].kill()
    scene.run_until(lambda: not scene.store.state.is_live(D), "the fence")
    request(scene, ForgetBroker(D))
    scene.run(1)
    scene.store.put(b"")
    scene.run_until(lambda: scene.store.stored.value, "the register to be restored")

    new = scene.add_machine()
    new.start()
    scene.run(2)
    new.kill()
    scene.store.put(b"")
    scene.run(15)
    assert not scene.store.stored.value
    scene.recover()
