import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.codec import snappy_encode
from kafka.record.default_records import DefaultRecordBatch

from streamcluster_wire.batch import HEADER_SIZE, check_crc, stamp, validate_produced
from streamcluster_wire.compression import Compression
from streamcluster_wire.errors import BatchError, ErrorCode
from streamcluster_wire.records import (
    KeyMap,
    build_batch,
    delete_horizon,
    find_timestamp,
    largest_record,
    read_records,
    recompress,
    with_delete_horizon,
)
from tests.wire.batches import each_codec, raw_batch, raw_record, their_batch, their_reading
from tests.wire.fuzzing import fuzz

fields = st.none() | st.binary(max_size=3) | st.integers(60, 70).map(bytes)


def at(offset, batch):
    stamp(batch, offset, 4)
    return batch


def latest_of(*batches):
    latest = KeyMap(50_000, bytes(range(16)))
    for batch in batches:
        latest.note(batch)
    return latest


def retain(batch, latest, drop_tombstones):
    return latest.retain(batch, 2**62 if drop_tombstones else 0) or batch


@each_codec
def test_a_built_batch_is_valid_and_another_client_reads_it(codec):
    pairs = [(b"k", None), (None, b""), (b"", b"v" * 200_000), *[(b"key", b"value")] * 100]
    batch = build_batch(
        pairs, 1234, compression=codec, producer_id=7, producer_epoch=2, base_sequence=90
    )
    info = validate_produced(batch, False, 1 << 20)
    assert (info.compression, info.max_timestamp) == (codec, 1234)
    assert (info.producer_id, info.producer_epoch, info.base_sequence) == (7, 2, 90)
    assert their_reading(batch) == [(index, 1234, *pair) for index, pair in enumerate(pairs)]


def test_keys_and_values_may_be_any_buffer_but_nothing_else():
    expected = build_batch([(b"k", b"v")], 1)
    assert build_batch([(bytearray(b"k"), memoryview(b"v"))], 1) == expected
    with pytest.raises(TypeError):
        build_batch([(3, b"v")], 1)
    with pytest.raises(ValueError, match="at least one record"):
        build_batch([], 1)


def test_a_run_of_batches_in_every_codec():
    run, expected = bytearray(), []
    for codec in Compression:
        records = [(2**41, b"a", bytes([codec])), (-1, None, None)]
        run += at(10 * codec, their_batch(records, codec))
        expected += [(10 * codec + index, *record) for index, record in enumerate(records)]
    assert read_records(bytes(run)) == expected
    assert read_records(b"") == []
    with pytest.raises(BatchError, match="cut off"):
        read_records(run[:-1])


@pytest.mark.parametrize("framed", [True, False], ids=["Java", "librdkafka"])
def test_snappy_in_either_framing(framed):
    value = bytes(range(256)) * 500
    batch = raw_batch(snappy_encode(raw_record(value=value), framed), attributes=2)
    validate_produced(batch, True, 1 << 20)
    assert read_records(batch) == [(0, 5, b"k", value)]


@each_codec
def test_find_timestamp(codec):
    batch = their_batch([(timestamp, None, b"") for timestamp in range(1, 51)], codec)
    found = [find_timestamp(batch, target) for target in (0, 25, 50, 51)]
    assert found == [(0, 1), (24, 25), (49, 50), None]


def test_find_timestamp_gives_the_first_match_not_the_closest():
    batch = at(100, their_batch([(timestamp, None, b"") for timestamp in (5, 90, 20)]))
    assert find_timestamp(batch, 20) == (101, 90)


def test_noting_never_lowers_an_offset():
    old, new = (at(offset, build_batch([(b"a", b""), (None, b"")], 1)) for offset in (0, 10))
    latest = latest_of(new, old)
    assert len(latest) == 1
    assert [record.offset for record in read_records(latest.retain(old))] == [1]


def test_keys_are_hashed_as_in_the_test_vectors_of_siphash():
    def digest(size):
        return b"".join(n.to_bytes(8, "little") for n in latest_of().digest(bytes(range(size))))

    assert digest(0).hex() == "a3817f04ba25a8e66df67214c7550293"
    assert digest(15).hex() == "5493e99933b0a8117e08ec0f97cfc3d9"


def test_a_full_map_stops_within_a_batch_and_the_next_goes_on_from_there():
    batch = at(100, build_batch([(bytes([key]), b"") for key in b"ababcdc"], 1))
    first, second = KeyMap(2, bytes(16)), KeyMap(2, bytes(16))
    assert (first.note(batch), second.note(batch, 104)) == (104, 107)
    kept = second.retain(first.retain(batch))
    assert [record.offset for record in read_records(kept)] == [102, 103, 105, 106]


def test_a_long_batch_is_compacted_like_a_short_one():
    batch = at(0, build_batch([(b"%d" % (n % 30_000), b"") for n in range(70_000)], 1))
    kept = read_records(latest_of(batch).retain(batch))
    assert [record.offset for record in kept] == list(range(40_000, 70_000))


def test_only_tombstones_below_the_horizon_go():
    batch = at(10, build_batch([(b"a", None), (b"b", None), (b"c", b"")], 1))
    latest = latest_of()
    assert [record.key for record in read_records(latest.retain(batch, 11))] == [b"b", b"c"]
    assert (latest.purged_to, latest.tombstones_to) == (11, 12)


def test_a_marker_with_a_delete_horizon_keeps_its_record_and_its_time():
    marker = raw_batch(raw_record(key=b"\0\0\0\1"), attributes=0x30)
    stamped = with_delete_horizon(marker, 1 << 50)
    assert [delete_horizon(check_crc(each)) for each in (marker, stamped)] == [None, 1 << 50]
    before, after = (next(DefaultRecordBatch(bytes(each)).__iter__()) for each in (marker, stamped))
    assert (after.timestamp, after.key, after.value) == (before.timestamp, before.key, before.value)


@each_codec
@pytest.mark.parametrize("stored", Compression)
def test_another_client_reads_a_recompressed_batch(codec, stored):
    batch = at(7, their_batch([(10, b"a", b"1" * 500), (20, None, None)], codec, (7, 1, 40)))
    again = recompress(batch, stored)
    assert their_reading(again) == their_reading(batch)
    assert (check_crc(again).compression, check_crc(again).base_sequence) == (stored, 40)


@each_codec
def test_the_largest_record_is_measured_once_decompressed(codec):
    batch = build_batch([(b"k", b"v" * size) for size in (5, 1000, 50)], 1, compression=codec)
    assert largest_record(batch) == 1008


@each_codec
def test_retain_keeps_all_but_the_superseded_records(codec):
    records = [(10, b"a", b"1"), (20, b"b", b"2"), (15, b"a", b"3"), (99, b"c", b"4")]
    batch = at(100, their_batch(records, codec, producer=(7, 1, 40)))
    latest = latest_of(batch, at(200, build_batch([(b"c", b"5")], 1)))
    kept = retain(batch, latest, False)
    assert their_reading(kept) == read_records(kept) == [(101, *records[1]), (102, *records[2])]
    assert all(len(record.headers) == 2 for record in DefaultRecordBatch(kept))
    info = check_crc(kept)
    assert (info.base_offset, info.last_offset, info.leader_epoch) == (100, 103, 4)
    assert (info.producer_id, info.producer_epoch, info.base_sequence) == (7, 1, 40)
    assert (info.compression, info.record_count, info.max_timestamp) == (codec, 2, 20)
    assert retain(kept, latest, False) == kept


@each_codec
def test_a_batch_emptied_by_compaction_keeps_its_place(codec):
    batch = at(100, their_batch([(10, b"a", b"1"), (20, b"a", None)], codec, producer=(7, 1, 40)))
    latest = latest_of(batch)
    assert read_records(retain(batch, latest, False)) == [(101, 20, b"a", None)]
    empty = retain(batch, latest, True)
    info = check_crc(empty)
    assert (info.size, info.record_count, info.compression) == (HEADER_SIZE, 0, 0)
    assert (info.last_offset, info.base_sequence, info.max_timestamp) == (101, 40, 20)
    assert their_reading(empty) == read_records(empty) == []
    assert find_timestamp(empty, 0) is None
    assert retain(empty, latest, True) == empty


def test_control_batches_are_neither_read_nor_compacted():
    marker = raw_batch(raw_record(key=b"k"), attributes=0x30)
    assert read_records(marker) == []
    assert len(latest_of(marker)) == 0
    assert retain(marker, latest_of(at(9, raw_batch(raw_record(key=b"k")))), True) == marker


def test_compaction_does_not_put_a_fresh_checksum_on_damage():
    batch = build_batch([(b"a", b"old"), (b"a", b"new")], 1)
    latest = latest_of(batch)
    with pytest.raises(BatchError, match="checksum"):
        retain(batch.replace(b"new", b"bad"), latest, False)


@fuzz
@given(
    st.lists(st.lists(st.tuples(fields, fields), min_size=1, max_size=6), max_size=4),
    st.sampled_from(Compression),
    st.booleans(),
)
def test_compaction_leaves_the_last_record_of_each_key(runs, codec, drop_tombstones):
    log = [at(10 * i, build_batch(run, 1, compression=codec)) for i, run in enumerate(runs)]
    written = [(10 * i + j, 1, *pair) for i, run in enumerate(runs) for j, pair in enumerate(run)]
    last = {key: offset for offset, _, key, _ in written}
    expected = [
        (offset, timestamp, key, value)
        for offset, timestamp, key, value in written
        if key is None or (last[key] == offset and not (drop_tombstones and value is None))
    ]
    latest = latest_of(*log)
    assert read_records(b"".join(retain(each, latest, drop_tombstones) for each in log)) == expected


def test_threads_do_not_share_scratch_space():
    def values_read(fill):
        value = bytes([fill]) * 1000
        batch = build_batch([(None, value)] * 200, 1, compression=1 + fill % 4)
        return {record.value for _ in range(50) for record in read_records(batch)} == {value}

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(values_read, range(8)))


def test_the_compression_library_is_loaded_only_when_needed():
    script = (
        "import sys, streamcluster_wire.frames, streamcluster_wire.records as records;"
        "records.read_records(records.build_batch([(None, None)], 1));"
        "sys.exit('cramjam' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("stored", [Compression.GZIP, Compression.LZ4])
def test_recompression_stops_soon_after_it_passes_its_limit(stored):
    value = random.Random(1).randbytes(100_000)
    batch = build_batch([(None, value)] * 40, 1, compression=Compression.ZSTD)
    assert their_reading(recompress(batch, stored, 5_000_000)) == their_reading(batch)
    assert len(recompress(batch, stored, 5_000_000)) > 4_000_000
    with pytest.raises(BatchError, match=r"more than 500000 bytes after 1048576 of") as refusal:
        recompress(batch, stored, 500_000)
    assert refusal.value.code == ErrorCode.MESSAGE_TOO_LARGE
