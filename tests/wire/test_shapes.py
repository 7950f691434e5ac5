"""Records that are laid out alike take a shortcut, which must agree with the general reader."""

import pytest

from streamcluster_client import Partition
from streamcluster_client.parsing import parse
from streamcluster_wire.batch import HEADER_SIZE, validate_produced
from streamcluster_wire.errors import BatchError
from streamcluster_wire.records import read_records
from tests.client.helpers import rows_of
from tests.wire.batches import patched, raw_batch, resealed, sized, their_reading, zigzag

COUNT = 7


def record(offset, time, key, value, headers=b"\0"):
    return sized(b"\0" + zigzag(time) + zigzag(offset) + sized(key) + sized(value) + headers)


def parsed(batch):
    records, _, _ = parse(Partition("t", 0), memoryview(batch), 0, 1 << 30)
    return [row[1:] for row in rows_of([records])]


def outcome(read, batch):
    try:
        return read(batch)
    except BatchError:
        return None


@pytest.mark.parametrize("step", [0, 1, -3, 1000])
def test_deltas_of_every_width_are_read(step):
    count = 9000
    rows = [record(offset, offset * step, b"k%d" % (offset % 10), None) for offset in range(count)]
    batch = raw_batch(b"".join(rows), count)
    assert parsed(batch) == their_reading(batch)


@pytest.mark.parametrize(
    ("time", "key", "value", "headers"),
    [
        (0, None, None, b"\0"),
        (3, b"key", b"value", b"\0"),
        (100, b"", b"v" * 70, b"\0"),
        (9000, None, b"v" * 70, b"\0"),
        (100, b"k" * 64, b"", b"\0"),
        (0, b"k", b"v", b"\2" + sized(b"h") + sized(b"")),
    ],
)
def test_a_change_to_any_byte_is_judged_as_by_the_general_reader(time, key, value, headers):
    rows = [record(offset, time, key, value, headers) for offset in range(COUNT)]
    sound = raw_batch(b"".join(rows), COUNT)
    fourth = HEADER_SIZE + 3 * len(rows[0])
    refused = 0
    for position in range(fourth, fourth + len(rows[0])):
        for bit in range(8):
            batch = resealed(patched(sound, position, bytes([sound[position] ^ 1 << bit])))
            general = outcome(read_records, batch)
            is_sound = general is not None and [row.offset for row in general] == [*range(COUNT)]
            assert outcome(parsed, batch) == (list(map(tuple, general)) if is_sound else None)
            info = outcome(lambda data: validate_produced(memoryview(data), False, 1 << 20), batch)
            assert (info is not None) == is_sound
            if info is not None:
                assert info.max_timestamp == max(row.timestamp for row in general)
            refused += not is_sound
    assert 0 < refused < 8 * len(rows[0])
