"""A connection that opens as any other, and then carries native frames."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from streamcluster_client.addresses import Address
from streamcluster_client.connection import LONGEST_THROTTLE, SLOW_AFTER, TICK, Callback, Connection
from streamcluster_client.errors import KafkaError, refusal
from streamcluster_client.login import log_in
from streamcluster_client.native.streams import Stream, Streams
from streamcluster_client.security import Security
from streamcluster_wire import native
from streamcluster_wire.errors import ErrorCode, MalformedError
from streamcluster_wire.messages.cluster import ApiVersionsRequest, ApiVersionsResponse

# Only the later versions list features, and those want a name.
FEATURES_REQUEST = ApiVersionsRequest(
    client_software_name="streamcluster", client_software_version=str(native.VERSION)
)
_LARGEST_FRAME = 1 << 30
# After this much the reader gets its turn: the records are still in the CPU's cache, and credit
# goes back before the broker runs short of it.
_BYTES_PER_TURN = 1 << 20
# Unlike TCP's, this buffer does not grow by itself. Linux caps it at net.core.wmem_max.
_UNIX_SEND_BYTES = 4 << 20
_TICKS_PER_PING = 5
# A session cannot be renewed, so at this share of its life the connection makes way for another.
_RETIRE_AT = 0.8
_PING = native.frame(native.PING, 0)

Chunks = list[bytes | memoryview]


def require_support(versions: ApiVersionsResponse, address: Address | None) -> None:
    detail = "only StreamCluster's brokers do, and Apache Kafka's do not"
    for feature in versions.supported_features:
        if feature.name == native.FEATURE:
            if feature.min_version <= native.VERSION <= feature.max_version:
                return
            theirs = f"{feature.min_version} to {feature.max_version}"
            detail = f"it has versions {theirs}, and this client has {native.VERSION}"
    subject = f"the broker at {address} does not speak the native protocol"
    raise refusal(ErrorCode.UNSUPPORTED_VERSION, subject, detail)


class NativeConnection(Connection):
    """It takes frames while it opens.

    With `misled` it prefers the broker's Unix socket. That set holds the addresses whose socket
    last led elsewhere or nowhere, so that their next connection stays on TCP.
    """

    def __init__(
        self,
        address: Address,
        client_id: str,
        timeout: float,
        on_slow: Callable[[], None],
        security: Security | None = None,
        misled: set[Address] | None = None,
    ) -> None:
        super().__init__(address, client_id, timeout, on_slow, security)
        self.is_retiring = False
        # Appends that are not answered, or with acks=0 not yet written.
        self.unanswered = 0
        self._client_id = client_id
        self._misled = misled
        self._streams = Streams()
        self._is_native = self._is_pinging = self._awaits_pong = self._is_deaf = False
        self._opened: native.Opened | None = None
        # Set only on a Unix socket: what the same broker said over TCP.
        self._expected: native.Opened | None = None
        self._has_answer = asyncio.Event()
        self._early: list[tuple[Chunks, Callback | None]] = []
        self._ticks = self._excused_ticks = self._unyielded = 0

    @property
    def socket_path(self) -> str | None:
        """Of the Unix socket that it runs over, if it does."""
        return self._expected.socket_path if self._expected else None

    async def wait_open(self) -> native.Opened:
        await self._has_answer.wait()
        if self.error:
            raise KafkaError(*self.error.args)
        assert self._opened is not None
        return self._opened

    async def _dial(self) -> asyncio.Transport:
        if self._misled is not None and self.address in self._misled:
            self._misled.remove(self.address)
        elif self._misled is not None and (expected := await self._scout()).socket_path:
            with suppress(OSError, ValueError):  # The broker is on another machine.
                path = expected.socket_path
                transport, _ = await self._loop.create_unix_connection(lambda: self, path)
                self._expected = expected
                connection = transport.get_extra_info("socket")
                with suppress(OSError):
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _UNIX_SEND_BYTES)
                return transport
        return await super()._dial()

    async def _scout(self) -> native.Opened:
        scout = NativeConnection(
            self.address, self._client_id, self._timeout, lambda: None, self._security
        )
        try:
            return await scout.wait_open()
        except KafkaError as error:
            reason = error.message.removeprefix(f"{self.address}: ")
            raise KafkaError(error.name, reason, error.code) from None
        finally:
            scout.close()
            self._silent_ticks = 0

    async def _log_in(self) -> float:
        lifetime = await log_in(self._security, self._ask) if self._security.mechanism else 0
        require_support(await self._ask(FEATURES_REQUEST), self.address)
        assert self._transport is not None
        self._is_native = True
        self._transport.write(native.open_frame(self._client_id))
        if lifetime:
            await asyncio.sleep(lifetime * _RETIRE_AT)
            self.is_retiring = True
            self.answered(0)
        return 0

    def opened(self, opened: native.Opened) -> None:
        if self._opened or opened.version != native.VERSION:
            raise MalformedError("it opens the connection twice, or in another version")
        if self._expected not in (None, opened):
            self.close("Unreachable", "its Unix socket leads to another broker")
            return
        self._opened, self._suspicion = opened, None
        self.is_ready, self.largest_frame = True, _LARGEST_FRAME
        self._has_answer.set()
        early, self._early = self._early, []
        for chunks, when_written in early:
            self.write(chunks, when_written)

    def add(self, stream: Stream, *, is_watched: bool = False) -> int:
        """A watched stream may rightly be silent, so the broker is pinged while it is open."""
        if self.error:
            self._loop.call_soon(self._streams.lose_all, self.error)
        self._is_pinging |= is_watched
        self._start_ticking()
        return self._streams.add(stream)

    def remove(self, number: int) -> None:
        if self._streams.open.pop(number, None) is not None:
            self.write([native.frame(native.CLOSE, number)])

    def write(self, chunks: Chunks, when_written: Callback | None = None) -> None:
        """The callback comes later, once: with None when the system has taken the bytes."""
        transport = self._transport
        if self.error:
            if when_written:
                self._loop.call_soon(when_written, self.error)
        elif not (self.is_ready and transport):
            self._early.append((chunks, when_written))
        else:
            if when_written:
                self._awaited.append((0, None, when_written, 0))
            if transport.is_closing():
                return  # `connection_lost` is on its way.
            if len(chunks) == 1:
                transport.write(chunks[0])
            else:
                transport.writelines(chunks)
            if when_written:
                transport.set_write_buffer_limits(0)
                self._loop.call_soon(self.resume_writing)

    def expect(self, count: int) -> None:
        if not self.unanswered:
            self._start_ticking()
            if self.is_ready:
                self._silent_ticks = 0
        self.unanswered += count

    def answered(self, count: int) -> None:
        self.unanswered -= count
        if self.is_retiring and not self.unanswered:
            self.close("Disconnected", "the session is about to expire")

    def set_deaf(self, is_deaf: bool) -> None:
        """While nothing is read, the broker's silence does not count."""
        if self.is_ready and self._transport and is_deaf != self._is_deaf:
            self._is_deaf = is_deaf
            self._set_reading()

    def _set_reading(self) -> None:
        if self._transport and not self._transport.is_closing():
            if self._is_deaf or self._unyielded >= _BYTES_PER_TURN:
                self._transport.pause_reading()
            else:
                self._transport.resume_reading()

    def _read_on(self) -> None:
        self._unyielded = 0
        self._set_reading()

    def frame_received(self, frame: memoryview) -> None:
        if not self._is_native:
            super().frame_received(frame)
        elif not self.error:
            self._silent_ticks, self.is_slow = 0, False
            try:
                if not self.is_ready and frame[0] != native.OPENED:
                    raise MalformedError("it comes before OPENED")
                self._streams.deliver(frame, self)
            except MalformedError as error:
                self._hang_up(f"a native frame is malformed: {error}")
            self._unyielded += len(frame)
            if self._unyielded >= _BYTES_PER_TURN:
                self._set_reading()
                self._loop.call_soon(self._read_on)

    def ponged(self) -> None:
        self._awaits_pong = False

    def throttled(self, seconds: float) -> None:
        self._excused_ticks = int(min(seconds, LONGEST_THROTTLE) / TICK) + 1

    def _start_ticking(self) -> None:
        if self._timer is None and not self.error:
            self._timer = self._loop.call_later(TICK, self._tick)

    def _tick(self) -> None:
        if not self.is_ready:
            super()._tick()
            return
        self._timer = None
        if not (self.unanswered or (self._is_pinging and self._streams.open)):
            self._silent_ticks, self.is_slow = 0, False
            return
        self._start_ticking()
        self._ticks += 1
        # Also while records come, or the broker would take the connection for idle.
        if self._is_pinging and not self._awaits_pong and self._ticks % _TICKS_PER_PING == 0:
            self._awaits_pong = True
            self.write([_PING])
        if self._excused_ticks:
            self._excused_ticks -= 1
        elif (self.unanswered or self._awaits_pong) and not self._is_deaf:
            late = self._silent_ticks * TICK
            self._silent_ticks += 1
            if late >= self._timeout:
                self.close("RequestTimeout", f"no answer in {self._timeout:g} s")
            elif late >= SLOW_AFTER:
                self.is_slow = True
                self._on_slow()

    def close(
        self,
        name: str = "Closed",
        reason: str = "the client closed the connection",
        code: ErrorCode | None = None,
    ) -> None:
        if self.error:
            return
        if self._expected and self._misled is not None and not self.is_ready and name != "Closed":
            # Whoever refused may be a stranger, so this says nothing about the broker.
            self._misled.add(self.address)
            name, code = "Unreachable", None
        super().close(name, reason, code)
        assert self.error is not None
        self._has_answer.set()
        early, self._early = self._early, []
        for chunks, when_written in early:
            self.write(chunks, when_written)
        self._loop.call_soon(self._streams.lose_all, self.error)
