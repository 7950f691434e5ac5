"""Any bytes as a record batch. What a producer may store must be readable and compactable."""

from contextlib import suppress

from streamcluster_wire.batch import (
    HEADER_SIZE,
    MAX_RECORD_ERRORS,
    check_crc,
    read_header,
    stamp,
    stamp_append_time,
    timestamps_outside,
    validate_produced,
)
from streamcluster_wire.compression import Compression
from streamcluster_wire.errors import BatchError
from streamcluster_wire.markers import build_marker
from streamcluster_wire.records import (
    KeyMap,
    build_batch,
    find_timestamp,
    largest_record,
    read_records,
    recompress,
)
from tests.fuzz.inputs import exact
from tests.wire.batches import raw_batch, raw_record, resealed, their_batch

MAX_DECOMPRESSED = 2 << 20


def seeds() -> list[bytes]:
    pairs = [(b"k", b"v" * 40), (None, b""), (b"k", None)]
    timed = [(7, *pair) for pair in pairs]
    return [
        *(bytes(build_batch(pairs, 5, compression=codec)) for codec in Compression),
        *(bytes(their_batch(timed, codec, (1, 0, 0))) for codec in Compression),
        bytes(raw_batch(raw_record())),
        bytes(build_marker(1, 0, True, 2, 5)),
    ]


def check(data: bytes) -> None:
    _use(data)
    if len(data) >= HEADER_SIZE:
        _use(bytes(resealed(data)))


def _use(data: bytes) -> None:
    batch = exact(data)
    for use in (read_header, check_crc, lambda view: stamp_append_time(view, 9), _stamp):
        with suppress(BatchError):
            use(exact(data))
    try:
        info = validate_produced(batch, False, MAX_DECOMPRESSED)
    except BatchError:
        # Stored batches have no limit on what they expand to, having passed one on the way in.
        if len(data) >= HEADER_SIZE and not data[22] & 7:
            for use in (read_records, lambda view: find_timestamp(view, 6), _compact):
                with suppress(BatchError):
                    use(batch)
        return
    _stamp(batch)
    records = read_records(batch)
    assert [record.offset for record in records] == list(range(info.record_count))
    if info.max_timestamp >= 0:
        assert find_timestamp(batch, info.max_timestamp)[1] == info.max_timestamp
    outside = [(each.offset, each.timestamp) for each in records if each.timestamp not in (-1, 7)]
    assert timestamps_outside(batch, 7, 7, MAX_DECOMPRESSED) == outside[:MAX_RECORD_ERRORS]
    newest = {record.key: record for record in records}
    kept = [record for record in records if record.key is None or newest[record.key] is record]
    assert read_records(_compact(batch)) == kept


def _stamp(batch: memoryview) -> None:
    stamp(batch, 0, 1)


def _compact(batch: memoryview) -> bytes:
    latest = KeyMap(1 << 14, bytes(16))
    latest.note(batch)
    latest.retain(batch, 2**62)
    largest_record(batch)
    recompress(batch, 0)
    return bytes(latest.retain(batch) or batch)
