"""A client's end of a native connection, with no logic of its own."""

from collections import deque

from streamcluster_wire import native
from streamcluster_wire.records import build_batch, read_records
from tests.simulation.scene import TOPIC, A
from tests.simulation.scheduler import Process

AMPLE = 1 << 20


def parse(frame: memoryview):
    """Its kind, its stream and what it says."""
    tag = native.HEADER.unpack_from(frame)[1]
    kind, body = tag >> 24, frame[8:]
    readers = {
        native.ACK: lambda _: native.ACK_FRAME.unpack(frame)[2:],
        native.RECORDS: lambda _: bytes(frame[native.RECORDS_HEAD.size :]),
        native.ABORTED: native.read_aborted,
        native.END: native.read_end,
        native.OPENED: native.read_opened,
        native.PONG: bytes,
        native.THROTTLED: int.from_bytes,
    }
    return kind, tag & native.MAX_STREAM, readers[kind](body)


class Frames:
    """Implements `Session`."""

    def __init__(self):
        self.frames = deque()
        self.is_closed = False

    def received(self, buffer, start, end):
        while end - start >= 4:
            stop = start + 4 + int.from_bytes(buffer[start : start + 4])
            if stop > end:
                break
            self.frames.append(parse(memoryview(bytes(buffer[start:stop]))))
            start = stop
        return start

    def is_stalled(self):
        return False

    def drained(self):
        pass

    def closed(self):
        self.is_closed = True


class NativeLine(Frames):
    def __init__(self, scene, node=A):
        super().__init__()
        self._scene = scene
        self.server = scene.machines[node].processes[0]
        self.end, far = scene.network.connect(Process(scene.scheduler), self.server)
        self.end.session, far.session = self, self.server.shard.dispatcher.connect(far, "client")
        self.end.write(native.open_frame("test"))
        self.opened = self.expect(native.OPENED, 0)

    def batch(self, *values, **options):
        return bytes(build_batch([(None, v) for v in values], self.server.wall_ms(), **options))

    def bind(self, stream, acks=-1, topic=TOPIC, partition=0):
        self.end.write(native.bind_frame(stream, native.Bind(partition, acks, topic)))
        return self

    def append(self, stream, *batches):
        self.end.write(b"".join(native.frame(native.APPEND, stream, each) for each in batches))

    def subscribe(self, stream, offset, credit=AMPLE, topic=TOPIC, only_committed=False):
        wanted = native.Subscribe(0, only_committed, offset, credit, topic)
        self.end.write(native.subscribe_frame(stream, wanted))
        return self

    def expect(self, kind, stream):
        self._scene.run_until(lambda: self.frames, f"a frame of kind {kind}")
        *head, said = self.frames.popleft()
        assert head == [kind, stream], said
        return said

    def values(self, stream):
        return [record.value for record in read_records(self.expect(native.RECORDS, stream))]

    def is_silent(self, seconds=0.3):
        self._scene.run(seconds)
        return not self.frames
