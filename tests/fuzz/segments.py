"""Any bytes as a segment file: a scan takes in what is sound, and calls the rest damaged."""

from contextlib import suppress

from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import LogDamagedError
from streamcluster_broker.storage.producers import ProducerTable
from streamcluster_broker.storage.scan import replay, span
from streamcluster_broker.storage.segment import Segment
from streamcluster_wire.batch import stamp
from streamcluster_wire.records import build_batch
from tests.fuzz.inputs import mend_checksum


def seeds() -> list[bytes]:
    made = []
    for number in range(8):
        pairs = [(b"k", bytes(10 if number < 6 else 9000))] * 2
        batch = build_batch(pairs, 5, producer_id=1, producer_epoch=0, base_sequence=2 * number)
        stamp(batch, 2 * number, number // 2)
        made.append(bytes(batch))
    return [b"".join(made[:count]) for count in (1, 2, 6, 8)]


def check(data: bytes) -> None:
    for limit_offset, room in ((2**62, len(data)), (3, 100)):
        with suppress(LogDamagedError):
            assert 0 <= span(data, limit_offset, room, False)[1] <= room
    mended, position = bytearray(data), 0
    while position < len(mended):
        position = mend_checksum(mended, position)
    _replay(data)
    _replay(bytes(mended))


def _replay(content: bytes) -> None:
    def read(length: int, position: int) -> bytes:
        return content[position : position + length]

    segment = Segment(0, 0)
    with suppress(LogDamagedError):
        replay(read, len(content), segment, EpochHistory([]), ProducerTable())
        assert segment.size == len(content)
    assert 0 <= segment.size <= len(content)
    assert segment.end_offset >= 0
