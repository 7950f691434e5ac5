"""What two shards say to each other about the partitions that they share, and their calls.

Every frame is a HEADER and then `size` bytes. The link's handshake fixes the cluster and both
incarnations, and `Bound` ties a stream number to one topic id, partition and leader epoch, so a
frame on the hot path needs nothing but that number.

    follower                              leader
    Follow(last epoch, end offset)   ->
                                     <-   Diverged or Restart: cut the log, then Follow again
                                     <-   Bound(stream)
                                     <-   BATCHES(stream, high watermark), as they arrive
    ACK(stream, offset)              ->
    Standing, when it changes        ->
"""

import struct
from typing import Final

import msgspec
from msgspec import Struct

from streamcluster_broker.storage.cleaning import Purge

# size, kind, stream, offset
HEADER: Final = struct.Struct(">IBIq")

BATCHES: Final = 0  # with no bytes, just a new high watermark
ACK: Final = 1
LOG_START: Final = 2
UNBOUND: Final = 3  # the leader has ended the stream: Follow again
CONTROL: Final = 4  # one of the messages below
# The caller's revision of the metadata in 8 bytes, and a Kafka request's body. `stream` is its API
# key and version, and `offset` numbers the call.
CALL: Final = 5
# The response's body for that call. `stream` is 0 if there is none.
ANSWER: Final = 6


class _Control(Struct, frozen=True, tag=True, array_like=True):
    topic_id: bytes
    index: int
    # Chosen by the follower, which ignores answers to any but its latest Follow.
    attempt: int


class Follow(_Control, frozen=True):
    # The follower's metadata may be ahead of the leader's.
    revision: int
    leader_epoch: int
    last_epoch: int
    end_offset: int
    purged: Purge


class Bound(_Control, frozen=True):
    stream: int
    purged: Purge


class Diverged(_Control, frozen=True):
    """The last epoch that the two may share, and where it ends in the leader's log."""

    epoch: int
    end_offset: int


class Restart(_Control, frozen=True):
    """The follower's log cannot be continued from the leader's, and must be copied afresh."""

    start_offset: int


class Corrupt(_Control, frozen=True):
    """The follower was sent a bad batch at this offset, so the leader should check its log."""

    offset: int


class Standing(_Control, frozen=True):
    """What a leader must know of a bound follower besides its end. Until told, the defaults."""

    start_offset: int = 0
    # Where its log would start after a crash.
    saved_start: int = 0
    may_serve: bool = True
    # Consumers wait there, so each new high watermark is sent at once.
    has_readers: bool = False


Reply = Bound | Diverged | Restart
Control = Follow | Corrupt | Standing | Reply

_decoder: msgspec.msgpack.Decoder[Control] = msgspec.msgpack.Decoder(Control)
decode_control = _decoder.decode


def control_frame(message: Control) -> bytes:
    body = msgspec.msgpack.encode(message)
    return HEADER.pack(len(body), CONTROL, 0, 0) + body
