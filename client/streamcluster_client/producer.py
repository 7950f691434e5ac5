"""Writes columns to topics."""

import asyncio
import operator
import time
from typing import Any, Literal, Self

import numpy as np

from streamcluster_client.building import Rows
from streamcluster_client.cluster import Cluster, ProtocolName
from streamcluster_client.columns import Column
from streamcluster_client.delivery import Receipt
from streamcluster_client.errors import KafkaError, refusal, require_positive
from streamcluster_client.link import Sending
from streamcluster_client.metadata import NO_NODE
from streamcluster_client.partition import Partition
from streamcluster_client.security import Security
from streamcluster_client.sender import Sender
from streamcluster_wire.compression import Compression
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import ApiVersionsRequest

_ACKS: dict[object, int] = {"all": -1, -1: -1, 0: 0, 1: 1, "-1": -1, "0": 0, "1": 1}
_CODECS = {codec.name.lower(): int(codec) for codec in Compression}
# A broker remembers this many of a producer's batches in each partition.
_MOST_IDEMPOTENT_IN_FLIGHT = 5
# After this many bytes, `send` lets the loop write them while they are still in the CPU's cache.
_BYTES_PER_TURN = 1 << 20


class Producer:
    """Use it on one event loop. Sizes are in bytes and times in seconds."""

    def __init__(
        self,
        bootstrap: str,
        *,
        acks: Literal["all"] | int = "all",
        idempotent: bool | None = None,
        linger: float = 0.005,
        batch_size: int = 1 << 20,
        compression: str = "none",
        in_flight: int = 5,
        buffer_size: int = 32 << 20,
        request_timeout: float = 30.0,
        delivery_timeout: float = 120.0,
        client_id: str = "streamcluster",
        security: Security | None = None,
        protocol: ProtocolName = "kafka",
        unix_socket: bool = False,
    ) -> None:
        if acks not in _ACKS:
            raise ValueError(f'acks must be "all", 1 or 0, not {acks!r}')
        if compression not in _CODECS:
            raise ValueError(f"compression is one of {', '.join(_CODECS)}, not {compression!r}")
        if not linger >= 0:
            raise ValueError(f"linger must be 0 or more, not {linger!r}")
        require_positive(batch_size=batch_size, in_flight=in_flight, buffer_size=buffer_size)
        if not delivery_timeout > linger:
            raise ValueError(f"delivery_timeout must be above linger, not {delivery_timeout!r}")
        if idempotent is None:
            idempotent = _ACKS[acks] == -1
        if idempotent and _ACKS[acks] != -1:
            raise ValueError('an idempotent producer needs acks="all"')
        if idempotent and in_flight > _MOST_IDEMPOTENT_IN_FLIGHT:
            raise ValueError(
                f"an idempotent producer needs in_flight of 5 or less, not {in_flight}"
            )
        self.cluster = Cluster(
            bootstrap,
            client_id,
            request_timeout=request_timeout,
            security=security,
            protocol=protocol,
            unix_socket=unix_socket,
        )
        self._settings = Sending(
            acks=_ACKS[acks],
            is_idempotent=idempotent,
            linger=linger,
            batch_size=min(int(batch_size), 1 << 30),
            codec=_CODECS[compression],
            in_flight=in_flight,
            buffer_size=buffer_size,
            delivery_timeout=delivery_timeout,
        )
        # None unless it is running.
        self._sender: Sender | None = None
        # Sends that have to wait go in the order in which they came.
        self._turn = asyncio.Lock()
        self._queued = 0
        self._unyielded = 0

    async def start(self) -> None:
        if self._sender is not None:
            return
        await self.cluster.start()
        sender = Sender(self.cluster, self._settings)
        try:
            if self._settings.is_idempotent:
                await sender.identify()
        except BaseException:
            await self.cluster.close()
            raise
        self._sender = sender

    async def flush(self) -> None:
        """Wait until all that was sent so far is delivered or has failed. It raises no failure."""
        if self._sender is not None:
            await self._sender.flush()

    async def close(self, *, flush: bool = True) -> None:
        """Without `flush`, or if this is cancelled, deliveries that are not done fail."""
        sender, self._sender = self._sender, None
        try:
            if sender is not None and flush:
                await sender.flush()
        finally:
            if sender is not None:
                await sender.close()
            await self.cluster.close()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # Ctrl-C must not wait for a cluster that is away.
        await self.close(flush=failure is None or issubclass(failure, Exception))

    @property
    def buffered(self) -> int:
        """The bytes that are not yet acknowledged."""
        return self._sender.buffered if self._sender else 0

    async def partitions(self, topic: str) -> int:
        """How many partitions the topic has. This loads its metadata, and never creates it."""
        sender = self._running()
        if topic not in sender.topics:
            await self.cluster.partitions(topic)
            sender.follow_leaders()
        return len(sender.topics[topic])

    async def connect(self, topic: str) -> None:
        """Connect to the topic's leaders, so that the first send does not wait for that."""
        count, cluster = await self.partitions(topic), self.cluster
        leaders = {cluster.metadata.leader(Partition(topic, number)) for number in range(count)}
        greetings = (
            cluster.native_connection(node).wait_open()
            if cluster.is_native
            else cluster.connection(node, "produce").call(ApiVersionsRequest(), 0)
            for node in leaders - {NO_NODE}
        )
        # A send finds out about one that fails, and tries again.
        await asyncio.gather(*greetings, return_exceptions=True)

    async def send(
        self,
        topic: str,
        values: Any,
        keys: Any = None,
        *,
        partition: int | None = None,
        timestamps: Any = None,
    ) -> asyncio.Future[Receipt]:
        """Wait for room and copy the records. Await the result to know that they are delivered.

        Values and keys are whatever `Column.of` takes. Timestamps are milliseconds since 1970 or
        `datetime64`, one for each record or one for all. If this raises, nothing was taken.
        """
        sender = self._sender or self._running()
        rows = _rows(values, keys, timestamps)
        self._unyielded += rows.size
        if (
            self._queued
            or self._unyielded > _BYTES_PER_TURN
            or not self._fits(sender, rows)
            or not 0 <= (partition or 0) < len(sender.topics.get(topic, ()))
        ):
            self._queued += 1
            try:
                async with self._turn:
                    await self._prepare(topic, partition, rows)
            finally:
                self._queued -= 1
            sender = self._running()
        return self._add(sender, topic, rows, keys is not None, partition)

    def send_nowait(
        self,
        topic: str,
        values: Any,
        keys: Any = None,
        *,
        partition: int | None = None,
        timestamps: Any = None,
    ) -> asyncio.Future[Receipt]:
        """As `send`, once `partitions(topic)` has run. Raises BufferFull if there is no room."""
        sender = self._sender or self._running()
        if topic not in sender.topics:
            raise RuntimeError(f"await partitions({topic!r}) before send_nowait")
        rows = _rows(values, keys, timestamps)
        if not self._fits(sender, rows):
            sender.hurry()
            raise KafkaError(
                "BufferFull",
                f"{rows.size} more bytes do not fit: {sender.buffered} of the buffer's"
                f" {self._settings.buffer_size} wait to be acknowledged",
            )
        return self._add(sender, topic, rows, keys is not None, partition)

    def _running(self) -> Sender:
        if self._sender is None:
            raise KafkaError("Closed", "the producer is closed, or was not started")
        return self._sender

    def _fits(self, sender: Sender, rows: Rows) -> bool:
        # A send that is larger than the whole buffer goes alone.
        return not sender.buffered or sender.buffered + rows.size <= self._settings.buffer_size

    async def _prepare(self, topic: str, partition: int | None, rows: Rows) -> None:
        if await self.partitions(topic) <= (partition or 0):
            await self.cluster.refresh([topic])  # It may have grown.
        if self._unyielded > _BYTES_PER_TURN:
            self._unyielded = 0
            await asyncio.sleep(0)
        if not self._fits(sender := self._running(), rows):
            sender.hurry()
            while not self._fits(self._running(), rows):
                sender.has_shrunk.clear()
                await sender.has_shrunk.wait()

    def _add(
        self, sender: Sender, topic: str, rows: Rows, has_keys: bool, partition: int | None
    ) -> asyncio.Future[Receipt]:
        count = len(sender.topics[topic])
        if partition is None:
            return sender.add(topic, rows, rows.deal(count) if has_keys else [(-1, 0, rows.count)])
        if not 0 <= operator.index(partition) < count:
            subject = f"cannot write to {topic}-{partition}"
            detail = f"the topic has partitions 0 to {count - 1}"
            raise refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, subject, detail)
        return sender.add(topic, rows, [(partition, 0, rows.count)])


def _rows(values: Any, keys: Any, timestamps: Any) -> Rows:
    if timestamps is None:
        timestamps = time.time_ns() // 1_000_000
    elif type(timestamps) is not int:
        given = np.asarray(timestamps)
        if given.dtype.kind == "M":
            given = given.astype("datetime64[ms]")
        elif given.dtype.kind not in "iu" and given.size:
            raise TypeError(f"timestamps are whole milliseconds or datetime64, not {given.dtype}")
        timestamps = given.astype(np.int64) if given.ndim else int(given.astype(np.int64))
    return Rows(Column.of(values), None if keys is None else Column.of(keys), timestamps)
