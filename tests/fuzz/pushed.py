"""Any bytes as a broker's native frames. However the client's reads cut them, it sees the same."""

from contextlib import suppress

from streamcluster_client.framing import FrameReader
from streamcluster_client.native.streams import Streams
from streamcluster_client.parsing import parse_pushed
from streamcluster_client.partition import Partition
from streamcluster_wire import native
from streamcluster_wire.errors import BatchError, MalformedError
from tests.fuzz import fetched
from tests.fuzz.inputs import exact, mend_checksum


class Reader(FrameReader):
    """It is the session and both its streams, and notes what each is told."""

    def __init__(self) -> None:
        super().__init__()
        self.largest_frame = 1 << 20
        self.told: list[tuple] = []
        self.is_open = True
        self.streams = Streams()
        self.streams.add(self)
        self.streams.add(self)

    def read(self, data: bytes, step: int) -> list[tuple]:
        while data and self.is_open:
            room = self.get_buffer(-1)
            size = min(step, len(room), len(data))
            room[:size], data = data[:size], data[size:]
            self.buffer_updated(size)
        return self.told

    def frame_received(self, frame: memoryview) -> None:
        try:
            if self.is_open:
                self.streams.deliver(frame, self)
        except MalformedError:
            self.is_open = False

    def frame_refused(self, size: int) -> None:
        self.is_open = False

    def received(self, batches: memoryview) -> None:
        self.told.append((bytes(batches),))
        mended, end = bytearray(batches), 0
        while end < len(mended):
            end = mend_checksum(mended, end)
        with suppress(BatchError):
            records, reached, _, is_whole = parse_pushed(Partition("t", 0), exact(mended), 0, 1)
            assert all(0 <= offset < reached for offset in records.offsets.tolist())
            assert not is_whole or whole_batches(mended)

    def note(self, *what: object) -> None:
        self.told.append(what)

    acknowledged = aborted = ended = opened = ponged = throttled = note


def whole_batches(data: bytearray) -> bool:
    end = 0
    while end < len(data):
        end += 12 + int.from_bytes(data[end + 8 : end + 12])
    return end == len(data)


def seeds() -> list[bytes]:
    others = [
        native.opened_frame(native.Opened(1, 0, "cluster", "/run/0.sock")),
        native.ACK_FRAME.pack(16, native.ACK << 24 | 1, 2, 7),
        native.frame(native.ABORTED, 2, native.ABORTED_ENTRY.pack(5, 0)),
        native.frame(native.PONG, 0),
        native.throttled_frame(250),
        native.end_frame(1, native.End(6, 2, 3, "moved")),
    ]
    records = [native.frame(native.RECORDS, 2, bytes(8) + each) for each in fetched.seeds()]
    return [*others, *records, b"".join(others) + records[0]]


def check(data: bytes) -> None:
    assert Reader().read(data, len(data)) == Reader().read(data, 3 + len(data) // 7)
