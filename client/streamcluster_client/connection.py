"""One connection to a broker: opening it, pipelined requests, and noticing silence."""

import asyncio
import struct
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from streamcluster_client import causes
from streamcluster_client.addresses import Address
from streamcluster_client.errors import KafkaError, refusal
from streamcluster_client.forms import Form, Forms
from streamcluster_client.framing import FrameReader
from streamcluster_client.login import log_in
from streamcluster_client.security import Security
from streamcluster_wire.errors import ErrorCode, MalformedError
from streamcluster_wire.frames import read_response
from streamcluster_wire.message import Message
from streamcluster_wire.messages.cluster import ApiVersionsRequest

# For each step of opening.
CONNECT_TIMEOUT = 4.0
# An answer that is this late makes the client look for other leaders.
SLOW_AFTER = 0.3
# Time is counted in ticks of the loop, so a program that blocks the loop times nothing out.
TICK = 0.1
_LARGEST_GREETING = 1 << 16
_LARGEST_RESPONSE = 1 << 30
LONGEST_THROTTLE = 300.0
# A session is renewed at this share of its life, but Kafka refuses two renewals in one second.
_RENEW_AT = 0.8
_SHORTEST_SESSION = 1.05
_DRAIN_POLL = 0.001
# Length, API key, version and correlation id.
_HEADER = struct.Struct(">ihhi")

# Gets the response or a KafkaError, or None for a request that has no answer.
Callback = Callable[[Any], None]


class Connection(FrameReader):
    """It starts to open at once, takes requests meanwhile, and is never opened again."""

    def __init__(
        self,
        address: Address,
        client_id: str,
        timeout: float,
        on_slow: Callable[[], None],
        security: Security | None = None,
    ) -> None:
        super().__init__()
        self.address = address
        self.is_ready = False
        self.is_slow = False
        self.error: KafkaError | None = None
        self.closed_at = 0.0
        self.largest_frame = _LARGEST_GREETING
        self._loop = asyncio.get_running_loop()
        self._timeout = timeout
        self._on_slow = on_slow
        self._security = security or Security()
        # With TLS, the second writes to the first.
        self._socket: asyncio.Transport | None = None
        self._transport: asyncio.Transport | None = None
        # What it would mean if the broker hung up now; None once it has served a request.
        self._suspicion: str | None = causes.MAY_NEED_TLS
        self._forms = Forms(address, client_id)
        # Requests wait while it logs in, and while the broker throttles it.
        self._is_logging_in = self._is_holding = True
        self._throttle: asyncio.TimerHandle | None = None
        self._unsent: list[tuple[Message, Callback, int | None, float, bool]] = []
        # Correlation id, form (None if no answer comes), callback, and how long it may be held.
        self._awaited: deque[tuple[int, Form | None, Callback, float]] = deque()
        self._correlation_id = 0
        self._silent_ticks = 0
        self._timer: asyncio.TimerHandle | None = self._loop.call_later(TICK, self._tick)
        self._drain: asyncio.TimerHandle | None = None
        self._session = self._loop.create_task(self._keep_session())

    async def _keep_session(self) -> None:
        try:
            await self._open()
            while lifetime := await self._log_in():  # noqa: ASYNC110
                await asyncio.sleep(max(lifetime * _RENEW_AT, _SHORTEST_SESSION))
        except KafkaError as error:
            self.close(error.name, error.message, error.code)
        except (OSError, ValueError) as error:
            if self._socket:
                self.connection_lost(error)
            self.close("Unreachable", causes.cause_of(error))

    async def _dial(self) -> asyncio.Transport:
        transport, _ = await self._loop.create_connection(lambda: self, *self.address)
        return transport

    async def _open(self) -> None:
        security = self._security
        transport = await self._dial()
        if context := security.context():
            self._suspicion = causes.NO_HANDSHAKE
            name = security.server_name or self.address.host
            secured = await self._loop.start_tls(transport, self, context, server_hostname=name)
            transport = cast(asyncio.Transport, secured)
            self._suspicion, self._silent_ticks = causes.MAY_NEED_CERTIFICATE, 0
        self._transport = transport
        greeting = await self._ask(ApiVersionsRequest())
        if code := greeting.error_code:
            raise KafkaError("Unreachable", str(refusal(code, "it refuses ApiVersions")))
        self._forms.learn(greeting)
        self._suspicion = None if security.mechanism else causes.MAY_NEED_SASL

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        if self.error:
            self._socket.abort()

    async def _log_in(self) -> float:
        self._is_logging_in = self._is_holding = True
        lifetime = await log_in(self._security, self._ask) if self._security.mechanism else 0
        self._is_logging_in = False
        self.is_ready, self.largest_frame = True, _LARGEST_RESPONSE
        self._release()
        return lifetime

    async def _ask(self, request: Message) -> Any:
        """It overtakes the requests that wait. Closing cancels the task that awaits it."""
        answer: asyncio.Future[Any] = self._loop.create_future()
        self._write(request, partial(_resolve, answer), None, 0, True)
        return await answer

    def _hold(self, seconds: float) -> None:
        """The broker reads nothing meanwhile, so its silence does not count."""
        if self._throttle:
            self._throttle.cancel()
        self._is_holding, self._silent_ticks = True, -int(seconds / TICK)
        self._throttle = self._loop.call_later(seconds, self._end_throttle)

    def _end_throttle(self) -> None:
        self._throttle = None
        self._release()

    def _release(self) -> None:
        if not (self._is_logging_in or self._throttle):
            self._is_holding = False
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
        elif self._is_holding:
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
        self.send(request, partial(_resolve, answer), max_version, held, is_answered)
        if isinstance(response := await answer, KafkaError):
            raise KafkaError(*response.args)
        return response

    def _write(
        self, request: Message, callback: Callback, cap: int | None, held: float, is_answered: bool
    ) -> None:
        assert self._transport is not None
        form = self._forms[type(request), cap]
        api, version, encode, header_end = form
        chunks = encode(request)
        number = self._correlation_id = (self._correlation_id + 1) & 0x7FFFFFFF
        size = 8 + len(header_end) + sum(map(len, chunks))
        chunks[0] = _HEADER.pack(size, api.key, version, number) + header_end + chunks[0]
        if not self._awaited and self.is_ready:
            self._silent_ticks = 0
        self._awaited.append((number, form if is_answered else None, callback, held))
        if self._timer is None:
            self._timer = self._loop.call_later(TICK, self._tick)
        if self._transport.is_closing():
            return  # `connection_lost` is on its way.
        if len(chunks) == 1:
            self._transport.write(chunks[0])
        else:
            self._transport.writelines(chunks)
        if not is_answered:
            self._transport.set_write_buffer_limits(0)
            self.resume_writing()

    def resume_writing(self) -> None:
        # The TLS layer calls this in the middle of a write, when no callback may add a request.
        self._loop.call_soon(self._check_drained)

    def _check_drained(self) -> None:
        """A request that has no answer is done when the system has taken all its bytes."""
        socket, transport = self._socket, self._transport
        if not (socket and transport) or transport.is_closing():
            return
        if not (socket.get_write_buffer_size() or transport.get_write_buffer_size()):
            self._finish_unanswered()
        elif transport is not socket and self._awaited and self._awaited[0][1] is None:
            # The TLS layer does not tell when the buffer beneath it empties.
            if self._drain:
                self._drain.cancel()
            self._drain = self._loop.call_later(_DRAIN_POLL, self._check_drained)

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
        if self.is_ready and form.api.request is not ApiVersionsRequest:
            self._suspicion = None
        if (throttle_ms := getattr(response, "throttle_time_ms", 0)) > 0:
            self._hold(min(throttle_ms / 1000, LONGEST_THROTTLE))
        self._awaited.popleft()[2](response)

    def frame_refused(self, size: int) -> None:
        if not self.is_ready and causes.is_tls_alert(size):
            self.close("TlsFailed", causes.NEEDS_TLS)
        self._hang_up(f"a response claims {size} bytes")

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.is_ready and (refused := causes.tls_refusal(exc)):
            self.close("TlsFailed", refused)
        elif self.is_ready and self._suspicion and self._awaited:
            self.close("Disconnected", self._suspicion)
        self._hang_up(causes.cause_of(exc) if exc else "the broker closed the connection")

    def _hang_up(self, reason: str) -> None:
        if self.is_ready:
            self.close("Disconnected", reason)
        else:
            self.close("Unreachable", self._suspicion or f"during the login, {reason}")

    def _tick(self) -> None:
        if self.is_ready and not self._awaited:
            self._timer = None
            return
        self._timer = self._loop.call_later(TICK, self._tick)
        late = self._silent_ticks * TICK - (self._awaited[0][3] if self._awaited else 0)
        self._silent_ticks += 1
        if not self.is_ready and late >= CONNECT_TIMEOUT - TICK:
            silence = f"no answer in {CONNECT_TIMEOUT:g} s"
            suspicion = self._socket and self._suspicion
            self.close("Unreachable", f"{suspicion} ({silence})" if suspicion else silence)
        elif self.is_ready and late >= self._timeout:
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
        """Every request that is not done fails, in order, after this returns."""
        if self.error:
            return
        self.error = KafkaError(name, f"{self.address}: {reason}", code)
        self.closed_at = self._loop.time()
        self.is_ready = self.is_slow = False
        for pending in (self._timer, self._throttle, self._drain, self._session):
            if pending:
                pending.cancel()
        if transport := self._transport or self._socket:
            transport.abort()
        for callback in [each[2] for each in self._awaited] + [each[1] for each in self._unsent]:
            self._loop.call_soon(callback, self.error)
        self._awaited.clear()
        self._unsent.clear()


def _resolve(answer: asyncio.Future[Any], response: Any) -> None:
    if not answer.done():
        answer.set_result(response)
