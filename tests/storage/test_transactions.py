"""Open transactions, the last stable offset and the index of aborts."""

from pathlib import Path

import pytest

from streamcluster_broker.storage import outcomes, producers
from streamcluster_broker.storage.outcomes import OutcomesDamagedError
from streamcluster_broker.storage.producers import MAX_PRODUCERS, ProducerTable
from streamcluster_broker.storage.transactions import TransactionTable
from streamcluster_wire.batch import read_header
from streamcluster_wire.errors import BatchError, ErrorCode
from streamcluster_wire.records import emptied
from tests.storage.rig import Rig, append, batch, files_of, flip, stamped
from tests.storage.transactions import abort, aborted, commit, data, read_committed, shrink_index

STALE = ErrorCode.INVALID_PRODUCER_EPOCH


@pytest.fixture
def small_index(monkeypatch):
    shrink_index(monkeypatch)


def write(log, *batches):
    for each in batches:
        append(log, each)
    log.high_watermark = log.end_offset


def write_pairs(rig, log, count, checkpoint_every=4):
    """Transactions of one record each; the even ones abort."""
    for number in range(count):
        write(log, data(1, number), commit(1) if number % 2 else abort(1))
        if number % checkpoint_every == checkpoint_every - 1:
            log.request_checkpoint()
            rig.runtime.run_ready()


def refusal(check, *arguments):
    try:
        check(*arguments)
    except BatchError as error:
        return error.code
    return None


def table_after(*batches):
    table = ProducerTable()
    table.restore([], TransactionTable([], outcomes.Outcomes()))
    for offset, each in enumerate(batches):
        table.record(read_header(each), offset)
    return table


def test_a_transaction_is_unstable_until_its_marker_is_below_the_high_watermark(rig):
    log = rig.open()
    write(log, batch(), data(1), data(2), commit(1), batch(), abort(2), batch())
    stable = []
    for log.high_watermark in range(8):
        stable.append(log.last_stable_offset)
    assert stable == [0, 1, 1, 1, 2, 2, 6, 7]
    assert [log.aborted_between(start, start + 1) for start in (1, 2, 5, 6)] == [
        [],
        [(2, 2)],
        [(2, 2)],
        [],
    ]


def test_a_long_transaction_is_seen_past_the_short_ones_within_it(rig, small_index):
    log = rig.open()
    write(log, data(7))
    write_pairs(rig, log, 8)
    write(log, abort(7))
    log.high_watermark = 16
    assert log.last_stable_offset == 0
    write_pairs(rig, log, 8)
    assert aborted(rig, log, 0, 1) == [(7, 0)]


def test_many_new_markers_bring_the_checkpoint_forward(rig, small_index):
    log = rig.open()
    write_pairs(rig, log, 4, checkpoint_every=100)
    rig.call(log.sync)
    assert not files_of(log, ".txn")
    write(log, batch())
    rig.runtime.run_ready()
    assert files_of(log, ".txn")


def test_a_marker_with_no_records_before_it_aborts_nothing(rig):
    log = rig.open()
    write(log, data(1), commit(1), abort(1), abort(2))
    assert (log.last_stable_offset, log.aborted_between(0, 4)) == (4, [])


def test_a_copy_of_a_compacted_log_opens_no_transaction_for_an_emptied_batch(rig):
    log = rig.open(compact=True)
    log.append_replicated(memoryview(emptied(stamped(data(1), 3)) + stamped(batch(), 9)))
    log.high_watermark = 10
    assert log.last_stable_offset == 10
    assert log.producers.check(read_header(data(1, 1))) == -1


@pytest.mark.parametrize("marker", [commit, abort])
def test_cutting_a_marker_reopens_its_transaction_and_undoes_its_epochs(rig, marker):
    log = rig.open()
    write(log, commit(1, 4, coordinator=2), data(1, 0, 4), marker(1, 5, coordinator=3))
    rig.call(log.truncate, 2)
    [state] = log.producers.describe()
    assert (state.epoch, state.coordinator_epoch, state.open_from) == (4, 2, 1)
    assert (log.last_stable_offset, log.producers.check(read_header(data(1, 0, 4)))) == (1, 1)


def test_a_reopened_transaction_has_a_producer_even_if_that_had_expired(rig):
    log = rig.open(producer_expiration_ms=1000)
    write(log, data(1, 0, 4), commit(1, 5))
    log.enforce_retention(rig.runtime.wall_ms() + 1001)
    assert not log.producers.describe()
    rig.call(log.truncate, 1)
    assert log.producers.is_in_transaction(1, 4)
    assert log.producers.check(read_header(data(1, 1, 4))) == -1


def test_mending_reopens_a_transaction_whose_marker_is_unreadable(rig, small_index):
    log = rig.open(segment_bytes=100)
    write(log, data(7))
    write_pairs(rig, log, 8)
    write(log, commit(7))
    write_pairs(rig, log, 8)
    for path in files_of(log)[3:]:
        flip(path, -1)
    log.verify(0, log.size)
    rig.runtime.run_ready()
    assert log.damaged_at == 3
    rig.call(log.truncate, log.damaged_at)
    assert (log.last_stable_offset, list(log.transactions.open)) == (0, [7])
    write(log, abort(7))
    assert log.aborted_between(0, 4) is None
    assert aborted(rig, log, 0, 4) == [(1, 1), (7, 0)]


def test_memory_the_checkpoint_and_the_files_stay_small_however_many_abort(rig, monkeypatch):
    monkeypatch.setattr(outcomes, "KEPT", 4)
    monkeypatch.setattr(outcomes, "FILE_ENTRIES", 8)
    log = rig.open()
    write_pairs(rig, log, 2000, checkpoint_every=20)
    assert len(log.transactions.outcomes().recent) == 4 * outcomes.ENTRY_BYTES
    assert len(files_of(log, ".txn")) == len(log.transactions.files) < 30
    assert Path(log.folder, "checkpoint").stat().st_size < 1200
    assert log.aborted_between(3996, 4000) == [(1, 3996)]
    assert log.aborted_between(0, 4) is None
    assert read_committed(rig, log, 0, max_bytes=20_000) == list(range(2, 4000, 4))


def test_one_look_at_the_files_serves_the_next_fetches(rig, monkeypatch):
    monkeypatch.setattr(outcomes, "KEPT", 1)
    log = rig.open()
    write_pairs(rig, log, 40)
    assert aborted(rig, log, 0, 1) == [(1, 0)]
    assert log.aborted_between(40, 46) == [(1, 40), (1, 44)]
    rig.runtime.advance(10)
    assert log.aborted_between(40, 46) is None


def test_a_log_that_only_commits_never_waits_for_its_index(rig, small_index):
    log = rig.open()
    for number in range(10):
        write(log, data(1, number), commit(1))
    rig.runtime.advance(21)
    assert files_of(log, ".txn")
    assert log.aborted_between(0, 20) == []


def test_the_index_goes_with_the_records(rig, small_index):
    log = rig.open()
    write_pairs(rig, log, 24)
    before = files_of(log, ".txn")
    log.advance_start(29)
    rig.runtime.run_ready()
    assert 0 < len(files_of(log, ".txn")) < len(before)
    assert aborted(rig, log, 0, 34) == [(1, 28), (1, 32)]
    log.advance_start(48)
    rig.runtime.run_ready()
    assert (files_of(log, ".txn"), log.transactions.outcomes().recent) == ([], b"")


def test_the_stable_offset_is_never_below_the_start(rig):
    log = rig.open()
    write(log, data(1), batch(), batch())
    log.advance_start(2)
    assert log.last_stable_offset == 2
    write(log, abort(1))
    assert (log.last_stable_offset, log.aborted_between(2, 4)) == (4, [(1, 0)])


@pytest.mark.parametrize("end", [Rig.stop, Rig.kill, Rig.cut_power])
@pytest.mark.parametrize("checkpoint", ["kept", "lost"])
def test_transactions_outlive_a_restart(rig, small_index, end, checkpoint):
    log = rig.open(segment_bytes=1000)
    write_pairs(rig, log, 14)
    write(log, data(2), batch())
    rig.call(log.sync)
    end(rig)
    if checkpoint == "lost":
        rig.disk.remove(f"{log.folder}/checkpoint")
    log = rig.open(segment_bytes=1000)
    log.high_watermark = log.end_offset
    assert log.last_stable_offset == 28
    assert read_committed(rig, log, 0, max_bytes=300) == list(range(2, 28, 4))
    assert len(log.transactions.outcomes().recent) <= 4 * outcomes.ENTRY_BYTES


@pytest.mark.parametrize("harm", ["flipped", "missing", "empty"])
def test_a_damaged_index_is_never_believed_and_is_made_again(rig, small_index, harm):
    log = rig.open(segment_bytes=1000)
    write_pairs(rig, log, 14)
    path = files_of(log, ".txn")[1]
    if harm == "empty":
        path.write_bytes(b"")
    elif harm == "missing":
        rig.disk.remove(str(path))
    else:
        flip(path, 20)
    with pytest.raises(OutcomesDamagedError):
        read_committed(rig, log, 0)
    assert read_committed(rig, log, 0, max_bytes=1) == list(range(2, 28, 4))
    assert len(files_of(log, ".txn")) == len(log.transactions.files)


def test_a_full_disk_loses_no_abort(rig, small_index):
    log = rig.open()
    write_pairs(rig, log, 3)
    rig.disk.free_bytes = 0
    rig.runtime.advance(21)
    assert log.aborted_between(0, 6) == [(1, 0), (1, 4)]
    rig.disk.free_bytes = None
    rig.stop()
    assert read_committed(rig, rig.open(), 0) == [2]


def test_a_producer_with_an_open_transaction_is_neither_expired_nor_evicted():
    table = table_after(data(1), data(2), commit(2))
    table.expire(before_ms=1)
    assert [state.producer_id for state in table.describe()] == [1]
    for number in range(MAX_PRODUCERS + 1):
        table.record(read_header(commit(100 + number)), 3 + number)
    assert len(table) < MAX_PRODUCERS
    assert (1 in table, 100 in table, 100 + MAX_PRODUCERS in table) == (True, False, True)


def test_forgetting_a_producer_does_not_hide_a_marker_from_a_verification():
    table = table_after(batch(), abort(1))
    table.expire(before_ms=1)
    assert refusal(table.check_transactional, 1, 0, 1) == ErrorCode.INVALID_TXN_STATE
    assert refusal(table.check_transactional, 1, 0, 2) is None


def test_open_transactions_are_bounded(monkeypatch):
    monkeypatch.setattr(producers, "MAX_OPEN_TRANSACTIONS", 2)
    table = table_after(data(1), data(2))
    verdicts = [refusal(table.check_transactional, producer, 0, 2) for producer in (2, 3)]
    assert verdicts == [None, ErrorCode.NOT_ENOUGH_REPLICAS]


def test_a_marker_with_a_new_epoch_fences_the_old_and_restarts_the_sequence():
    table = table_after(data(1, 0), data(1, 1), abort(1, epoch=1))
    sent = [data(1, 1), data(1, 2), data(1, 2, 1), data(1, 0, 1)]
    verdicts = [refusal(table.check, read_header(each)) for each in sent]
    assert verdicts == [STALE, STALE, ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, None]
    assert table.check(read_header(data(1, 0, 1))) == -1


def test_markers_of_the_same_epoch_leave_the_sequence_alone():
    table = table_after(data(1, 0), *(commit(1) for _ in range(20)))
    assert [table.check(read_header(data(1, sequence))) for sequence in (0, 1)] == [0, -1]


def test_a_plain_batch_cannot_join_a_transaction():
    plain = read_header(batch(producer_id=1, producer_epoch=0, base_sequence=1))
    assert refusal(table_after(data(1)).check, plain) == ErrorCode.INVALID_TXN_STATE
    assert refusal(table_after(data(1), commit(1)).check, plain) is None


@pytest.mark.parametrize(
    ("is_open", "epoch", "marker", "bumps", "error"),
    [
        (True, 5, (4, 3), False, STALE),
        (True, 5, (5, 3), False, None),
        (True, 5, (5, 2), False, ErrorCode.TRANSACTION_COORDINATOR_FENCED),
        (True, 5, (6, 3), True, None),
        (True, 5, (5, 3), True, STALE),
        (False, 5, (5, 3), True, None),
        (True, 32767, (32767, 3), True, None),
    ],
)
def test_a_marker_must_have_current_epochs(is_open, epoch, marker, bumps, error):
    table = table_after(commit(1, epoch, coordinator=3), *[data(1, 0, epoch)] * is_open)
    assert refusal(table.check_marker, 1, *marker, bumps) == error
