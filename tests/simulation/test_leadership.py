"""Who leads when brokers die, hang or cannot hear each other. `recover` checks for loss."""

import pytest

from streamcluster_broker.metadata.state import NO_NODE
from streamcluster_broker.metadata.topic_changes import GrowTopic
from streamcluster_broker.runtime import Lane
from streamcluster_wire.errors import ErrorCode
from tests.simulation.scene import TOPIC, A, B, C, D


@pytest.mark.parametrize("victims", [[A], [C], [A, B, C]], ids=["leader", "controller", "all"])
def test_a_kill_under_load_loses_and_repeats_nothing(scene, victims):
    scene.writer.keep_sending(0.005)
    scene.run(0.3)
    for victim in victims:
        scene.machines[victim].kill()
    before = len(scene.committed)
    scene.run(1)
    assert len(victims) == 3 or len(scene.committed) > before + 10
    scene.writer.stop_sending()
    scene.recover()
    assert scene.committed == list(scene.writer.acknowledged)


def test_a_paused_leader_acknowledges_nothing_under_its_old_epoch(scene):
    producers = [scene.producer(TOPIC, acks=acks) for acks in (1, -1)]
    for producer in producers:
        producer.pinned_to = A
    scene.run(0.1)
    scene.machines[A].pause()
    scene.wait_for_leader(B)
    for producer in producers:
        producer.send()
    scene.run(0.5)
    scene.machines[A].resume()
    scene.run(5)
    assert not any(producer.acknowledged for producer in producers)
    scene.recover()


@pytest.mark.parametrize("controller", [A, C])
def test_a_leader_cut_off_from_its_peers_stops_and_deposes_no_one(stage, controller):
    scene = stage(controller=controller)
    strict, loose = scene.producer(TOPIC), scene.producer(TOPIC, acks=1)
    strict.pinned_to = loose.pinned_to = A
    scene.cut([A], [B, C])
    strict.send()
    loose.keep_sending(0.1)
    scene.run(3)
    accepted = len(loose.acknowledged)
    scene.assert_settles()
    assert (strict.acknowledged, len(loose.acknowledged)) == ({}, accepted)
    assert scene.state.isr == (B, C)
    assert scene.store.state.controller != A
    scene.write()
    loose.stop_sending()
    scene.recover()


def test_a_controller_that_loses_its_peers_a_moment_apart_fences_neither(stage):
    scene = stage(controller=A)
    epoch = scene.state.leader_epoch
    scene.cut([A], [B])
    scene.run(0.4)
    scene.cut([A], [C])
    for _ in range(400):
        scene.run(0.01)
        assert not scene.store.state.brokers[B].fenced
    assert (scene.state.isr, scene.state.leader_epoch) == ((B, C), epoch + 1)
    scene.recover()


def test_a_leader_that_reaches_neither_peers_nor_store_stops_serving(scene):
    scene.cut([A], [B, C])
    scene.store.unreachable_from.add(A)
    scene.run(2)
    loose = scene.producer(TOPIC, acks=1)
    loose.pinned_to = A
    loose.send()
    scene.run(5)
    assert scene.leads(A)
    assert not loose.acknowledged
    scene.recover()


@pytest.mark.parametrize("controller", [A, B, C])
@pytest.mark.parametrize(
    "cut",
    [([A], [B], True), ([B, C], [A], False), ([A], [B, C], False)],
    ids=["only A-B", "A cannot receive", "A cannot send"],
)
def test_leadership_settles_under_a_partial_cut(stage, controller, cut):
    scene = stage(controller=controller, config={"auto.leader.rebalance.enable": True})
    scene.writer.keep_sending(0.5)
    scene.cut(*cut)
    scene.assert_settles(15)
    scene.writer.stop_sending()
    scene.write()
    scene.recover()


def test_four_brokers_split_evenly_and_one_side_goes_on(stage):
    scene = stage(brokers=4, controller=C)
    scene.cut([A, D], [B, C])
    scene.assert_settles()
    assert [broker.id for broker in scene.store.state.live_brokers()] == [B, C]
    scene.write()
    scene.recover()


def test_a_leader_cut_only_from_the_controller_learns_that_it_no_longer_leads(stage):
    scene = stage(brokers=4, controller=D)
    scene.store.unreachable_from.add(A)
    scene.cut([A], [D])
    scene.wait_for_leader(B)
    scene.run(1)
    assert not scene.leads(A)
    scene.assert_settles()
    scene.recover()


def test_a_lone_survivor_serves_reads_and_refuses_safe_writes(scene):
    scene.machines[A].kill()
    scene.machines[C].kill()
    scene.wait_for_leader(B)
    late_reader = scene.consumer(TOPIC)
    scene.writer.send()
    scene.run(3)
    assert late_reader.position == len(scene.committed) == 1
    assert scene.writer.errors[-1] == ErrorCode.NOT_ENOUGH_REPLICAS
    scene.recover()


def test_one_hung_shard_fails_its_whole_broker_over(stage):
    scene = stage(shards=2)
    scene.machines[A].processes[1].pause()
    scene.wait_for_leader(B)
    scene.write()
    assert not scene.store.state.is_live(A)
    scene.recover()


def test_leadership_returns_to_the_preferred_broker_without_losing_acks_1(stage):
    scene = stage(config={"auto.leader.rebalance.enable": True})
    scene.restart(A)
    scene.wait_for_leader(B)
    scene.network.delays[B, A] = 0.05
    loose = scene.producer(TOPIC, acks=1)
    loose.keep_sending(0.01)
    scene.run_until(lambda: not scene.replica(TOPIC, 0, B).leader.accepts_writes, "the handover")
    scene.machines[B].processes[0].stall(Lane.STORE, 1.5)
    scene.wait_for_leader(A)
    loose.stop_sending()
    scene.recover()
    assert set(loose.acknowledged) <= set(scene.committed)


def test_a_change_of_shards_moves_replicas_but_no_data(scene):
    scene.create_topic("wide", partitions=6)
    for machine in scene.machines:
        machine.shard_count = 2
        machine.terminate()
        scene.run_until(lambda machine=machine: machine.exits, "a stop")
        assert machine.exits == [None]
        scene.recover()
    nodes = {n for p in scene.store.state.topics["wide"].partitions for n in p.replicas}
    assert nodes == {0, 1, 2, 1000, 1001, 1002}


def test_after_a_clean_stop_of_all_the_last_to_stop_leads_alone(scene):
    for machine in scene.machines:
        machine.terminate()
        scene.run_until(lambda machine=machine: machine.exits, "a stop")
    assert scene.state.leader == NO_NODE
    scene.machines[C].start()
    scene.wait_for_leader(C)
    scene.recover()


def test_an_idle_cluster_writes_nothing(scene):
    stored = scene.store.stored
    scene.run(30)
    assert scene.store.stored is stored


def test_a_broker_that_clients_cannot_reach_yet_leads_no_new_partition(stage):
    scene = stage(config={"auto.leader.rebalance.enable": True})
    waiting = [scene.machines[broker].processes[0].shard.replicas.unreached for broker in (A, C)]
    for unreached in waiting:
        unreached.add(B)
    scene.create_topic("new", assignments=((B, C, A),))
    scene.create_topic("lone", assignments=((B,),))
    assert not scene.commit(GrowTopic(name="new", count=2, assignments=((B, A, C),))).error
    scene.run(5)
    places = [("new", 0), ("new", 1), ("lone", 0)]
    assert [scene.partition(*place).leader for place in places] == [C, A, B]
    for unreached in waiting:
        unreached.clear()
    scene.run_until(lambda: {scene.partition(*p).leader for p in places} == {B}, "B to lead")
