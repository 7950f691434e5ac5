"""What becomes of records when logs differ. Every step is also checked by the invariants."""

import pytest

from streamcluster_broker.metadata.state import NO_NODE
from streamcluster_broker.metadata.topic_changes import DeleteTopic
from streamcluster_broker.runtime import Lane
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.records import read_records
from tests.simulation.invariants import stored_bytes
from tests.simulation.scene import TOPIC, A, B, C


def values_on(scene, node):
    log = stored_bytes(scene.machines[node].disk, scene.log(node))
    return [record.value for record in read_records(log)]


def test_a_record_above_a_restarted_followers_high_watermark_survives(scene):
    scene.machines[C].kill()
    scene.wait_for_isr(A, B)
    m2 = scene.write()
    assert scene.log(B).high_watermark < scene.log(B).end_offset
    scene.restart(B)
    scene.machines[A].wipe()
    scene.machines[C].start()
    scene.recover()
    assert m2[0] in values_on(scene, A)


def test_a_record_above_a_followers_high_watermark_survives_two_quick_elections(scene):
    m2 = scene.write()
    assert scene.log(C).high_watermark < scene.log(C).end_offset
    scene.machines[A].kill()
    scene.run_until(lambda: scene.replica(TOPIC, 0, C).partition.leader == B, "C to follow B")
    scene.machines[B].kill()
    scene.wait_for_leader(C)
    assert m2[0] in values_on(scene, C)
    scene.recover()


def test_logs_end_up_equal_after_a_leader_that_lost_a_record_writes_another(scene):
    scene.invariants.may_lose = True
    scene.machines[C].kill()
    scene.wait_for_isr(A, B)
    scene.machines[B].processes[0].stall(Lane.FLUSH, 10)
    m2 = scene.write()
    scene.run(2)
    scene.machines[A].cut_power()
    scene.machines[B].cut_power(keep_nothing_unflushed=True)
    for broker in (B, C):
        scene.machines[broker].start()
    scene.run(10)
    assert scene.state.leader == NO_NODE
    rescue = scene.machines[B].agent.rescue
    plan = rescue.give_up_plan(None)
    (offline,) = plan.partitions
    assert (offline.awaited_brokers, offline.end_offset) == ((A,), 1)
    rescue.give_up(None, plan.digest, lambda _: None)
    scene.wait_for_isr(B, C)
    m3 = scene.producer(TOPIC).send()
    scene.run(1)
    scene.recover()
    assert values_on(scene, A)[1] == m3[0] != m2[0]


def test_leadership_flips_with_a_tail_that_the_other_never_saw(scene):
    scene.cut([A], [B, C])
    first_tail = scene.write_unreplicated(A)
    scene.wait_for_leader(B)
    scene.cut([B], [C])
    second_tail = scene.write_unreplicated(B)
    scene.machines[A].kill()
    scene.machines[B].kill()
    scene.wait_for_leader(C)
    scene.heal()
    scene.machines[A].start()
    scene.wait_for_isr(A, C)
    scene.hand_over(A)
    scene.write(3)
    scene.recover()
    assert not set(first_tail + second_tail) & set(values_on(scene, B))


def test_a_new_leaders_unreplicated_tail_is_hidden_until_it_is_replicated(scene):
    scene.cut([A], [C])
    scene.writer.send()
    scene.run_until(lambda: scene.log(B).end_offset == 2, "B to have the record")
    scene.network.delays[C, B] = 0.4
    scene.machines[A].kill()
    scene.wait_for_leader(B)
    scene.run_until(lambda: scene.reader.position == 2, "the record to be read")
    assert scene.log(C).end_offset == 2
    scene.recover()


@pytest.mark.parametrize("wiped", [[C], [A], [A, B]], ids=["a follower", "broker 0", "two"])
def test_wiped_brokers_of_an_idle_cluster_catch_up(scene, wiped):
    cluster_id = scene.store.state.cluster_id
    for broker in wiped:
        scene.machines[broker].wipe()
    scene.start()
    scene.wait_for_isr(A, B, C)
    assert [values_on(scene, node) for node in (A, B, C)] == [scene.committed] * 3
    assert scene.store.state.cluster_id == cluster_id
    scene.recover()


def test_a_late_request_to_add_a_since_wiped_follower_is_refused(scene):
    scene.machines[B].kill()
    scene.wait_for_isr(A, C)
    scene.store.unreachable_from.add(A)
    scene.machines[B].start()
    scene.run(2)
    assert scene.machines[A].processes[0].shard.oldest_proposal_age() > 1
    scene.machines[B].wipe()
    scene.cut([A], [B])
    scene.machines[B].start()
    scene.run(0.5)
    scene.store.unreachable_from.clear()
    scene.run_until(lambda: not scene.machines[A].processes[0].shard.oldest_proposal_age(), "it")
    assert scene.state.isr == (A, C)
    scene.machines[A].kill()
    assert scene.wait_for_leader(B, C) == C
    scene.recover()


@pytest.mark.parametrize("loss", ["cut_power", "wipe"])
def test_the_last_in_sync_replica_is_not_preferred_once_it_has_lost_data(scene, loss):
    scene.machines[A].processes[0].stall(Lane.FLUSH, 60)
    scene.machines[B].terminate()
    scene.wait_for_isr(A, C)
    last = scene.write()
    scene.machines[C].terminate()
    scene.wait_for_isr(A)
    scene.run(1)
    getattr(scene.machines[A], loss)()
    for broker in (A, B):
        scene.machines[broker].start()
    scene.run(10)
    assert scene.state.leader == NO_NODE
    scene.machines[C].start()
    assert scene.wait_for_leader(A, B, C) == C
    scene.recover()
    assert last[0] in values_on(scene, A)


def test_a_leader_that_lost_its_tail_and_returns_first_does_not_lead_alone(scene):
    scene.machines[A].processes[0].stall(Lane.FLUSH, 60)
    last = scene.write()
    scene.machines[A].cut_power(keep_nothing_unflushed=True)
    for broker in (B, C):
        scene.machines[broker].kill()
    scene.machines[A].start()
    scene.run(15)
    assert not scene.leads(A)
    scene.recover()
    assert last[0] in values_on(scene, A)


def test_a_disk_that_was_replaced_is_refused(scene):
    old_disk = scene.machines[B].disk
    scene.machines[B].wipe()
    scene.recover()
    new_disk, scene.machines[B].disk = scene.machines[B].disk, old_disk
    scene.restart(B)
    scene.run(1)
    assert "was replaced by" in scene.machines[B].exits[-1]
    scene.machines[B].disk = new_disk
    scene.recover()


def test_another_clusters_disk_is_refused(scene):
    other = type(scene)(99)
    own_disk, scene.machines[B].disk = scene.machines[B].disk, other.machines[B].disk
    scene.restart(B)
    scene.run(10)
    assert "but this broker's disk to cluster" in scene.machines[B].agent.why_not_ready()
    assert not scene.store.state.is_live(B)
    scene.write()
    scene.machines[B].kill()
    scene.machines[B].disk = own_disk
    scene.recover()


@pytest.mark.parametrize(
    ("victims", "config"),
    [([A], {}), ([B], {}), ([A, B, C], {"flush.messages": 1})],
    ids=["the leader", "a follower", "all, flushing"],
)
def test_a_power_cut_loses_nothing(stage, victims, config):
    scene = stage(topic_config=config)
    scene.writer.keep_sending(0.01)
    scene.run(0.5)
    for victim in victims:
        scene.machines[victim].cut_power(keep_nothing_unflushed=True)
    scene.writer.stop_sending()
    scene.recover()
    assert values_on(scene, A) == list(scene.writer.acknowledged)


def test_a_power_cut_on_all_loses_only_the_unflushed_window(scene):
    scene.invariants.may_lose = True
    scene.writer.keep_sending(0.02)
    scene.run(2)
    older = list(scene.committed)
    scene.run(1.2)
    for machine in scene.machines:
        machine.cut_power()
    scene.writer.stop_sending()
    scene.recover()
    assert values_on(scene, A)[: len(older)] == older


@pytest.mark.parametrize("cut", [False, True], ids=["flipped bit", "cut file"])
@pytest.mark.parametrize("segment_ms", [100, 10**9], ids=["many segments", "one segment"])
def test_damage_on_a_replica_that_then_leads_is_mended_from_a_peer(stage, cut, segment_ms):
    scene = stage(topic_config={"segment.ms": segment_ms})
    for _ in range(5):
        scene.write(3)
        scene.run(1.1)
    replica = scene.replica(TOPIC, 0, A)
    # A stops last, and cleanly, so it is the one to lead when it returns.
    for broker in (C, B, A):
        scene.machines[broker].terminate()
        scene.run_until(lambda broker=broker: scene.machines[broker].exits, "a stop")
    assert scene.damage(replica, cut=cut)
    scene.machines[A].start()
    reader = scene.consumer(TOPIC)
    scene.run(3)
    scene.machines[C].wipe()
    scene.start()
    scene.run_until(lambda: reader.position == len(scene.committed), "everything to be read")
    scene.recover()
    assert values_on(scene, A) == values_on(scene, C) == scene.committed


def test_a_partition_whose_folder_is_gone_does_not_lead(scene):
    folder = scene.log(A).folder
    for broker in (C, B, A):
        scene.machines[broker].terminate()
        scene.run_until(lambda broker=broker: scene.machines[broker].exits, "a stop")
    scene.machines[A].disk.remove_folder(folder)
    scene.machines[A].disk.damaged.add(folder)
    scene.machines[A].start()
    scene.run(5)
    assert not scene.leads(A)
    scene.recover()


def test_a_full_disk_acknowledges_nothing_until_there_is_room(scene):
    scene.machines[A].disk.is_full = True
    scene.writer.errors.clear()
    scene.writer.send()
    scene.run(2)
    assert len(scene.writer.acknowledged) == 1
    assert set(scene.writer.errors) == {ErrorCode.KAFKA_STORAGE_ERROR}
    scene.recover()


def test_a_leader_that_cannot_open_its_log_hands_over(stage):
    scene = stage(config={"auto.leader.rebalance.enable": True})
    scene.machines[A].disk.is_full = True
    scene.create_topic("new", assignments=((A, B, C),))
    producer = scene.producer("new")
    producer.send()
    scene.run_until(lambda: producer.acknowledged, "a write")
    assert (scene.partition("new").leader, scene.partition("new").leader_epoch) == (B, 1)
    scene.recover()


def test_a_failed_flush_ends_the_broker_and_is_not_tried_again(stage):
    scene = stage(topic_config={"flush.messages": 1})
    scene.machines[A].disk.fails_next_flush = True
    scene.write()
    assert "a log failed" in scene.machines[A].exits[0]
    assert scene.state.leader == B
    scene.recover()


def test_a_topic_made_again_while_a_broker_is_down_has_no_old_records(scene):
    old_folder = scene.log(C).folder
    scene.machines[C].kill()
    scene.dismiss(scene.writer)
    scene.consumers.pop().stop()
    assert not scene.commit(DeleteTopic(name=TOPIC)).error
    scene.create_topic(TOPIC, assignments=((C, A, B),))
    scene.writer = scene.producer(TOPIC)
    scene.recover()
    assert values_on(scene, C) == list(scene.writer.acknowledged)
    with pytest.raises(FileNotFoundError):
        scene.machines[C].disk.find(old_folder)


def test_a_follower_away_for_longer_than_retention_rejoins(stage):
    scene = stage(topic_config={"retention.ms": 3000, "segment.ms": 500})
    scene.machines[C].kill()
    scene.writer.keep_sending(0.2)
    scene.run(10)
    scene.writer.stop_sending()
    assert scene.log(A).start_offset > 1
    scene.recover()
    assert values_on(scene, C)[-1] == scene.committed[-1]
    assert scene.committed[0] not in values_on(scene, C)


def test_a_follower_away_for_longer_than_tombstones_are_kept_forgets_the_key(stage):
    compacted = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0}
    scene = stage(topic_config={**compacted, "segment.ms": 500, "delete.retention.ms": 2000})

    def keys_on(node):
        log = stored_bytes(scene.machines[node].disk, scene.log(node))
        return {record.key for record in read_records(log)}

    scene.machines[C].kill()
    scene.write(key=b"first", tombstone=True)
    for _ in range(12):
        scene.run(1)
        scene.write(key=b"other")
    assert keys_on(A) == {b"other"}
    scene.start()
    scene.wait_for_isr(A, B, C)
    assert keys_on(C) == {b"other"}


def test_a_retry_after_a_lost_reply_and_a_failover_gets_the_first_offset(scene):
    (value,) = scene.writer.send()
    scene.run_until(lambda: len(scene.committed) == 2, "the commit")
    scene.machines[A].kill()
    assert scene.writer.unacknowledged
    scene.recover()
    assert (scene.writer.acknowledged[value], scene.committed.count(value)) == (1, 1)


def test_a_producers_second_batch_does_not_overtake_its_refused_first(scene):
    producer = scene.producer(TOPIC)
    scene.run(0.1)
    scene.machines[A].disk.is_full = True
    scene.network.delays[A, None] = 1
    first = producer.send()
    scene.run(0.005)
    scene.machines[A].disk.is_full = False
    second = producer.send()
    scene.recover()
    assert scene.committed[1:3] == first + second
