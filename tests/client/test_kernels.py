"""Columns, and batches built and parsed without a broker."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.partitioner.default import murmur2

from streamcluster_client import Column, Partition, parsing
from streamcluster_client.building import Builder, Rows
from streamcluster_client.framing import FrameReader
from streamcluster_wire.batch import stamp, stamp_append_time, validate_produced
from streamcluster_wire.errors import BatchError
from streamcluster_wire.messages.fetch import AbortedTransaction
from tests.client.helpers import rows_of
from tests.fuzz import fetched
from tests.wire.batches import (
    each_codec,
    patched,
    raw_batch,
    raw_record,
    their_batch,
    their_reading,
)

examples = settings(deadline=None, max_examples=60)
fields = st.none() | st.binary(max_size=80) | st.sampled_from([63, 64, 8191, 8192]).map(bytes)
times = st.sampled_from([0, 63, 64, 8191, 8192]) | st.integers(0, 2**62)


def parse(data, offset=0, room=2**40):
    records, reached, _ = parsing.parse(Partition("t", 0), memoryview(data), offset, room)
    return records, reached


def at(offset, batch):
    stamp(batch, offset, 0)
    return batch


@examples
@given(st.lists(fields))
def test_lists_and_arrow_arrays_round_trip(rows):
    column = Column.of(rows)
    assert [column[n] for n in range(len(rows))] == column.to_arrow().to_pylist() == rows
    assert column[::-2].to_list() == rows[::-2]
    for kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        assert Column.of(pa.array(rows, kind)[1:]).to_list() == rows[1:]
    assert Column.of(pa.chunked_array([rows, rows], pa.binary())).to_list() == rows * 2


@pytest.mark.parametrize(
    "array",
    [
        np.arange(12.0).reshape(4, 3),
        np.arange(12).reshape(3, 4).T,
        np.arange(4).astype("datetime64[s]"),
        np.array([(1, b"ab")] * 4, [("n", ">i2"), ("s", "S3")]),
    ],
)
def test_numpy_rows_round_trip(array):
    column = Column.of(array).take([3, 0])
    assert np.array_equal(column.to_numpy((array.dtype, array.shape[1:])), array[[3, 0]])


def test_columns_are_views_and_keep_nulls():
    numbers = np.zeros(2, np.uint8)
    column = Column.of(numbers)
    numbers[1] = 7
    assert column.to_list() == [b"\0", b"\7"]
    assert Column.of(pa.array([1, None, 2], pa.int8())[1:]).to_list() == [None, b"\2"]
    assert Column.of(np.ma.array(numbers, mask=[True, False])).to_list() == [None, b"\7"]
    assert Column.of(numbers[:0]).to_numpy(np.uint8).tolist() == []


@pytest.mark.parametrize(("start", "size"), [(-1, 1), (0, 5), (4, 1), (0, -2), (2**63 - 1, 2)])
def test_rows_outside_the_buffer_are_refused(start, size):
    column = Column(b"abcd", np.array([0, start]), np.array([1, size]))
    for use in (Column.to_list, Column.to_arrow, lambda values: Rows(values, None, 0)):
        with pytest.raises(ValueError, match="row 1 takes"):
            use(column)


def test_what_is_no_column_is_named():
    with pytest.raises(TypeError, match="not str; encode it first"):
        Column.of(["text"])
    with pytest.raises(TypeError, match="not from bytes"):
        Column.of(b"one")
    with pytest.raises(TypeError, match="Arrow array of bool"):
        Column.of(pa.array([True]))
    with pytest.raises(TypeError, match="arrays of int64"):
        Column(b"a", np.zeros(1), np.ones(1)).to_list()
    with pytest.raises(ValueError, match="row 1 is null, but uint8 takes 1"):
        Column.of([b"a", None]).to_numpy(np.uint8)


@examples
@given(
    st.lists(st.tuples(times, fields, fields), min_size=1),
    st.integers(0, 4),
    st.sampled_from([1, 300, 2**20]),
)
def test_built_batches_are_read_alike_by_all(records, codec, limit):
    stamps, keys, values = zip(*records, strict=True)
    rows = Rows(Column.of(values), Column.of(keys), np.array(stamps))
    position, batches = 0, []
    while position < rows.count:
        builder = Builder(limit, 0, codec)
        first, position = position, builder.add(rows, position, rows.count)
        builder.seal(1, 0, 0)
        batch = bytearray(builder.seal(2, 1, first))
        info = validate_produced(memoryview(bytearray(batch)), False, 2**30)
        assert (info.producer_id, info.producer_epoch, info.base_sequence) == (2, 1, first)
        assert len(batch) <= limit or builder.count == 1
        batches.append(at(first, batch))
    expected = [(offset, *record) for offset, record in enumerate(records)]
    assert [row for batch in batches for row in their_reading(batch)] == expected
    parsed, reached = parse(b"".join(batches))
    assert ([row[1:] for row in rows_of([parsed])], reached) == (expected, len(records))


@examples
@given(st.lists(fields), st.integers(1, 50))
def test_keys_are_dealt_as_by_the_java_client(keys, count):
    rows = Rows(Column.of(keys), Column.of(keys), 0)
    dealt = [(n, row) for n, begin, end in rows.deal(count) for row in rows.order[begin:end]]
    assert dealt == sorted(
        (-1 if key is None else (murmur2(key) & 0x7FFFFFFF) % count, row)
        for row, key in enumerate(keys)
    )


@each_codec
def test_a_fetch_may_start_and_end_inside_batches(codec):
    three = [(7, b"k", b"v")] * 3
    data = b"".join(at(3 * n, their_batch(three, codec * (n % 2))) for n in range(4))
    records, reached = parse(data[:-1], offset=1)
    assert (records.offsets.tolist(), reached) == (list(range(1, 9)), 9)
    assert records[2:].headers(-1) == [("trace", b"t" * 200), ("empty", None)]
    assert parse(data[:70])[1] == 0


def test_aborted_records_are_left_out():
    def of(producer, attributes=0x10):
        return raw_batch(raw_record(), attributes=attributes, producer=(producer, 0, 0))

    def offsets(start, *aborted):
        data = b"".join(at(offset, batch[:]) for offset, batch in enumerate(log) if offset >= start)
        listed = [AbortedTransaction(producer_id=p, first_offset=first) for p, first in aborted]
        records, reached, _ = parsing.parse(Partition("t", 0), memoryview(data), start, 99, listed)
        assert reached == len(log)
        return records.offsets.tolist()

    # Producer 1 commits, aborts, commits and aborts. Producer 2 aborts, and then writes plainly.
    end = of(1, 0x30)
    log = [of(1), end, of(1), of(2), of(1), end, of(1), of(2, 0x30), end, of(2, 0), of(1), end]
    assert offsets(0) == [0, 2, 3, 4, 6, 9, 10]
    assert offsets(0, (1, 10), (1, 2), (2, 3)) == [0, 6, 9]
    assert offsets(4, (1, 2), (2, 3), (1, 10)) == [6, 9]


def test_gaps_markers_and_append_times():
    compacted = raw_batch(raw_record(1) + raw_record(4), 2, span=10)
    stamp_append_time(compacted, 99)
    marker = at(10, raw_batch(raw_record(), attributes=0x30))
    emptied = at(11, raw_batch(b"", 0, span=5))
    records, reached = parse(compacted + marker + emptied)
    assert (rows_of([records]), reached) == ([(0, n, 99, b"k", b"v") for n in (1, 4)], 16)


@pytest.mark.parametrize(
    "bad",
    [
        patched(raw_batch(raw_record()), 66, b"x"),
        raw_batch(raw_record(), 2),
        raw_batch(raw_record(), 2**31 - 1),
        raw_batch(raw_record() * 2, 2),
        raw_batch(raw_record() + b"\0"),
        raw_batch(raw_record(headers=b"\2")),
        raw_batch(raw_record(), attributes=1),
        raw_batch(raw_record(), attributes=7),
    ],
)
def test_records_before_damage_are_kept_and_then_it_is_reported(bad):
    records, reached = parse(raw_batch(raw_record()) + at(1, bytearray(bad)))
    assert (len(records), reached) == (1, 1)
    with pytest.raises(BatchError):
        parse(at(1, bytearray(bad)), offset=1)


def test_expansion_is_bounded(monkeypatch):
    data = b"".join(at(n, their_batch([(0, None, bytes(10**6))], 4)) for n in range(9))
    assert parse(data, room=2_500_000)[1] == 3
    assert parse(data, offset=5, room=1)[1] == 6
    monkeypatch.setattr(parsing, "LARGEST_EXPANDED", 10**5)
    with pytest.raises(BatchError, match="expands to more than"):
        parse(data)


@settings(deadline=None, max_examples=300)
@given(st.sampled_from(fetched.seeds()), st.integers(0, 130), st.binary(min_size=1, max_size=2))
def test_altered_batches_are_refused_or_read_truly(seed, position, noise):
    fetched.check(patched(seed, position, noise))


@examples
@given(st.lists(st.sampled_from([1, 5, 16_379, 16_380, 40_000])), st.integers(1, 50_000))
def test_frames_survive_any_cutting(sizes, step):
    frames = [bytes([n % 256]) * size for n, size in enumerate(sizes)]
    stream = memoryview(b"".join(len(frame).to_bytes(4) + frame for frame in frames))
    reader, received = FrameReader(), []
    reader.largest_frame, reader.frame_received = 40_000, received.append
    while stream:
        buffer = reader.get_buffer(-1)
        count = min(step, len(buffer), len(stream))
        buffer[:count], stream = stream[:count], stream[count:]
        reader.buffer_updated(count)
    assert received == frames
