"""Who may use a transactional id: fencing, retries, timeouts, and epochs that run out."""

import pytest
from msgspec import structs

from streamcluster_broker.api import producer_ids
from streamcluster_broker.metadata.draft import Draft
from streamcluster_broker.transactions.transaction import LAST_EPOCH
from streamcluster_wire.errors import ErrorCode
from tests.coordinator.rig import BUMPING, CLASSIC, TIMEOUT, Producer, Rig, codes, identity
from tests.groups.rig import FakeCluster


def test_a_newcomer_fences_the_producer_before_it(rig, producer):
    assert (rig.producer().id, rig.describe().producer_epoch) == (producer.id, 1)
    assert codes(producer.add()) == ["PRODUCER_FENCED"]
    for call in (producer.init(), producer.add_offsets("g"), producer.end(False, BUMPING)):
        assert call.error == ErrorCode.PRODUCER_FENCED


def test_old_versions_are_fenced_with_the_code_that_they_know(rig, producer):
    rig.producer()
    assert codes(producer.add(version=1)) == ["INVALID_PRODUCER_EPOCH"]
    for call in (producer.init(3), producer.add_offsets("g", 1), producer.end(True, 1)):
        assert call.error == ErrorCode.INVALID_PRODUCER_EPOCH


def test_a_newcomer_is_answered_once_the_open_transaction_is_aborted(rig, producer):
    producer.add()
    rig.leaders.slow = True
    newcomer = Producer(rig).init()
    assert (newcomer.response, rig.state()) == (None, "PrepareAbort")
    zombie = producer.end(False, BUMPING)
    rig.leaders.answer()
    assert zombie.error == ErrorCode.PRODUCER_FENCED
    assert identity(newcomer) == (producer.id, 2)
    assert [(m.commit, m.epoch, m.version) for m in rig.leaders.written] == [(False, 1, 2)]


def test_a_fenced_producer_cannot_abort_its_successors_transaction(rig, producer):
    rig.producer().add()
    assert producer.init().error == ErrorCode.PRODUCER_FENCED
    assert rig.state() == "Ongoing"


@pytest.mark.parametrize("is_open", [False, True])
def test_a_producer_raises_its_own_epoch_once_however_often_it_asks(rig, producer, is_open):
    if is_open:
        producer.add()
    for _ in range(2):
        assert identity(producer.init()) == (producer.id, 1)
        rig.fail_over()
    assert [marker.commit for marker in rig.leaders.written] == [False] * is_open


def test_a_late_copy_of_that_request_aborts_nothing(rig, producer):
    Producer(rig, producer.name, *identity(producer.init())).add()
    assert (producer.init().error, rig.state()) == (ErrorCode.PRODUCER_FENCED, "Ongoing")


@pytest.mark.parametrize(
    ("name", "claim", "timeout_ms", "error"),
    [
        ("", (-1, -1), 1000, "INVALID_REQUEST"),
        ("a", (5, -1), 1000, "INVALID_REQUEST"),
        (None, (-1, 5), 1000, "INVALID_REQUEST"),
        ("a", (-1, -1), 0, "INVALID_TRANSACTION_TIMEOUT"),
        ("a", (-1, -1), 900_001, "INVALID_TRANSACTION_TIMEOUT"),
    ],
)
def test_a_bad_request_for_an_id_writes_nothing(rig, name, claim, timeout_ms, error):
    call = Producer(rig, name, *claim).init(timeout_ms=timeout_ms)
    assert (call.error.name, identity(call), rig.logged()) == (error, (-1, -1), [])


def test_the_longest_name_survives_a_failover(rig):
    producer = rig.producer("n" * 32_767)
    rig.fail_over()
    assert rig.describe(producer.name).producer_id == producer.id


@pytest.mark.parametrize("claims", [False, True])
def test_the_last_epoch_is_followed_by_a_new_producer_id(rig, claims):
    old = rig.old_producer(LAST_EPOCH)
    renewed = identity((old if claims else Producer(rig)).init())
    assert renewed == (0, 0)
    rig.fail_over()
    assert identity(old.init()) == (renewed if claims else (-1, -1))


def test_a_commit_in_the_last_epoch_gives_a_new_producer_id(rig):
    producer = rig.old_producer(LAST_EPOCH)
    producer.add()
    rig.leaders.slow = True
    renewed = identity(producer.end(True, BUMPING))
    rig.fail_over()
    assert identity(producer.end(True, BUMPING)) == renewed == (0, 0)
    next_add = Producer(rig, producer.name, *renewed).add()
    rig.leaders.answer_all()
    assert {(m.producer_id, m.epoch) for m in rig.leaders.written} == {(777, LAST_EPOCH + 1)}
    assert codes(next_add) == ["NONE"]


def test_a_transaction_in_the_last_epoch_can_be_fenced(rig):
    rig.old_producer(LAST_EPOCH).add()
    assert rig.producer().id != 777
    assert [(m.producer_id, m.epoch) for m in rig.leaders.written] == [(777, LAST_EPOCH + 1)]


def test_the_timeout_counts_from_the_first_partition_and_across_a_failover(rig, producer):
    rig.runtime.advance(2 * TIMEOUT)
    producer.add()
    rig.runtime.advance(TIMEOUT - 1)
    producer.add(("orders", 1))
    rig.fail_over()
    assert rig.state() == "Ongoing"
    rig.runtime.advance(2)
    assert (rig.state(), rig.coordinator.tally.timeouts) == ("CompleteAbort", 1)
    assert [(m.commit, m.epoch) for m in rig.leaders.written] == [(False, 1)] * 2
    assert producer.end(True, CLASSIC).error == ErrorCode.PRODUCER_FENCED
    assert producer.end(True, BUMPING).error
    assert identity(producer.end(False, BUMPING)) == identity(producer.init()) == (producer.id, 1)


def test_only_an_unused_id_expires():
    rig = Rig(transactional_id_expiration_ms=10_000)
    idle, busy = rig.producer("idle"), rig.producer("busy")
    busy.add()
    rig.runtime.advance(9)
    assert rig.state("idle") == "Empty"
    rig.runtime.advance(12)
    rig.fail_over()
    assert (rig.state("idle"), rig.state("busy")) == (
        ErrorCode.TRANSACTIONAL_ID_NOT_FOUND,
        "Ongoing",
    )
    assert (rig.coordinator.tally.ids, len(rig.journal.compacted())) == (1, 1)
    assert codes(idle.add()) == ["INVALID_PRODUCER_ID_MAPPING"]
    assert identity(idle.init()) == identity(idle.init()) == (2, 0)


def test_ids_beyond_the_limit_are_refused_even_while_the_others_are_written():
    rig = Rig(max_transactional_ids=2)
    calls = [Producer(rig, name).init(run=False) for name in "abc"]
    rig.runtime.run_ready()
    assert [call.error.name for call in calls] == ["NONE", "NONE", "POLICY_VIOLATION"]
    assert rig.producer("a").epoch == 1


def test_a_full_coordinator_still_ends_its_transactions(rig, producer):
    producer.add()
    memory = rig.coordinator.tally.memory
    memory.charge(ballast := 1 << 40)
    assert codes(producer.add(("orders", 1))) == ["POLICY_VIOLATION"]
    assert producer.end(True, BUMPING).error == ErrorCode.NONE
    rig.coordinator.resign(0)
    assert (memory.used, rig.coordinator.tally.ids) == (ballast, 0)


def test_shards_that_use_up_their_blocks_get_more_and_repeat_no_id(monkeypatch):
    for module in ("api.producer_ids", "metadata.broker_changes"):
        monkeypatch.setattr(f"streamcluster_broker.{module}.PRODUCER_IDS_PER_SHARD", 4)
    shards = [FakeCluster(), FakeCluster()]
    shards[1].node_id = 1000
    sources = [producer_ids.ProducerIds(shard) for shard in shards]
    draft = Draft(structs.replace(shards[0].state, next_producer_id=8))
    taken = []
    for _ in range(20):
        for shard, source in zip(shards, sources, strict=True):
            taken.append(source.take())
            while shard.proposals:
                change, done = shard.proposals.pop()
                done(change.apply(draft))
    assert sorted(taken) == list(range(40))
    while_the_store_is_away = [sources[0].take() for _ in range(6)]
    assert while_the_store_is_away == [40, 41, 42, 43, None, None]
    assert len(shards[0].proposals) == 1
