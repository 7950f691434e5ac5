"""Adding partitions, ending transactions, and what is written for them."""

import pytest

from streamcluster_broker.metadata.state import NO_NODE, OFFSETS_TOPIC
from streamcluster_broker.transactions import ledger, markers
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import transactions as wire
from tests.coordinator.rig import BUMPING, CLASSIC, ORDERS, Marker, Producer, codes, identity

either_way = pytest.mark.parametrize("version", [CLASSIC, BUMPING])


@either_way
@pytest.mark.parametrize("commit", [True, False])
def test_each_partition_gets_one_marker_and_each_leader_one_call(rig, producer, version, commit):
    assert codes(producer.add(*ORDERS)) == ["NONE"] * 3
    assert producer.add_offsets("a").error == producer.end(commit, version).error == ErrorCode.NONE
    bump = version == BUMPING
    assert sorted(rig.leaders.written) == [
        Marker(node, place, producer.id, bump, commit, rig.epoch, 2 * bump)
        for node, place in zip((1, 1, 1, 2), [(OFFSETS_TOPIC, 1), *ORDERS], strict=True)
    ]
    assert sorted(rig.leaders.called) == [1, 2]
    rig.runtime.advance(1)
    outcome = "Commit" if commit else "Abort"
    assert rig.logged()[-2:] == [f"Prepare{outcome}", f"Complete{outcome}"]
    tally = rig.coordinator.tally
    assert (tally.commits, tally.aborts, rig.coordinator.open_count) == (commit, not commit, 0)


def test_a_busy_producer_costs_two_records_a_transaction_and_no_time(rig, producer):
    for _ in range(3):
        assert codes(producer.add()) == codes(producer.add()) == ["NONE"]
        assert not producer.follow(producer.end(True, BUMPING))
    producer.add()
    rig.runtime.advance(1)
    assert rig.logged() == ["Empty", *["Ongoing", "PrepareCommit"] * 3, "Ongoing"]


def test_partitions_that_are_added_side_by_side_share_a_write(rig, producer):
    rig.journal.slow = True
    first, *others = [producer.add(place, version=5) for place in ORDERS]
    rig.journal.settle()
    assert (codes(first), [call.response for call in others]) == (["NONE"], [None, None])
    rig.journal.settle()
    assert list(map(codes, others)) == [["NONE"]] * 2


def test_transactions_that_end_together_share_a_call(rig):
    producers = [rig.producer(name) for name in "abc"]
    for producer in producers:
        producer.add()
    for producer in producers:
        producer.end(True, BUMPING, run=False)
    rig.runtime.run_ready()
    assert (rig.leaders.called, len(rig.leaders.written)) == ([1], 3)


def test_a_wide_transaction_is_spread_over_calls(rig, producer):
    width = 2 * markers.PLACES_PER_CALL + 1
    rig.set_leaders("wide", *[1] * width)
    producer.add(*[("wide", index) for index in range(width)])
    producer.end(True, BUMPING)
    assert (len(rig.leaders.called), len(set(rig.leaders.written))) == (3, width)
    assert rig.state() == "CompleteCommit"


@pytest.mark.parametrize("place", [("orders", 3), ("orders", -1), ("unknown", 0)])
def test_one_unknown_partition_stops_them_all(rig, producer, place):
    found = sorted(codes(producer.add(ORDERS[0], place)))
    assert found == ["OPERATION_NOT_ATTEMPTED", "UNKNOWN_TOPIC_OR_PARTITION"]
    assert rig.state() == "Empty"


def test_verifying_adds_nothing_and_ends_with_the_decision(rig, producer):
    def verify():
        return codes(producer.add(*ORDERS[:2], version=5, verify_only=True))

    producer.add(ORDERS[0])
    assert verify() == verify() == ["NONE", "TRANSACTION_ABORTABLE"]
    rig.leaders.slow = True
    producer.end(False, CLASSIC)
    assert verify() == ["TRANSACTION_ABORTABLE"] * 2


def test_each_transaction_of_a_batch_has_its_own_answer(rig, producer):
    topics = [wire.AddPartitionsToTxnTopic(name="orders", partitions=[0])]
    asked = [
        wire.AddPartitionsToTxnTransaction(
            transactional_id=name, producer_id=producer.id, topics=topics
        )
        for name in (producer.name, "unknown", "")
    ]
    call = rig.send(wire.AddPartitionsToTxnRequest(transactions=asked))
    assert codes(call) == ["NONE", "INVALID_PRODUCER_ID_MAPPING", "INVALID_REQUEST"]


def test_adding_offsets_makes_their_topic(rig, producer):
    rig.set_leaders(OFFSETS_TOPIC)
    call = producer.add_offsets("a")
    ((change, done),) = rig.cluster.proposals
    rig.set_leaders(change.name, 0, 0)
    done(None)
    rig.runtime.run_ready()
    assert call.error == ErrorCode.NONE
    assert [(t.topic, t.partitions) for t in rig.describe().topics] == [(OFFSETS_TOPIC, [1])]


@either_way
@pytest.mark.parametrize("commit", [True, False])
def test_a_retry_gets_the_same_answer_and_cannot_change_it(rig, producer, version, commit):
    producer.add()
    rig.leaders.slow = True
    first = producer.end(commit, version)
    for step in (rig.runtime.run_ready, rig.fail_over, rig.leaders.answer_all):
        step()
        assert producer.end(commit, version).response == first.response
        assert producer.end(not commit, version).error
    assert {marker.commit for marker in rig.leaders.written} == {commit}


def test_a_late_end_leaves_the_next_transaction_alone(rig, producer):
    producer.add()
    Producer(rig, producer.name, *identity(producer.end(True, BUMPING))).add()
    assert (producer.end(True, BUMPING).error, rig.state()) == (
        ErrorCode.PRODUCER_FENCED,
        "Ongoing",
    )


def test_an_empty_transaction_can_only_be_aborted_and_only_with_a_new_epoch(rig, producer):
    for commit, version in [(True, CLASSIC), (False, CLASSIC), (True, BUMPING)]:
        assert producer.end(commit, version).error == ErrorCode.INVALID_TXN_STATE
    for epoch in (1, 2):
        producer.follow(producer.end(False, BUMPING))
        assert (producer.epoch, rig.state(), rig.leaders.called) == (epoch, "CompleteAbort", [])


def test_the_next_transaction_is_held_until_the_markers_are_written(rig, producer):
    producer.add(*ORDERS)
    rig.leaders.slow = True
    producer.follow(producer.end(True, BUMPING))
    impatient = producer.add()
    rig.runtime.advance(ledger.HOLD_SECONDS)
    assert codes(impatient) == ["CONCURRENT_TRANSACTIONS"]
    held = producer.add()
    rig.leaders.answer()
    assert held.response is None
    rig.leaders.answer()
    assert (codes(held), rig.coordinator.tally.held) == (["NONE"], 0)


def test_only_so_many_requests_are_held(rig, producer, monkeypatch):
    monkeypatch.setattr(ledger, "MAX_HELD", 1)
    rig.journal.slow = True
    _written, held, refused = [producer.add(place) for place in ORDERS]
    assert (held.response, codes(refused)) == (None, ["CONCURRENT_TRANSACTIONS"])


@pytest.mark.parametrize("final", ["INVALID_PRODUCER_EPOCH", "INVALID_TOPIC_EXCEPTION"])
def test_only_the_markers_that_failed_are_sent_again_and_ever_more_slowly(rig, producer, final):
    producer.add(*ORDERS)
    rig.leaders.errors = {
        ORDERS[1]: ErrorCode.NOT_ENOUGH_REPLICAS,
        ORDERS[2]: ErrorCode[final],
    }
    producer.end(True, BUMPING)
    rig.runtime.advance(10)
    assert (rig.state(), 10 < len(rig.leaders.called) < 30) == ("PrepareCommit", True)
    rig.leaders.errors.clear()
    rig.runtime.advance(markers.LONGEST_PAUSE_SECONDS)
    assert ([m.place for m in rig.leaders.written], rig.state()) == (ORDERS[:2], "CompleteCommit")


def test_a_call_without_an_answer_is_made_again(rig, producer):
    producer.add()
    rig.leaders.slow = True
    producer.end(True, BUMPING)
    rig.leaders.lose()
    rig.runtime.advance(markers.FIRST_PAUSE_SECONDS)
    rig.leaders.answer()
    assert rig.state() == "CompleteCommit"


def test_a_marker_follows_the_leader_without_waiting_for_the_old_one(rig, producer):
    producer.add()
    rig.leaders.slow = True
    producer.end(True, BUMPING)
    rig.set_leaders("orders", NO_NODE)
    rig.set_leaders("orders", 1002)
    assert rig.leaders.called == [1, 1002]
    rig.leaders.waiting.reverse()
    rig.leaders.answer()
    assert rig.state() == "CompleteCommit"
    rig.leaders.answer()
    assert rig.state() == "CompleteCommit"


def test_a_deleted_topic_is_owed_no_marker(rig, producer):
    producer.add()
    rig.leaders.errors[ORDERS[0]] = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    producer.end(True, BUMPING)
    assert rig.state() == "PrepareCommit"
    rig.set_leaders("orders")
    assert rig.state() == "CompleteCommit"


def test_only_so_many_changes_share_a_write(rig, producer):
    count = 2 * ledger.MAX_SHARING + 2
    rig.set_leaders("wide", *[1] * count)
    additions = [
        wire.AddPartitionsToTxnTransaction(
            topics=[wire.AddPartitionsToTxnTopic(name="wide", partitions=[index])],
            **producer._fields(),
        )
        for index in range(count)
    ]
    call = rig.send(wire.AddPartitionsToTxnRequest(transactions=additions))
    assert rig.logged().count("Ongoing") == 4
    answers = [each.topic_results[0] for each in call.response.results_by_transaction]
    assert {each.results_by_partition[0].partition_error_code for each in answers} == {0}
    assert rig.describe().topics[0].partitions == list(range(count))
