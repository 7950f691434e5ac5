"""The same producers and consumers for code that has no event loop.

A session owns a loop, and runs it on the caller's thread for as long as a call lasts. It is
asyncio's own: uvloop takes several times as long to enter and leave.
"""

import asyncio
import math
import os
import selectors
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import ExitStack
from time import monotonic
from types import TracebackType
from typing import Any, Literal, Self, TypeVar

from streamcluster_client.consumer import Consumer
from streamcluster_client.delivery import Receipt
from streamcluster_client.errors import KafkaError
from streamcluster_client.parsing import Records
from streamcluster_client.partition import Partition
from streamcluster_client.producer import Producer

T = TypeVar("T")


class _BusySelector(selectors.DefaultSelector):
    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        look = super().select
        if (events := look(0)) or timeout == 0:
            return events
        deadline = math.inf if timeout is None else monotonic() + timeout
        while not events and monotonic() < deadline:
            os.sched_yield()  # A broker on this machine may need the core.
            events = look(0)
        return events


class Session:
    """Use it from one thread at a time. A call on any of its clients serves them all."""

    def __init__(self, *, polling: Literal["events", "busy"] = "events") -> None:
        if polling not in ("events", "busy"):
            raise ValueError(f'polling must be "events" or "busy", not {polling!r}')
        selector = _BusySelector if polling == "busy" else selectors.DefaultSelector
        self._runner = asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector()))
        self._loop = self._runner.get_loop()
        self._open = ExitStack()
        self._open.callback(self._runner.close)

    def producer(self, bootstrap: str, **settings: Any) -> "BlockingProducer":
        """A started one. It takes `Producer`'s settings, but `linger` is 0 unless it is given."""
        client = Producer(bootstrap, **{"linger": 0, **settings})
        self._start(client)
        return BlockingProducer(self, client)

    def consumer(
        self, bootstrap: str, topics: list[str] | None = None, **settings: Any
    ) -> "BlockingConsumer":
        """A started one. It takes `Consumer`'s settings."""
        client = Consumer(bootstrap, topics, **settings)
        self._start(client)
        return BlockingConsumer(self, client)

    def run(self, work: Awaitable[T]) -> T:
        """Wait for anything else, such as `producer.client.cluster.call(...)`."""
        if self._loop.is_closed():
            if asyncio.iscoroutine(work):
                work.close()
            raise KafkaError("Closed", "the session is closed")
        future = asyncio.ensure_future(work, loop=self._loop)
        future.add_done_callback(self._stop)
        try:
            # A call that Ctrl-C cut short may have left its `_stop` behind.
            while not future.done():
                self._loop.run_forever()
        except BaseException:
            if future is not work:
                future.cancel()  # A poll that went on would swallow records.
            raise
        return future.result()

    def close(self) -> None:
        """Closes its clients, the newest first."""
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        failure: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._open.__exit__(kind, failure, traceback)

    def _stop(self, _: object) -> None:
        self._loop.stop()

    def _start(self, client: Producer | Consumer) -> None:
        self.run(client.start())
        self._open.push(lambda *failure: self.run(client.__aexit__(*failure)))


class Pending:
    """A send that is on its way."""

    def __init__(self, session: Session, future: asyncio.Future[Receipt]) -> None:
        self._session = session
        self._future = future

    def done(self) -> bool:
        return self._future.done()

    def wait(self) -> Receipt:
        """Until it is acknowledged, or has failed. `delivery_timeout` bounds that."""
        future = self._future
        return future.result() if future.done() else self._session.run(future)


class BlockingProducer:
    def __init__(self, session: Session, client: Producer) -> None:
        self.client = client
        self._session = session

    def send(
        self,
        topic: str,
        values: Any,
        keys: Any = None,
        *,
        partition: int | None = None,
        timestamps: Any = None,
    ) -> Pending:
        """Waits for room, and writes what the socket takes. The rest goes during later calls."""
        sending = self.client.send(topic, values, keys, partition=partition, timestamps=timestamps)
        return Pending(self._session, self._session.run(sending))

    def partitions(self, topic: str) -> int:
        return self._session.run(self.client.partitions(topic))

    def connect(self, topic: str) -> None:
        self._session.run(self.client.connect(topic))

    def flush(self) -> None:
        self._session.run(self.client.flush())

    def close(self, *, flush: bool = True) -> None:
        self._session.run(self.client.close(flush=flush))


class BlockingConsumer:
    def __init__(self, session: Session, client: Consumer) -> None:
        self.client = client
        self.assignment = client.assignment
        self.positions = client.positions
        self._session = session

    def poll(self, timeout: float | None = 1.0, max_records: int | None = None) -> list[Records]:
        return self._session.run(self.client.poll(timeout, max_records))

    def assign(self, offsets: Mapping[Partition, int | None]) -> None:
        self._on_loop(self.client.assign, offsets)

    def seek(self, partition: Partition, offset: int) -> None:
        self._on_loop(self.client.seek, partition, offset)

    def pause(self) -> None:
        self._on_loop(self.client.pause)

    def resume(self) -> None:
        self._on_loop(self.client.resume)

    def commit(self) -> None:
        self._session.run(self.client.commit())

    def committed(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._session.run(self.client.committed(partitions))

    def start_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._session.run(self.client.start_offsets(partitions))

    def end_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._session.run(self.client.end_offsets(partitions))

    def close(self, *, commit: bool = True) -> None:
        self._session.run(self.client.close(commit=commit))

    def _on_loop(self, action: Callable[..., None], *arguments: object) -> None:
        async def act() -> None:
            action(*arguments)

        self._session.run(act())
