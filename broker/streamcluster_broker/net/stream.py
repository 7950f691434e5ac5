"""A byte stream between a socket and the logic that speaks on it. Neither side blocks."""

from typing import Protocol

from msgspec import Struct

from streamcluster_broker.storage.descriptors import FileSlice

# The versions of the peer protocol, for heartbeats and replication, that this build speaks.
OLDEST_PEER_VERSION = 1
PEER_VERSION = 1


class Hello(Struct, frozen=True):
    """Who opens a stream between brokers, and whom they mean to reach."""

    source: int
    target: int
    # Replication runs between two given incarnations; a link for heartbeats leaves these unset.
    cluster_id: str = ""
    source_incarnation: int = 0
    target_incarnation: int = 0


class Stream(Protocol):
    """The socket's side. What is written goes out together at the end of the loop's turn."""

    # Bytes written that the socket has not yet taken.
    backlog: int

    def write(self, data: bytes | bytearray | memoryview) -> None:
        """Copies `data`."""

    def write_file(self, part: FileSlice) -> None:
        """Sends `part` without copying it, and releases it."""

    def keep_unsent_short(self) -> None:
        """From now on, hand the socket little more than it can send at once."""

    def resume(self) -> None:
        """Offer the session again whatever it left unread."""

    def close(self) -> None:
        """Send what the socket takes at once, and drop the rest."""


class Session(Protocol):
    """The logic's side."""

    def received(self, buffer: memoryview, start: int, end: int) -> int:
        """Handle whole frames and return where the unread bytes start. Keep no view of `buffer`."""

    def is_stalled(self) -> bool:
        """The session wants no more input until it calls `resume`."""

    def drained(self) -> None:
        """The backlog has fallen to zero."""

    def closed(self) -> None: ...
