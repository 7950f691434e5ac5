# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""The one connection between two shards, which carries replication and calls both ways."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from streamcluster_broker.replication.protocol import (
    ACK,
    BATCHES,
    CONTROL,
    HEADER,
    LOG_START,
    UNBOUND,
    Control,
    Follow,
    control_frame,
    decode_control,
)

if TYPE_CHECKING:
    from streamcluster_broker.net.stream import Stream
    from streamcluster_broker.replication.calls import Calls
    from streamcluster_broker.replication.feed import Feed
    from streamcluster_broker.replication.follower import Follower

# Past this many unsent bytes, batches wait in the log and not in memory.
WINDOW = 1 << 20
NO_STREAM = 0

_HEADER_SIZE = HEADER.size
_unpack_header = HEADER.unpack_from
_pack_header = HEADER.pack


class LinkOwner(Protocol):
    calls: Calls

    def control_received(self, link: Link, message: Control) -> None: ...

    def link_closed(self, link: Link) -> None: ...


class Link:
    def __init__(
        self, owner: LinkOwner, stream: Stream, node: int, incarnation: int, version: int
    ) -> None:
        self._owner = owner
        self.stream = stream
        self.node = node
        self.incarnation = incarnation
        # Of the peer protocol. The other end would not survive a frame of a later one.
        self.version = version
        # By stream number: the partitions that we lead, and those that we follow.
        self.feeds: dict[int, Feed] = {}
        self.followers: dict[int, Follower] = {}
        # Requests for a leadership that we have not yet taken up, by topic id and partition.
        self.early: dict[tuple[bytes, int], Follow] = {}
        # Feeds that wait for room in the window, longest wait first.
        self._behind: dict[Feed, None] = {}
        self.bytes_received = 0
        owner.calls.link_opened(self)

    def send(self, kind: int, stream: int, offset: int) -> None:
        self.stream.write(_pack_header(0, kind, stream, offset))

    def probe(self) -> None:
        """The loop reports a reset only once, and if data came with it, only a write finds it."""
        self.send(ACK, NO_STREAM, 0)

    def send_control(self, message: Control) -> None:
        self.stream.write(control_frame(message))

    def catch_up(self, feed: Feed) -> None:
        self._behind[feed] = None
        self.drained()

    def drained(self) -> None:
        behind = self._behind
        while behind and self.stream.backlog < WINDOW:
            feed = next(iter(behind))
            del behind[feed]
            if feed.send_from_log():
                behind[feed] = None

    def received(self, buffer: memoryview, start: int, end: int) -> int:
        first = start
        while end - start >= _HEADER_SIZE:
            size, kind, stream, offset = _unpack_header(buffer, start)
            body = start + _HEADER_SIZE
            if body + size > end:
                break
            start = body + size
            if kind == ACK:
                if feed := self.feeds.get(stream):
                    feed.acknowledge(offset)
            elif kind > UNBOUND:
                if kind == CONTROL:
                    self._owner.control_received(self, decode_control(buffer[body:start]))
                else:
                    self._owner.calls.received(self, kind, stream, offset, buffer[body:start])
            elif follower := self.followers.get(stream):
                if kind == BATCHES:
                    follower.append(buffer[body:start], offset)
                elif kind == LOG_START:
                    follower.advance_start(offset)
                else:
                    follower.follow()
        self.bytes_received += start - first
        return start

    def is_stalled(self) -> bool:
        return False

    def closed(self) -> None:
        self._owner.link_closed(self)
        self._owner.calls.link_closed(self)
        for feed in list(self.feeds.values()):
            feed.unbind()
        for follower in list(self.followers.values()):
            follower.unbind()
