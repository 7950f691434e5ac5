"""Any bytes as what a fetch brought. What the client hands out must be what the batches hold."""

import itertools

from streamcluster_client.parsing import parse
from streamcluster_client.partition import Partition
from streamcluster_wire.errors import BatchError
from streamcluster_wire.records import read_records
from tests.fuzz import batches
from tests.fuzz.inputs import exact, mend_checksum


def seeds() -> list[bytes]:
    singles = batches.seeds()
    return [*singles, *(singles[0] + (3).to_bytes(8) + batch[8:] for batch in singles)]


def check(data: bytes) -> None:
    mended, ends = bytearray(data), [0]
    while ends[-1] < len(data):
        ends.append(mend_checksum(mended, ends[-1]))
    try:
        records, reached, _ = parse(Partition("t", 0), exact(mended), 1, 1 << 20)
    except BatchError:
        return
    offsets = records.offsets.tolist()
    assert offsets == sorted(set(offsets))
    assert all(1 <= offset < reached for offset in offsets)
    unmatched = set(
        zip(offsets, records.timestamps.tolist(), records.keys, records.values, strict=True)
    )
    for row in range(len(records)):
        records.headers(row)
    for start, end in itertools.pairwise(ends):
        if unmatched:
            unmatched -= set(read_records(mended[start:end]))
    assert not unmatched
