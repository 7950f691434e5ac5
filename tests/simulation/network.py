"""Connections that behave like TCP: ordered and whole, but delayed, held up by a cut, or reset."""

from collections import deque
from functools import partial

from streamcluster_broker.net.handshake import SILENCE_SECONDS
from tests.simulation.scheduler import Process, Scheduler

RETRANSMIT_SECONDS = 0.2
CONGESTED_BYTES = 4 << 20


class Network:
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.wire = Process(scheduler)
        # Pairs of brokers, sender first.
        self.cuts: set[tuple[int, int]] = set()
        self.delays: dict[tuple[int, int], float] = {}
        self.ends: dict[End, None] = {}

    def passes(self, sender: int | None, receiver: int | None) -> bool:
        return (sender, receiver) not in self.cuts

    def latency(self, sender: int | None, receiver: int | None) -> float:
        return (0.001 + self.delays.get((sender, receiver), 0)) * self.scheduler.chance.random()

    def connect(self, first: Process, second: Process) -> "tuple[End, End]":
        near, far = End(self, first), End(self, second)
        near.other, far.other = far, near
        return near, far

    def drop_ends_of(self, broker: int, *, silently: bool) -> None:
        """A killed process's kernel closes its sockets; a machine without power says nothing."""
        for end in [end for end in self.ends if end.process.broker == broker]:
            end.vanish(SILENCE_SECONDS if silently else 0)


class End:
    """Implements `Stream`."""

    def __init__(self, network: Network, process: Process) -> None:
        self._network = network
        self._unsent = bytearray()
        self._in_flight: deque[tuple[float, bytes | None]] = deque()
        self._stuck_since: float | None = None
        self._input = bytearray()
        self.process = process
        self.other: End
        self.session = None
        self.is_open = True
        self.backlog = 0
        network.ends[self] = None

    def write(self, data) -> None:
        if not self._unsent:
            self.process.call_soon(self._flush)
        self._unsent += data

    def write_file(self, part) -> None:
        self.write(part.read())
        part.release()

    def keep_unsent_short(self) -> None:
        pass

    def resume(self) -> None:
        self.process.call_soon(partial(self._take, b""))

    def close(self) -> None:
        if self.is_open:
            self._flush()
            self.vanish(0)
            self.session.closed()

    def vanish(self, noticed_after: float) -> None:
        self.is_open = False
        del self._network.ends[self]
        self._network.wire.call_later(noticed_after, partial(self._send, None))

    def reset(self) -> None:
        """Both sides lose the connection, and all that was on its way."""
        for end in (self, self.other):
            end._in_flight.clear()
            end._send = lambda _: None
            end.process.call_soon(end.close)

    def congest(self, seconds: float) -> None:
        """Make the sender believe that the socket takes nothing."""

        def relieve() -> None:
            self.backlog -= CONGESTED_BYTES
            if self.is_open and not self.backlog:
                self.session.drained()

        self.backlog += CONGESTED_BYTES
        self.process.call_later(seconds, relieve)

    def _flush(self) -> None:
        data, self._unsent = bytes(self._unsent), bytearray()
        chance = self._network.scheduler.chance
        if data and self.is_open:
            split = chance.randrange(len(data)) if chance.random() < 0.05 else 0
            for chunk in filter(None, (data[:split], data[split:])):
                self._send(chunk)

    def _send(self, chunk: bytes | None) -> None:
        """None is the end of the stream."""
        latency = self._network.latency(self.process.broker, self.other.process.broker)
        self._in_flight.append((self._network.scheduler.now + latency, chunk))
        if len(self._in_flight) == 1:
            self._travel()

    def _travel(self) -> None:
        network = self._network
        network.wire.call_later(self._in_flight[0][0] - network.scheduler.now, self._arrive)

    def _arrive(self) -> None:
        if not self._in_flight:
            return
        network, other = self._network, self.other
        if network.passes(self.process.broker, other.process.broker):
            self._stuck_since = None
            _, chunk = self._in_flight.popleft()
            other.process.call_soon(other.close if chunk is None else partial(other._take, chunk))
            if self._in_flight:
                self._travel()
            return
        now = network.scheduler.now
        self._stuck_since = self._stuck_since or now
        if now - self._stuck_since > SILENCE_SECONDS:
            self.reset()
        else:
            network.wire.call_later(RETRANSMIT_SECONDS, self._arrive)

    def _take(self, chunk: bytes) -> None:
        if self.is_open:
            data = self._input + chunk
            self._input = data[self.session.received(memoryview(data), 0, len(data)) :]
