"""One connection to a broker: opening it, pipelined requests, and noticing silence."""

import asyncio
import errno
import os
import socket
import struct
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from streamcluster_client.addresses import Address
from streamcluster_client.errors import KafkaError, refusal
from streamcluster_client.framing import FrameReader
from streamcluster_wire.apis import API_BY_KEY, API_BY_REQUEST, Api
from streamcluster_wire.codec import encoder
from streamcluster_wire.errors import ErrorCode, MalformedError
from streamcluster_wire.frames import read_response
from streamcluster_wire.message import Message
from streamcluster_wire.messages.cluster import ApiVersionsRequest, ApiVersionsResponse

CONNECT_TIMEOUT = 4.0
# An answer that is this late makes the client look for other leaders.
SLOW_AFTER = 0.3
# Time is counted in ticks of the loop, so a program that blocks the loop times nothing out.
_TICK = 0.1
_LARGEST_GREETING = 1 << 16
_LARGEST_RESPONSE = 1 << 30
_NOT_KAFKA = "it accepts connections, but does not answer as a plaintext Kafka broker"
# Length, API key, version and correlation id.
_HEADER = struct.Struct(">ihhi")

# Gets the response or a KafkaError, or None for a request that has no answer.
Callback = Callable[[Any], None]


class _Form(NamedTuple):
    """How one kind of request is written on this connection."""

    api: Api
    version: int
    encode: Callable[[Any], list[Any]]
    header_end: bytes


class Connection(FrameReader):
    """It starts to open at once, takes requests meanwhile, and is never opened again."""

    def __init__(
        self, address: Address, client_id: str, timeout: float, on_slow: Callable[[], None]
    ) -> None:
        super().__init__()
        self.address = address
        self.is_ready = False
        self.is_slow = False
        self.error: KafkaError | None = None
        self.largest_frame = _LARGEST_GREETING
        self._loop = asyncio.get_running_loop()
        self._name = struct.pack(">h", len(client_id.encode())) + client_id.encode()
        self._timeout = timeout
        self._on_slow = on_slow
        self._transport: asyncio.Transport | None = None
        # Every broker understands version 0, and tells the rest in its answer.
        self._versions = {API_BY_REQUEST[ApiVersionsRequest].key: (0, 0)}
        self._forms: dict[tuple[type[Message], int | None], _Form] = {}
        self._unsent: list[tuple[Message, Callback, int | None, float, bool]] = []
        # Correlation id, form (None if no answer comes), callback, and how long it may be held.
        self._awaited: deque[tuple[int, _Form | None, Callback, float]] = deque()
        self._correlation_id = 0
        self._silent_ticks = 0
        self._timer: asyncio.TimerHandle | None = self._loop.call_later(_TICK, self._tick)
        self._opening = self._loop.create_task(self._open())

    async def _open(self) -> None:
        try:
            await self._loop.create_connection(lambda: self, *self.address)
        except (OSError, UnicodeError) as error:
            self.close("Unreachable", _cause(error))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if self.error:
            self._transport.abort()
        else:
            self._write(ApiVersionsRequest(), self._greeted, None, 0, True)

    def _greeted(self, response: ApiVersionsResponse | KafkaError) -> None:
        if isinstance(response, KafkaError):
            return
        if response.error_code:
            self.close("Unreachable", str(refusal(response.error_code, "it refuses ApiVersions")))
            return
        self._versions = {
            theirs.api_key: (theirs.min_version, theirs.max_version)
            for theirs in response.api_keys
            if theirs.api_key in API_BY_KEY
        }
        self._forms.clear()
        self.is_ready, self.largest_frame = True, _LARGEST_RESPONSE
        unsent, self._unsent = self._unsent, []
        for request in unsent:
            self.send(*request)

    def send(
        self,
        request: Message,
        callback: Callback,
        max_version: int | None = None,
        held: float = 0,
        is_answered: bool = True,
    ) -> None:
        """`held` is how long the broker may rightly keep it. The callback comes later, once."""
        if self.error:
            self._loop.call_soon(callback, self.error)
        elif not self.is_ready:
            self._unsent.append((request, callback, max_version, held, is_answered))
        else:
            try:
                self._write(request, callback, max_version, held, is_answered)
            except KafkaError as error:
                self._loop.call_soon(callback, error)
            except (ValueError, TypeError, AttributeError, struct.error) as error:
                subject = f"a {type(request).__name__} cannot be written"
                fault = refusal(ErrorCode.INVALID_REQUEST, subject, str(error))
                self._loop.call_soon(callback, fault)

    async def call(
        self,
        request: Message,
        max_version: int | None = None,
        held: float = 0,
        is_answered: bool = True,
    ) -> Any:
        answer: asyncio.Future[Any] = self._loop.create_future()

        def answered(response: Any) -> None:
            if not answer.done():
                answer.set_result(response)

        self.send(request, answered, max_version, held, is_answered)
        if isinstance(response := await answer, KafkaError):
            raise KafkaError(*response.args)
        return response

    def _write(
        self, request: Message, callback: Callback, cap: int | None, held: float, is_answered: bool
    ) -> None:
        assert self._transport is not None
        form = self._forms.get((type(request), cap)) or self._choose_form(type(request), cap)
        api, version, encode, header_end = form
        chunks = encode(request)
        number = self._correlation_id = (self._correlation_id + 1) & 0x7FFFFFFF
        size = 8 + len(header_end) + sum(map(len, chunks))
        chunks[0] = _HEADER.pack(size, api.key, version, number) + header_end + chunks[0]
        if not self._awaited and self.is_ready:
            self._silent_ticks = 0
        self._awaited.append((number, form if is_answered else None, callback, held))
        if self._timer is None:
            self._timer = self._loop.call_later(_TICK, self._tick)
        if self._transport.is_closing():
            return  # `connection_lost` is on its way.
        if len(chunks) == 1:
            self._transport.write(chunks[0])
        else:
            self._transport.writelines(chunks)
        if not is_answered:
            self._transport.set_write_buffer_limits(0)
            self._loop.call_soon(self.resume_writing)

    def _choose_form(self, kind: type[Message], cap: int | None) -> _Form:
        api = API_BY_REQUEST[kind]
        lowest, highest = self._versions.get(api.key, (0, -1))
        version = min(highest, api.max_version, api.max_version if cap is None else cap)
        if version < max(lowest, api.min_version):
            detail = f"it has versions {lowest} to {highest}" if highest >= 0 else "it has none"
            subject = f"{self.address} shares no version of {api.name} with this client"
            raise refusal(ErrorCode.UNSUPPORTED_VERSION, subject, detail)
        header_end = self._name + (b"\0" if version >= api.first_flexible else b"")
        form = self._forms[kind, cap] = _Form(api, version, encoder(kind, version), header_end)
        return form

    def resume_writing(self) -> None:
        """A request that has no answer is done when the system has taken all its bytes."""
        transport = self._transport
        if transport and not transport.is_closing() and not transport.get_write_buffer_size():
            self._finish_unanswered()

    def _finish_unanswered(self) -> None:
        written = []
        while self._awaited and self._awaited[0][1] is None:
            written.append(self._awaited.popleft()[2])
            self._silent_ticks, self.is_slow = 0, False
        for callback in written:
            callback(None)

    def frame_received(self, frame: memoryview) -> None:
        if self._awaited and self._awaited[0][1] is None:
            self._finish_unanswered()
        try:
            if not self._awaited or (form := self._awaited[0][1]) is None:
                raise MalformedError("it answers no request")
            number, response = read_response(form.api, form.version, frame)
            if number != self._awaited[0][0]:
                raise MalformedError("it answers another request")
        except MalformedError as error:
            self._hang_up(f"a response is malformed: {error}")
            return
        self._silent_ticks, self.is_slow = 0, False
        self._awaited.popleft()[2](response)

    def frame_refused(self, size: int) -> None:
        self._hang_up(f"a response claims {size} bytes")

    def connection_lost(self, exc: Exception | None) -> None:
        self._hang_up(_cause(exc) if exc else "the broker closed the connection")

    def _hang_up(self, reason: str) -> None:
        if self.is_ready:
            self.close("Disconnected", reason)
        else:
            self.close("Unreachable", _NOT_KAFKA)

    def _tick(self) -> None:
        if self.is_ready and not self._awaited:
            self._timer = None
            return
        self._timer = self._loop.call_later(_TICK, self._tick)
        late = self._silent_ticks * _TICK - (self._awaited[0][3] if self._awaited else 0)
        self._silent_ticks += 1
        if not self.is_ready and late >= CONNECT_TIMEOUT - _TICK:
            silence = f"no answer in {CONNECT_TIMEOUT:g} s"
            self.close("Unreachable", f"{_NOT_KAFKA} ({silence})" if self._transport else silence)
        elif self.is_ready and late >= self._timeout:
            self.close("RequestTimeout", f"no answer in {self._timeout:g} s")
        elif late >= SLOW_AFTER:
            self.is_slow = True
            self._on_slow()

    def close(self, name: str = "Closed", reason: str = "the client closed the connection") -> None:
        """Every request that is not done fails, in order, after this returns."""
        if self.error:
            return
        self.error = KafkaError(name, f"{self.address}: {reason}")
        self.is_ready = self.is_slow = False
        if self._timer:
            self._timer.cancel()
        if self._transport:
            self._transport.abort()
        else:
            self._opening.cancel()
        for callback in [each[2] for each in self._awaited] + [each[1] for each in self._unsent]:
            self._loop.call_soon(callback, self.error)
        self._awaited.clear()
        self._unsent.clear()


def _cause(error: Exception) -> str:
    if isinstance(error, socket.gaierror | UnicodeError):
        return "no such host"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    # For a name with several addresses, the loop joins their errors into one text.
    return "connection refused" if f"Errno {errno.ECONNREFUSED}" in str(error) else str(error)
