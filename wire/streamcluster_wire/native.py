"""The frames of the native protocol, for both ends. docs/native.md is its specification."""

import struct
from typing import Final, NamedTuple

from streamcluster_wire.errors import MalformedError

VERSION: Final = 1
# Among ApiVersions' supported features, with the versions that a broker speaks.
FEATURE: Final = "streamcluster.native"
# In place of an API key, in the request header that ends Kafka's protocol on a connection.
OPEN_KEY: Final = 0x5343
MAX_STREAM: Final = 0xFFFFFF

# The size of what follows, then the kind in the top byte and the stream in the other three.
HEADER: Final = struct.Struct(">iI")

# From the client.
APPEND: Final = 0
CREDIT: Final = 1
BIND: Final = 2
SUBSCRIBE: Final = 3
CLOSE: Final = 4
PING: Final = 5
# From the broker.
ACK: Final = 16
RECORDS: Final = 17
ABORTED: Final = 18
END: Final = 19
PONG: Final = 20
OPENED: Final = 21
THROTTLED: Final = 22

# These include the header, so that one call packs or unpacks the frame.
ACK_FRAME: Final = struct.Struct(">iIiq")  # batches, and the first one's base offset
CREDIT_FRAME: Final = struct.Struct(">iIi")  # bytes
THROTTLED_FRAME: Final = struct.Struct(">iIi")  # milliseconds
RECORDS_HEAD: Final = struct.Struct(">iIq")  # the high watermark; batches follow
ABORTED_ENTRY: Final = struct.Struct(">qq")  # producer id and first offset

_OPEN = struct.Struct(">ihhih")
_BIND = struct.Struct(">ib")
_SUBSCRIBE = struct.Struct(">i?qi")
_END = struct.Struct(">hii")
_OPENED = struct.Struct(">hi")


class Bind(NamedTuple):
    partition: int
    acks: int
    topic: str


class Subscribe(NamedTuple):
    partition: int
    only_committed: bool
    offset: int
    credit: int
    topic: str


class End(NamedTuple):
    error: int
    # -1 for both, unless the broker knows of another leader.
    leader: int = -1
    leader_epoch: int = -1
    message: str = ""


class Opened(NamedTuple):
    version: int
    node: int
    cluster_id: str
    # Of a Unix socket that leads to the same listener of the same node; empty if there is none.
    socket_path: str = ""


def frame(kind: int, stream: int, body: bytes = b"") -> bytes:
    return HEADER.pack(4 + len(body), kind << 24 | stream) + body


def open_frame(client_id: str, version: int = VERSION) -> bytes:
    name = client_id.encode()
    return _OPEN.pack(_OPEN.size - 4 + len(name), OPEN_KEY, version, 0, len(name)) + name


def bind_frame(stream: int, bind: Bind) -> bytes:
    return frame(BIND, stream, _BIND.pack(*bind[:-1]) + bind.topic.encode())


def subscribe_frame(stream: int, wanted: Subscribe) -> bytes:
    return frame(SUBSCRIBE, stream, _SUBSCRIBE.pack(*wanted[:-1]) + wanted.topic.encode())


def credit_frame(stream: int, size: int) -> bytes:
    return CREDIT_FRAME.pack(CREDIT_FRAME.size - 4, CREDIT << 24 | stream, size)


def throttled_frame(milliseconds: int) -> bytes:
    return THROTTLED_FRAME.pack(THROTTLED_FRAME.size - 4, THROTTLED << 24, milliseconds)


def end_frame(stream: int, end: End) -> bytes:
    return frame(END, stream, _END.pack(*end[:-1]) + end.message.encode())


def opened_frame(opened: Opened) -> bytes:
    text = f"{opened.cluster_id}\0{opened.socket_path}".encode(errors="surrogateescape")
    return frame(OPENED, 0, _OPENED.pack(opened.version, opened.node) + text)


def read_bind(body: memoryview) -> Bind:
    fields, topic = _split("BIND", _BIND, body)
    return Bind._make((*fields, topic))


def read_subscribe(body: memoryview) -> Subscribe:
    fields, topic = _split("SUBSCRIBE", _SUBSCRIBE, body)
    return Subscribe._make((*fields, topic))


def read_end(body: memoryview) -> End:
    fields, message = _split("END", _END, body)
    return End._make((*fields, message))


def read_opened(body: memoryview) -> Opened:
    (version, node), text = _split("OPENED", _OPENED, body, "surrogateescape")
    cluster_id, _, path = text.partition("\0")
    return Opened(version, node, cluster_id, path)


def read_aborted(body: memoryview) -> list[tuple[int, int]]:
    if len(body) % ABORTED_ENTRY.size:
        raise MalformedError("an ABORTED frame ends within an entry")
    return list(ABORTED_ENTRY.iter_unpack(body))


def _split(
    kind: str, fixed: struct.Struct, body: memoryview, errors: str = "strict"
) -> tuple[tuple[int, ...], str]:
    try:
        return fixed.unpack_from(body), str(body[fixed.size :], "utf-8", errors)
    except (struct.error, UnicodeDecodeError):
        raise MalformedError(f"a {kind} frame is cut short, or its text is not UTF-8") from None
