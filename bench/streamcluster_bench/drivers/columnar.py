"""Our own client: a parcel of records is one call, and one copy."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import streamcluster_client as client
from streamcluster_bench.drivers.base import (
    BUFFER_BYTES,
    CLIENT_ID,
    ClientError,
    Done,
    Driver,
    Fetched,
    Source,
)
from streamcluster_bench.plan import Plan
from streamcluster_client import Column, KafkaError, Partition
from streamcluster_client.cluster import ProtocolName
from streamcluster_wire.errors import ErrorCode

_SESSION_SECONDS = 12
# What suits each. A Fetch's answer is read whole, while native credit only keeps the pipe full.
_FETCH_SIZES = {"kafka": 8 << 20, "native": 32 << 20}


@contextmanager
def _client_errors() -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        # These stop a run before it starts, and the name alone would not say why.
        is_unspoken = error.code == ErrorCode.UNSUPPORTED_VERSION
        raise ClientError(str(error) if is_unspoken else error.name) from error


def _report(done: Done, delivery: "asyncio.Future[client.Receipt]") -> None:
    error = delivery.exception()
    done(None if error is None else getattr(error, "name", type(error).__name__))


class _Producer:
    def __init__(self, plan: Plan, topic: str, protocol: ProtocolName) -> None:
        self._topic = topic
        acks: Any = plan.acks if plan.acks == "all" else int(plan.acks)
        self._client = client.Producer(
            plan.bootstrap,
            acks=acks,
            protocol=protocol,
            unix_socket=plan.unix_socket,
            idempotent=plan.idempotent,
            linger=0,
            batch_size=plan.batch_size,
            compression=plan.compression,
            in_flight=plan.in_flight,
            # The load bounds what it hands over, and counts only values.
            buffer_size=8 * BUFFER_BYTES,
            client_id=CLIENT_ID,
            security=plan.credentials.for_columnar(),
        )

    async def start(self) -> None:
        with _client_errors():
            await self._client.start()
            await self._client.connect(self._topic)

    async def stop(self) -> None:
        await self._client.close(flush=False)

    def send(self, partition: int, keys: Column | None, values: Column, done: Done) -> None:
        try:
            delivery = self._client.send_nowait(self._topic, values, keys, partition=partition)
        except KafkaError as error:
            asyncio.get_running_loop().call_soon(done, error.name)
        else:
            delivery.add_done_callback(partial(_report, done))


class _Consumer:
    def __init__(self, plan: Plan, source: Source, protocol: ProtocolName) -> None:
        self._source = source
        self._client = client.Consumer(
            plan.bootstrap,
            [source.topic] if source.offsets is None else None,
            protocol=protocol,
            unix_socket=plan.unix_socket,
            group=source.group,
            commit_interval=plan.commit_interval or None,
            partition_fetch_size=plan.partition_fetch_size,
            fetch_size=_FETCH_SIZES[protocol],
            fetch_min_bytes=plan.fetch_min_size,
            fetch_max_wait=plan.fetch_wait,
            # A group can be removed only once a killed worker's members have expired.
            session_timeout=_SESSION_SECONDS,
            client_id=CLIENT_ID,
            security=plan.credentials.for_columnar(),
        )
        self.pause = self._client.pause
        self.resume = self._client.resume

    async def start(self) -> None:
        topic, _, offsets = self._source
        with _client_errors():
            await self._client.start()
            await self._client.cluster.partitions(topic)
        if offsets is not None:
            self._client.assign({Partition(topic, each): offsets[each] for each in offsets})

    async def stop(self) -> None:
        await self._client.close()

    def assignment(self) -> set[int]:
        return {each.number for each in self._client.assignment()}

    async def poll(self) -> list[Fetched]:
        try:
            reads = await self._client.poll(1.0)
        except KafkaError as error:
            raise ClientError(error.name) from error
        return [Fetched(read.partition, read.offsets, read.values) for read in reads]


class Columnar:
    lingers = False

    def __init__(self, protocol: ProtocolName) -> None:
        self._protocol = protocol

    def producer(self, plan: Plan, topic: str) -> _Producer:
        return _Producer(plan, topic, self._protocol)

    def consumer(self, plan: Plan, source: Source) -> _Consumer:
        return _Consumer(plan, source, self._protocol)

    @property
    def versions(self) -> dict[str, str]:
        return {}

    def unused(self, plan: Plan) -> list[str]:
        # Cutting columns into single records would only make the generator the limit.
        unused = ["pollRecords"] if plan.poll_records else []
        if self._protocol == "native" and plan.fetch_min_size > 1:
            unused += ["fetchMinSize", "fetchWait"]
        return unused


DRIVER: Driver = Columnar("kafka")
