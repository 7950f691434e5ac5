"""A coordinator acts only on what is committed, and its successor finishes what it began."""

import pytest

from streamcluster_broker.transactions.ledger import HOLD_SECONDS
from streamcluster_broker.transactions.partition import RELOAD_SECONDS
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.records import build_batch
from tests.coordinator.rig import BUMPING, CLASSIC, ORDERS, codes


def test_nothing_is_said_or_sent_before_the_decision_is_committed(rig, producer):
    producer.add()
    rig.journal.slow = True
    first, retry = producer.end(True, BUMPING), producer.end(True, BUMPING)
    assert (first.response, retry.response, rig.leaders.called) == (None, None, [])
    assert rig.state() == "Ongoing"
    rig.journal.settle()
    assert (first.error, retry.error, rig.state()) == (0, 0, "CompleteCommit")


def test_a_refused_write_changes_nothing(rig, producer):
    producer.add()
    rig.journal.slow = True
    call = producer.end(True, BUMPING)
    rig.journal.settle(ErrorCode.NOT_ENOUGH_REPLICAS)
    assert (call.error, rig.state()) == (ErrorCode.COORDINATOR_NOT_AVAILABLE, "Ongoing")
    rig.journal.slow = False
    assert producer.end(False, BUMPING).error == ErrorCode.NONE


def test_a_commit_in_doubt_is_never_turned_into_an_abort(rig, producer):
    producer.add()
    rig.journal.slow = True
    call = producer.end(True, CLASSIC)
    rig.journal.settle(ErrorCode.REQUEST_TIMED_OUT)
    assert call.error == producer.end(False, CLASSIC).error == ErrorCode.COORDINATOR_NOT_AVAILABLE
    rig.runtime.advance(100)
    assert rig.leaders.called == []
    rig.journal.settle()
    assert [marker.commit for marker in rig.leaders.written] == [True]
    assert producer.end(True, CLASSIC).error == ErrorCode.NONE


def test_a_successor_writes_the_markers_under_its_own_epoch(rig, producer):
    producer.add(*ORDERS)
    rig.leaders.slow = True
    producer.follow(producer.end(True, BUMPING))
    held = producer.add()
    rig.coordinator.resign(0)
    assert codes(held) == codes(producer.add()) == ["NOT_COORDINATOR"]
    rig.leaders.lose()
    rig.leaders.lose()
    rig.runtime.advance(10)
    assert not rig.leaders.waiting
    rig.fail_over()
    rig.leaders.answer_all()
    assert [(m.place, m.epoch, m.coordinator_epoch, m.version) for m in rig.leaders.written] == [
        (place, 1, 2, 2) for place in ORDERS
    ]


def test_a_successor_sends_no_markers_for_what_is_complete(rig, producer):
    producer.add()
    producer.end(True, CLASSIC)
    rig.runtime.advance(1)
    rig.fail_over()
    assert (len(rig.leaders.written), rig.state()) == (1, "CompleteCommit")


def test_a_successor_does_nothing_with_a_decision_that_may_yet_be_lost(rig, producer):
    producer.add()
    rig.journal.slow = True
    producer.end(True, BUMPING)
    rig.coordinator.resign(0)
    rig.journal.settle()
    rig.journal.lag_by(1)
    rig.fail_over()
    retry = producer.end(True, BUMPING)
    assert (retry.response, rig.leaders.called) == (None, [])
    rig.journal.catch_up()
    assert (retry.error, rig.state()) == (ErrorCode.NONE, "CompleteCommit")


def test_a_request_waits_for_the_load(rig, producer):
    rig.fail_over(load=False)
    assert codes(producer.add()) == ["NONE"]


@pytest.mark.parametrize("fault", ["disk", "record"])
def test_a_log_that_cannot_be_read_in_full_is_not_acted_on(rig, producer, fault):
    producer.add()
    producer.end(True, BUMPING)
    if fault == "disk":
        rig.journal.readable = False
    else:
        rig.journal.batches.append(bytes(build_batch([(b"\0\0\0\1a", b"\0\1cut")], 0)))
    rig.fail_over()
    call = producer.end(True, BUMPING)
    rig.runtime.advance(HOLD_SECONDS)
    assert call.error == rig.state() == ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
    assert len(rig.leaders.written) == 1
    rig.journal.readable = True
    del rig.journal.batches[3:]
    rig.runtime.advance(RELOAD_SECONDS)
    assert (rig.state(), rig.coordinator.tally.ids) == ("CompleteCommit", 1)
