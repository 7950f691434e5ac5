"""Transactional batches, and a reader of committed records that works as Kafka's clients do."""

from streamcluster_broker.storage import outcomes, transactional_log, transactions, writer
from streamcluster_wire.batch import stamp_transactional
from streamcluster_wire.markers import build_marker
from tests.storage.rig import NOW_MS, batch, headers


def data(producer, sequence=0, epoch=0, count=1, size=1, **options) -> bytearray:
    made = batch(
        count, size, producer_id=producer, producer_epoch=epoch, base_sequence=sequence, **options
    )
    stamp_transactional(made)
    return made


def commit(producer, epoch=0, coordinator=0) -> bytearray:
    return build_marker(producer, epoch, True, coordinator, NOW_MS)


def abort(producer, epoch=0, coordinator=0) -> bytearray:
    return build_marker(producer, epoch, False, coordinator, NOW_MS)


def shrink_index(patch) -> None:
    """So that a handful of transactions fill several files."""
    patch.setattr(outcomes, "KEPT", 1)
    patch.setattr(outcomes, "FILE_ENTRIES", 3)
    patch.setattr(transactional_log, "READ_AHEAD", 2)
    for module in (transactions, writer):
        patch.setattr(module, "CROWD", 3)


def aborted(rig, log, start, end) -> list[tuple[int, int]]:
    if log.aborted_between(start, end) is None:
        rig.call(log.warm_aborted, start, end)
    return log.aborted_between(start, end)


def read_committed(rig, log, offset, max_bytes=1 << 20) -> list[int]:
    """The base offsets of the batches with records that a client would hand on."""
    seen = []
    while offset < log.last_stable_offset:
        offset = max(offset, log.start_offset)
        batches, after = rig.read(log, offset, log.last_stable_offset, max_bytes)
        if not batches:
            break
        coming, skipping = aborted(rig, log, offset, after), set()
        for info in headers(batches):
            skipping |= {producer for producer, first in coming if first <= info.last_offset}
            coming = [each for each in coming if each[1] > info.last_offset]
            if info.is_marker and not info.is_commit:
                skipping.discard(info.producer_id)
            is_aborted = info.is_transactional and info.producer_id in skipping
            if info.record_count and not info.is_control and not is_aborted:
                seen.append(info.base_offset)
        offset = after
    return seen
