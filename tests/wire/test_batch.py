import contextlib
import gzip
import random

import lz4.frame
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.codec import snappy_encode

from streamcluster_wire.batch import (
    HEADER_SIZE,
    check_crc,
    read_header,
    stamp,
    stamp_append_time,
    validate_produced,
)
from streamcluster_wire.compression import SCRATCH_SIZE, Compression
from streamcluster_wire.errors import BatchError, ErrorCode
from streamcluster_wire.records import KeyMap, find_timestamp, read_records, with_delete_horizon
from tests.wire.batches import (
    each_codec,
    patched,
    raw_batch,
    raw_record,
    resealed,
    sized,
    their_batch,
    their_reading,
    zigzag,
)
from tests.wire.fuzzing import damaged, fuzz

LIMIT = 1 << 24
RECORD = raw_record()
GOOD = raw_batch(RECORD)
XERIAL = b"\x82SNAPPY\0" + b"\0\0\0\1" * 2
RECORDS = [(100, b"a", b"1"), (300, None, b""), (50, b"", None)]

CORRUPT = {
    "flipped bit": patched(GOOD, len(GOOD) - 2, b"w"),
    "wrong checksum": patched(GOOD, 17, bytes(4)),
    "future format": patched(GOOD, 16, b"\3"),
    "length below a header": patched(GOOD, 8, (10).to_bytes(4)),
    "negative length": patched(GOOD, 8, b"\xff" * 4),
}
INVALID = {
    "nothing": bytearray(),
    "cut in the header": GOOD[:40],
    "cut in the records": GOOD[:-1],
    "two batches": GOOD + GOOD,
    "format 1": patched(GOOD, 16, b"\1"),
    "no records": raw_batch(b"", 0),
    "negative count": raw_batch(RECORD, -1),
    "gap in offsets": raw_batch(RECORD, span=2),
    "too few records": raw_batch(RECORD, 2),
    "two billion records": raw_batch(RECORD, 2**31 - 1),
    "too many records": raw_batch(RECORD + raw_record(1)),
    "wrong delta": raw_batch(RECORD + raw_record(0), 2),
    "control batch": raw_batch(RECORD, attributes=0x20),
    "negative sequence": raw_batch(RECORD, producer=(7, 0, -1)),
    "record past the end": raw_batch(RECORD[:-1]),
    "empty record": raw_batch(b"\0"),
    "null record": raw_batch(zigzag(-1)),
    "key past the record": raw_batch(sized(b"\0\0\0" + zigzag(50) + b"k\0\0")),
    "key size -2": raw_batch(sized(b"\0\0\0" + zigzag(-2) + b"\0\0")),
    "spare byte in a record": raw_batch(raw_record(headers=b"\0\0")),
    "negative header count": raw_batch(raw_record(headers=zigzag(-1))),
    "missing header": raw_batch(raw_record(headers=zigzag(2**30))),
    "null header name": raw_batch(raw_record(headers=zigzag(1) + sized(None) + sized(b"v"))),
    "overlong varint": raw_batch(raw_record(headers=b"\x80" * 5 + b"\0")),
    "linked lz4 blocks": raw_batch(
        lz4.frame.compress(raw_record(value=bytes(200_000)), block_linked=True), attributes=3
    ),
    "two lz4 frames": raw_batch(
        lz4.frame.compress(RECORD[:3]) + lz4.frame.compress(RECORD[3:]), attributes=3
    ),
    "snappy framing version 0": raw_batch(
        patched(snappy_encode(RECORD), 8, bytes(4)), attributes=2
    ),
    "gzip without its trailer": raw_batch(gzip.compress(RECORD)[:-4], attributes=1),
    "cut snappy block": raw_batch(XERIAL + b"\0\0\0\x09x", attributes=2),
    "flood of snappy blocks": raw_batch(snappy_encode(RECORD) + b"\0\0\0\1\0" * 1000, attributes=2),
} | {f"not codec {codec}": raw_batch(RECORD, attributes=codec) for codec in range(1, 5)}


def refusal(function, *arguments):
    with pytest.raises(BatchError) as caught:
        function(*arguments)
    return caught.value.code


@each_codec
def test_a_clients_batch_is_accepted_unchanged(codec):
    sent = their_batch(RECORDS, codec, producer=(2**40, 3, 17))
    batch = bytearray(sent)
    info = validate_produced(memoryview(batch), False, LIMIT)
    assert batch == sent
    assert (info.size, info.compression, info.attributes) == (len(batch), codec, codec)
    assert (info.record_count, info.offset_span, info.last_offset) == (3, 3, 2)
    assert (info.base_timestamp, info.max_timestamp) == (100, 300)
    assert (info.producer_id, info.producer_epoch, info.base_sequence) == (2**40, 3, 17)
    assert (info.is_transactional, info.is_control) == (False, False)


@pytest.mark.parametrize("batch", CORRUPT.values(), ids=CORRUPT)
def test_corrupt(batch):
    assert refusal(validate_produced, batch, False, LIMIT) == ErrorCode.CORRUPT_MESSAGE
    assert refusal(check_crc, batch) == ErrorCode.CORRUPT_MESSAGE


@pytest.mark.parametrize("batch", INVALID.values(), ids=INVALID)
def test_invalid(batch):
    assert refusal(validate_produced, batch, False, LIMIT) == ErrorCode.INVALID_RECORD


@pytest.mark.parametrize("option", ["store_size", "block_checksum", "content_checksum"])
def test_the_optional_parts_of_an_lz4_frame(option):
    options = {"block_linked": False, "store_size": False, option: True}
    frame = lz4.frame.compress(raw_record(value=random.Random(0).randbytes(200_000)), **options)
    assert validate_produced(raw_batch(frame, attributes=3), False, LIMIT).record_count == 1


def test_unknown_codec():
    batch = raw_batch(RECORD, attributes=5)
    assert refusal(validate_produced, batch, False, LIMIT) == ErrorCode.UNSUPPORTED_COMPRESSION_TYPE


@each_codec
def test_a_compacted_topic_needs_a_key_though_it_may_be_empty(codec):
    assert validate_produced(their_batch(RECORDS[::2], codec), True, LIMIT).record_count == 2
    with pytest.raises(BatchError, match="record 1 has no key") as caught:
        validate_produced(their_batch(RECORDS, codec), True, LIMIT)
    assert caught.value.code == ErrorCode.INVALID_RECORD


@pytest.mark.parametrize("codec", list(Compression)[1:])
@pytest.mark.parametrize("size", [10_000, 3 * SCRATCH_SIZE])
def test_expansion_is_bounded_to_the_byte(codec, size):
    records = [(1, None, bytes(size))]
    expanded = len(their_batch(records)) - HEADER_SIZE
    batch = their_batch(records, codec)
    assert validate_produced(batch, False, expanded).record_count == 1
    assert refusal(validate_produced, batch, False, expanded - 1) == ErrorCode.MESSAGE_TOO_LARGE


def test_a_size_that_snappy_merely_claims_is_not_allocated():
    batch = raw_batch(b"\xff\xff\xff\xff\x0f", attributes=2)
    assert refusal(validate_produced, batch, False, LIMIT) == ErrorCode.MESSAGE_TOO_LARGE


@each_codec
@pytest.mark.parametrize("claimed", [-1, 100, 2**62])
def test_a_wrong_max_timestamp_is_mended(codec, claimed):
    right = their_batch(RECORDS, codec)
    batch = resealed(patched(right, 35, claimed.to_bytes(8, signed=True)))
    assert validate_produced(batch, False, LIMIT).max_timestamp == 300
    assert batch == right


def test_a_client_cannot_pass_its_time_off_as_the_brokers():
    batch = raw_batch(RECORD, attributes=0x08)
    assert validate_produced(batch, False, LIMIT).attributes == 0
    assert batch == GOOD


@each_codec
def test_stamps(codec):
    batch = their_batch(RECORDS, codec)
    stamp(memoryview(batch), 2**40, 9)
    assert stamp_append_time(memoryview(batch), 777).max_timestamp == 777
    info = check_crc(batch)
    assert (info.base_offset, info.last_offset, info.leader_epoch) == (2**40, 2**40 + 2, 9)
    expected = [(2**40 + index, 777, key, value) for index, (_, key, value) in enumerate(RECORDS)]
    assert their_reading(batch) == read_records(batch) == expected


def test_nothing_is_written_to_a_short_or_read_only_buffer():
    assert refusal(stamp, GOOD[:60], 1, 1) == ErrorCode.CORRUPT_MESSAGE
    assert refusal(stamp_append_time, GOOD[:-1], 1) == ErrorCode.CORRUPT_MESSAGE
    with pytest.raises(BufferError):
        stamp(bytes(GOOD), 1, 1)


def test_a_buffer_is_let_go_after_a_refusal():
    batch = bytearray(INVALID["not codec 2"])
    with contextlib.suppress(BatchError):
        validate_produced(batch, False, LIMIT)
    batch.clear()  # Raises BufferError while anything still holds it.
    assert not batch


def test_reading_at_a_position():
    log = bytes(GOOD + raw_batch(RECORD, span=9, attributes=0x30))
    info = check_crc(log, len(GOOD))
    assert (info.offset_span, info.is_transactional, info.is_control) == (9, True, True)
    assert refusal(check_crc, log[:-1], len(GOOD)) == ErrorCode.CORRUPT_MESSAGE
    for position in (-1, len(log) - HEADER_SIZE + 1, 2**62):
        assert refusal(read_header, log, position) == ErrorCode.CORRUPT_MESSAGE


def test_a_header_can_be_read_without_its_records():
    assert read_header(GOOD[:HEADER_SIZE]).size == len(GOOD)


def try_every_kernel(batch):
    """Nothing but `BatchError` is raised, and whatever is accepted can be read back."""
    with contextlib.suppress(BatchError):
        latest = KeyMap(2, bytes(16))
        latest.note(batch)
        find_timestamp(batch, 200)
        check_crc(latest.retain(batch, 2**62) or batch)
        check_crc(with_delete_horizon(batch, 5))
    try:
        info = validate_produced(batch, False, LIMIT)
    except BatchError:
        return
    assert [record.offset for record in read_records(batch)] == list(range(info.record_count))
    assert check_crc(batch).max_timestamp == info.max_timestamp


@fuzz
@given(st.sampled_from(Compression), st.data())
def test_damage_under_a_true_checksum(codec, data):
    batch = data.draw(damaged(their_batch(RECORDS, codec), start=21))
    try_every_kernel(resealed(batch))


@fuzz
@given(st.binary(max_size=100), st.integers(0, 7), st.integers(0, 3))
def test_random_bytes(payload, codec, count):
    try_every_kernel(bytearray(payload))
    try_every_kernel(raw_batch(payload, count, attributes=codec))
