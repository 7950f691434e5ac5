"""Native frames, sent to a simulated broker. It must answer in frames, and keep nothing."""

import re

from streamcluster_wire import native
from streamcluster_wire.records import build_batch
from tests.fuzz.handlers import BATCH_MARK, BETWEEN_FRAMES, TOPIC, with_broker
from tests.fuzz.inputs import mend_checksum
from tests.native.line import Frames


def seeds() -> list[bytes]:
    batch = build_batch([(b"key", b"value")], 1, producer_id=5, producer_epoch=0, base_sequence=0)
    append = native.frame(native.APPEND, 1, BATCH_MARK + batch[len(BATCH_MARK) :])
    close = native.frame(native.CLOSE, 1)
    writes = [[native.bind_frame(1, native.Bind(0, acks, TOPIC)), append] for acks in (-1, 0, 1)]
    reads = [
        [native.subscribe_frame(2, native.Subscribe(0, stable, 0, 1, TOPIC))]
        for stable in (False, True)
    ]
    rest = [native.credit_frame(2, 1000), append, native.frame(native.PING, 0), close]
    scripts = [[*read, *write, *rest] for read in reads for write in writes]
    return [BETWEEN_FRAMES.join(frame[4:] for frame in script) for script in scripts]


def check(data: bytes) -> None:
    sent = [native.open_frame("fuzzer")]
    for piece in data.split(BETWEEN_FRAMES):
        frame = bytearray(piece)
        for mark in re.finditer(BATCH_MARK, piece):
            mend_checksum(frame, mark.start())
            frame[mark.start() : mark.end()] = bytes(len(BATCH_MARK))
        sent.append(len(frame).to_bytes(4) + frame)
    with with_broker() as broker:
        client = Frames()
        broker.exchange(client, sent)
        assert client.frames[0][0] == native.OPENED
        assert not broker.shard.native.streams
