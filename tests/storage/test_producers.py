"""Idempotence: what counts as a retry, and that the answer survives."""

import pytest

from streamcluster_broker.storage.producers import MAX_PRODUCERS, ProducerTable
from streamcluster_wire.batch import read_header
from streamcluster_wire.errors import BatchError, ErrorCode
from tests.storage.rig import Rig, append, batch

EXPIRY_MS = 24 * 60 * 60 * 1000
OUT_OF_ORDER = ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER


def sent(sequence, count=1, epoch=0, producer=7):
    return batch(count, 1, producer_id=producer, producer_epoch=epoch, base_sequence=sequence)


def verdict(table, *arguments, **options):
    try:
        return table.check(read_header(sent(*arguments, **options)))
    except BatchError as error:
        return error.code


def test_only_the_last_five_batches_are_retries():
    table = ProducerTable()
    for number in range(12):
        table.record(read_header(sent(2 * number, count=2)), 100 + 2 * number)
    verdicts = [verdict(table, sequence, count=2) for sequence in range(12, 28, 2)]
    assert verdicts == [OUT_OF_ORDER, 114, 116, 118, 120, 122, -1, OUT_OF_ORDER]
    assert verdict(table, 22, count=1) == OUT_OF_ORDER


def test_an_unknown_producer_may_start_anywhere_but_a_new_epoch_at_zero():
    table = ProducerTable()
    assert verdict(table, 40, epoch=3) == -1
    table.record(read_header(sent(40, epoch=3)), 0)
    assert verdict(table, 41, epoch=2) == ErrorCode.INVALID_PRODUCER_EPOCH
    assert verdict(table, 41, epoch=4) == OUT_OF_ORDER
    assert verdict(table, 0, epoch=4) == -1


def test_sequences_wrap_around():
    table = ProducerTable()
    table.record(read_header(sent(2**31 - 2, count=5)), 1000)
    assert verdict(table, 3) == -1
    assert verdict(table, 2**31 - 2, count=5) == 1000


def test_the_table_is_bounded_and_keeps_the_busiest():
    table = ProducerTable()
    for number in range(MAX_PRODUCERS + 500):
        table.record(read_header(sent(0, producer=100 + number)), 2 * number)
        table.record(read_header(sent(number)), 2 * number + 1)
    assert len(table) <= MAX_PRODUCERS
    assert verdict(table, 0) == OUT_OF_ORDER


def test_a_producer_expires_after_a_day(rig):
    log = rig.open()
    append(log, sent(0))
    log.enforce_retention(rig.runtime.wall_ms() + EXPIRY_MS)
    assert verdict(log.producers, 0) == 0
    log.enforce_retention(rig.runtime.wall_ms() + EXPIRY_MS + 1)
    assert verdict(log.producers, 0) == -1


@pytest.mark.parametrize("end", [Rig.stop, Rig.kill, Rig.cut_power])
def test_retries_are_known_after_a_restart(rig, end):
    log = rig.open()
    append(log, sent(0))
    rig.runtime.advance(20)
    append(log, sent(1))
    rig.call(log.sync)
    end(rig)
    table = rig.open().producers
    assert [verdict(table, sequence) for sequence in range(4)] == [0, 1, -1, OUT_OF_ORDER]


@pytest.mark.parametrize("kept", [29, 25, 22, 10])
def test_truncation_brings_back_the_five_before_it(rig, kept):
    log = rig.open(segment_bytes=500)
    for sequence in range(30):
        append(log, sent(sequence))
    rig.call(log.truncate, kept)
    verdicts = [verdict(log.producers, sequence) for sequence in range(kept - 5, kept + 2)]
    assert verdicts == [*range(kept - 5, kept), -1, OUT_OF_ORDER]


def test_truncation_brings_back_the_epoch_before_it(rig):
    log = rig.open()
    append(log, sent(0, epoch=1))
    append(log, sent(0, epoch=2))
    rig.call(log.truncate, 1)
    assert verdict(log.producers, 0, epoch=1) == 0
    assert verdict(log.producers, 0, epoch=0) == ErrorCode.INVALID_PRODUCER_EPOCH
