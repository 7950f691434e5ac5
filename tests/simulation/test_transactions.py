"""Transactions and their coordinators. `recover` checks that none hangs or is torn."""

import pytest

from streamcluster_broker.metadata.partition_changes import TransferLeader
from streamcluster_broker.metadata.state import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from streamcluster_broker.metadata.topic_changes import DeleteTopic
from streamcluster_wire.errors import ErrorCode
from tests.simulation.scene import TOPIC, A, B, C, D
from tests.simulation.transaction_load import TransactionLoad
from tests.simulation.transactor import TIMEOUT_SECONDS, RefusedError

both_protocols = pytest.mark.parametrize("protocol", [1, 2], ids="V{}".format)


@pytest.fixture
def load(scene):
    """B is the coordinator of transactions and of groups."""
    return TransactionLoad(scene, TOPIC, assignments=((B, C, A),))


def begun(load, protocol):
    producer = load.transactor("app", protocol)
    producer.run(producer.initialize())
    producer.begin()
    return producer


def refusal(producer, work) -> ErrorCode:
    with pytest.raises(RefusedError) as refused:
        producer.run(work)
    return refused.value.code


def read(load) -> list[bytes]:
    return [value for value in load.readers[0].values if value.startswith(b"app")]


@both_protocols
def test_the_coordinator_dies_between_the_records_and_the_offsets(scene, load, protocol):
    producer = begun(load, protocol)
    values = producer.run(producer.write())
    scene.machines[B].kill()
    producer.run(producer.send_offsets())
    assert read(load) == []
    producer.run(producer.end(True))
    assert producer.run(producer.fetch_position()) == 1
    scene.run_until(lambda: read(load) == values, "the commit to be read")
    load.recover()


@both_protocols
def test_a_commit_is_finished_by_the_next_coordinator(scene, load, protocol):
    producer = begun(load, protocol)
    values = producer.run(producer.write())
    producer.run(producer.send_offsets())
    scene.machines[A].pause()
    scene.cut([B], [A])
    producer.run(producer.end(True))
    scene.machines[B].kill()
    producer.stop()
    load.recover()
    assert read(load)[: len(values)] == values


@both_protocols
def test_a_write_that_arrives_after_the_abort_opens_nothing(scene, load, protocol):
    producer = begun(load, protocol)
    producer.run(producer.write())
    _, late = producer.prepare(0)
    producer.run(producer.end(False))
    scene.run(0.5)
    end = scene.log(A).end_offset
    refusal(producer, producer.deliver(*late))
    assert (scene.log(A).last_stable_offset, scene.log(A).end_offset) == (end, end)
    load.recover()


@pytest.mark.parametrize("first_commits", [True, False])
def test_late_requests_of_one_transaction_leave_the_next_untouched(scene, load, first_commits):
    producer, copies = begun(load, 2), []
    producer.on_delivered = lambda *delivery: copies.append(delivery)
    producer.run(producer.write())
    producer.run(producer.send_offsets())
    producer.run(producer.end(first_commits))
    second = producer.begin()
    values = producer.run(producer.write())
    for copy in copies[:3]:
        refusal(producer, producer.deliver(*copy))
    scene.run(1)
    assert second.committed is None
    producer.run(producer.send_offsets())
    producer.run(producer.end(not first_commits))
    load.recover()
    assert (values[0] in read(load)) == (not first_commits)


@both_protocols
def test_a_zombie_is_fenced_across_a_failover(scene, load, protocol):
    zombie = begun(load, protocol)
    values = zombie.run(zombie.write())
    zombie.run(zombie.send_offsets())
    assert begun(load, protocol).position == 0
    scene.restart(A, B)
    for step in (zombie.write(), zombie.send_offsets(), zombie.end(True)):
        assert refusal(zombie, step) in (
            ErrorCode.INVALID_PRODUCER_EPOCH,
            ErrorCode.PRODUCER_FENCED,
        )
    load.recover()
    assert values[0] not in read(load)


@both_protocols
def test_a_timeout_outlives_its_coordinator_and_frees_the_readers(scene, load, protocol):
    producer = begun(load, protocol)
    producer.run(producer.write())
    behind = scene.write()
    scene.restart(B)
    scene.run(TIMEOUT_SECONDS / 2)
    assert behind[0] not in load.readers[0].values
    scene.run_until(lambda: behind[0] in load.readers[0].values, "the stable offset to move on")
    refusal(producer, producer.end(True))
    load.recover()


def test_a_new_coordinator_shows_no_offset_that_may_yet_be_lost(scene, load):
    producer, reader = begun(load, 2), load.transactor("app", 2)
    producer.run(producer.send_offsets())
    log = {node: scene.replica(OFFSETS_TOPIC, 0, node).log for node in (A, B, C)}
    end = log[B].end_offset
    producer.start(producer.end(True))
    scene.run_until(lambda: log[B].end_offset > end, "the marker")
    scene.cut([B, C], [A])
    scene.run_until(lambda: log[C].end_offset > end, "its copy")
    scene.machines[B].kill()
    scene.heal()
    scene.machines[A].pause()
    fetched = reader.start(reader.fetch_position())
    scene.run(10)
    assert [scene.partition(name).leader for name in (OFFSETS_TOPIC, TRANSACTIONS_TOPIC)] == [C, C]
    assert (log[C].high_watermark, fetched) == (end, [])
    scene.heal()
    scene.run_until(lambda: fetched == [1], "the offset")
    load.recover()


def test_a_replaced_coordinator_gives_no_stale_offset(scene, load):
    producer, reader = begun(load, 2), load.transactor("app", 2)
    producer.run(producer.send_offsets())
    producer.run(producer.end(True))
    scene.run(0.5)
    scene.cut([B], [A, C])
    scene.store.unreachable_from.add(B)
    # Safety must not rest on the end of its lease.
    stale = scene.machines[B].processes[0].shard
    scene.invariants.further_checks.append(lambda _: setattr(stale.dispatcher, "lease_until", 1e9))
    producer.begin()
    producer.run(producer.send_offsets())
    producer.run(producer.end(True))
    reader.leader_of = lambda *_: B
    fetched = reader.start(reader.fetch_position())
    scene.run(10)
    assert fetched == []
    del reader.leader_of
    scene.run_until(lambda: fetched == [2], "the new coordinator's offset")
    scene.invariants.further_checks.pop()
    load.recover()


def lag_behind(scene, broker):
    """Its shard hears of no new revision until the result is called."""
    shard, held = scene.machines[broker].processes[0].shard, []
    shard._apply, shard.replicas.step_down = held.append, lambda _state: None

    def catch_up():
        del shard._apply, shard.replicas.step_down
        shard._apply(held[-1])

    return catch_up


def test_a_coordinator_that_knows_only_a_deleted_namesake_lets_nothing_hang(scene, load):
    scene.scheduler.after_step = lambda _: None
    producer = begun(load, 2)
    scene.create_topic("reborn", assignments=((B,),))
    scene.run(0.5)
    catch_up = lag_behind(scene, B)
    scene.commit(DeleteTopic(name="reborn"))
    scene.create_topic("reborn", assignments=((A,),))
    scene.run(0.1)
    producer._topic = scene.store.state.topics["reborn"]
    producer.leader_of = lambda name, _: A if name == "reborn" else B

    def work():
        yield from producer.write()
        yield from producer.end(True)

    ended = producer.start(work())
    scene.run(0.3)
    catch_up()
    scene.run_until(lambda: ended, "the commit")
    scene.run(2)
    log = scene.replica("reborn", 0, A).log
    assert log.last_stable_offset == log.end_offset > 0


def test_a_replaced_coordinator_vouches_for_no_write_behind_its_successors_marker(stage):
    scene = stage(brokers=4, config={"replica.lag.time.max.ms": 1000})
    load = TransactionLoad(scene, TOPIC, assignments=((B, C, D),))
    scene.scheduler.after_step = lambda _: None
    for reader in (scene.reader, *load.readers):
        reader.stop()
    producer = begun(load, 1)
    producer.run(producer.write())
    _, (_, late, version) = producer.prepare(0)
    # A leads the records, and B was the coordinator. Neither hears that C has taken over.
    catch_ups = [lag_behind(scene, A), lag_behind(scene, B)]
    topic = scene.store.state.topics[TRANSACTIONS_TOPIC]
    scene.commit(TransferLeader(topic.name, topic.id, 0, topic.partitions[0].version, C), C)
    producer.leader_of = lambda *_: C
    producer.run(producer.end(False))
    scene.run(0.1)
    producer.run(producer.exchange(A, late, version))
    for catch_up in catch_ups:
        catch_up()
    scene.run(2)
    assert scene.log(A).last_stable_offset == scene.log(A).end_offset
