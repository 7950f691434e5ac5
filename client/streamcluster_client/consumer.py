"""Reads topics as columns."""

import asyncio
import math
import operator
import sys
from collections.abc import Awaitable, Iterable, Mapping
from typing import Literal, Self

from streamcluster_client.cluster import Cluster, ProtocolName, log, stop
from streamcluster_client.coordinator import Coordinator
from streamcluster_client.errors import KafkaError, refusal, require_positive
from streamcluster_client.feed import Fetching
from streamcluster_client.fetcher import Fetcher
from streamcluster_client.membership import Membership, Subscription
from streamcluster_client.offsets import EARLIEST, LATEST, list_offsets
from streamcluster_client.parsing import Records
from streamcluster_client.partition import Partition
from streamcluster_client.security import Security
from streamcluster_wire.errors import ErrorCode

_STARTS = {"earliest": EARLIEST, "latest": LATEST}
_ISOLATION_LEVELS = {"read_uncommitted": 0, "read_committed": 1}
_ALL = sys.maxsize
_INT32_MAX = 2**31 - 1
# For each thing that the consumer does unasked, such as the last commit.
_PATIENCE = 5.0


class Consumer:
    """Use it on one event loop. Sizes are in bytes and times in seconds.

    With topics and a group it shares their partitions with the group's other members. With topics
    alone it reads all their partitions, and with none it reads what `assign` gives it.
    """

    def __init__(
        self,
        bootstrap: str,
        topics: list[str] | None = None,
        *,
        group: str | None = None,
        start: Literal["earliest", "latest"] = "earliest",
        isolation: Literal["read_uncommitted", "read_committed"] = "read_uncommitted",
        commit_interval: float | None = 5.0,
        partition_fetch_size: int = 1 << 20,
        fetch_size: int = 8 << 20,
        fetch_min_bytes: int = 1,
        fetch_max_wait: float = 0.5,
        session_timeout: float = 30.0,
        heartbeat_interval: float = 1.0,
        request_timeout: float = 30.0,
        client_id: str = "streamcluster",
        security: Security | None = None,
        protocol: ProtocolName = "kafka",
        unix_socket: bool = False,
    ) -> None:
        if isinstance(topics, str):
            raise TypeError(f"topics is a list of names, such as [{topics!r}]")
        if start not in _STARTS:
            raise ValueError(f'start must be "earliest" or "latest", not {start!r}')
        if isolation not in _ISOLATION_LEVELS:
            raise ValueError(
                f'isolation must be "read_uncommitted" or "read_committed", not {isolation!r}'
            )
        if group == "":
            raise ValueError("group must be a name or None")
        if not (fetch_min_bytes >= 0 and fetch_max_wait >= 0):
            raise ValueError("fetch_min_bytes and fetch_max_wait must be 0 or more")
        require_positive(
            commit_interval=1 if commit_interval is None else commit_interval,
            partition_fetch_size=partition_fetch_size,
            fetch_size=fetch_size,
            heartbeat_interval=heartbeat_interval,
        )
        if not session_timeout > heartbeat_interval:
            raise ValueError("session_timeout must be above heartbeat_interval")
        self.cluster = Cluster(
            bootstrap,
            client_id,
            request_timeout=request_timeout,
            security=security,
            protocol=protocol,
            unix_socket=unix_socket,
        )
        self._topics = list(dict.fromkeys(topics or ()))
        self._commit_interval = commit_interval if group else None
        self._coordinator = Coordinator(self.cluster, group) if group else None
        sizes = (max(fetch_size, partition_fetch_size), partition_fetch_size, fetch_min_bytes)
        total, each, least = (min(int(size), _INT32_MAX) for size in sizes)
        self._isolation_level = _ISOLATION_LEVELS[isolation]
        self._fetcher = Fetcher(
            self.cluster,
            Fetching(total, each, least, fetch_max_wait, self._isolation_level),
            _STARTS[start],
            self._coordinator.committed if self._coordinator else None,
        )
        self._inbox = self._fetcher.inbox
        self._membership: Membership | None = None
        if self._coordinator and self._topics:
            subscription = Subscription(self._topics, session_timeout, heartbeat_interval)
            self._membership = Membership(
                self.cluster, self._coordinator, self._fetcher, subscription, self._auto_commit
            )
        self._committer: asyncio.Task[None] | None = None
        self._committing = asyncio.Lock()
        self._is_running = False

    async def start(self) -> None:
        """Reach the cluster. Joining the group goes on in the background."""
        if self._is_running:
            return
        await self.cluster.start()
        if self._membership:
            self._membership.start()
        elif self._topics:
            try:
                for topic in self._topics:
                    await self.cluster.partitions(topic)
            except BaseException:
                await self.cluster.close()
                raise
            self._take_all_partitions()
            self.cluster.listeners.append(self._take_all_partitions)
        self._is_running = True
        self._fetcher.start()
        if self._commit_interval is not None:
            self._committer = asyncio.create_task(self._keep_committing(self._commit_interval))

    async def close(self, *, commit: bool = True) -> None:
        """Commit, if it does so unasked at all, and leave the group."""
        was_running, self._is_running = self._is_running, False
        self._inbox.end_waits()
        try:
            await self._fetcher.close()
            await stop(self._committer)
            if self._membership:
                await self._membership.stop()
            if was_running and commit:
                await self._auto_commit()
            if was_running and self._membership:
                await _attempt(self._membership.leave(), "leave the group")
        finally:
            await self.cluster.close()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # After an exception, the last records that were handed out may not have been dealt with.
        await self.close(commit=failure is None)

    def assign(self, offsets: Mapping[Partition, int | None]) -> None:
        """Read just these partitions. None is the group's offset, or else `start`."""
        if self._topics:
            raise RuntimeError("a consumer that was given topics cannot be assigned partitions")
        self._fetcher.assign(dict(_checked(*each) for each in offsets.items()), keep=False)

    def assignment(self) -> set[Partition]:
        """Given topics, a partition counts once it is known where reading starts in it."""
        if self._inbox.is_rebalancing:
            return set()
        cursors = self._fetcher.cursors
        return {key for key in cursors if not self._topics or cursors[key].position is not None}

    def seek(self, partition: Partition, offset: int) -> None:
        """The next records of this partition start here."""
        partition, _ = _checked(partition, offset)
        cursors = self._fetcher.cursors
        if partition not in cursors:
            raise ValueError(f"{partition} is not assigned to this consumer")
        self._fetcher.assign({**dict.fromkeys(cursors), partition: offset}, keep=True)
        self._fetcher.cursors[partition].committed = None

    def positions(self) -> dict[Partition, int]:
        """The offset after what was handed out, for each partition where it is known."""
        cursors = self._fetcher.cursors.values()
        return {each.partition: each.position for each in cursors if each.position is not None}

    def pause(self) -> None:
        """Fetch and hand out nothing, but stay in the group."""
        self._inbox.is_paused = True
        self._fetcher.route()

    def resume(self) -> None:
        self._inbox.is_paused = False
        self._fetcher.route()
        self._inbox.wake()

    async def poll(
        self,
        timeout: float | None = 1.0,  # noqa: ASYNC109
        max_records: int | None = None,
    ) -> list[Records]:
        """What has arrived, in order within each partition; empty if nothing comes in time."""
        if max_records is not None:
            require_positive(max_records=max_records)
        return await self._take(timeout, math.ceil(min(max_records or _ALL, _ALL)), _ALL)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Records:
        if self._is_running and (taken := await self._take(None, _ALL, 1)):
            return taken[0]
        raise StopAsyncIteration

    async def _take(self, seconds: float | None, records: int, parcels: int) -> list[Records]:
        if not self._is_running:
            raise KafkaError("Closed", "the consumer is closed, or was not started")
        if taken := self._inbox.take(records, parcels):
            return taken
        loop = asyncio.get_running_loop()
        deadline = None if seconds is None else loop.time() + seconds
        while True:
            await self._inbox.wait(loop, deadline)
            if not self._is_running:
                return []
            if taken := self._inbox.take(records, parcels):
                return taken
            if deadline is not None and loop.time() >= deadline:
                return []

    async def start_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return await list_offsets(self.cluster, partitions, EARLIEST)

    async def end_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """The offset that follows each partition's last readable record."""
        return await list_offsets(self.cluster, partitions, LATEST, self._isolation_level)

    async def committed(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """The group's offsets, for those of the partitions that have one."""
        coordinator, wanted = self._group(), [Partition(*each) for each in partitions]
        return await self.cluster.retrying(lambda: coordinator.committed(wanted))

    async def commit(self) -> None:
        """Commit what was handed out. During a rebalance, it waits to see what stays here."""
        self._group()
        if self._membership and self._is_running:
            try:
                async with asyncio.timeout(self.cluster.request_timeout):
                    await self._membership.is_stable.wait()
            except TimeoutError:
                raise refusal(ErrorCode.REBALANCE_IN_PROGRESS, "cannot commit") from None
        await self.cluster.retrying(self._commit_once)

    def _group(self) -> Coordinator:
        if self._coordinator is None:
            raise RuntimeError("a consumer without a group has no committed offsets")
        return self._coordinator

    async def _commit_once(self) -> None:
        async with self._committing:
            moved = {
                cursor: cursor.position
                for cursor in self._fetcher.cursors.values()
                if cursor.position is not None and cursor.position != cursor.committed
            }
            if moved:
                await self._group().commit({each.partition: moved[each] for each in moved})
            for cursor, position in moved.items():
                cursor.committed = position

    async def _auto_commit(self) -> None:
        if self._commit_interval is not None:
            await _attempt(self.cluster.retrying(self._commit_once), "commit")

    async def _keep_committing(self, interval: float) -> None:
        while True:
            await asyncio.sleep(interval)
            if not self._inbox.is_rebalancing:
                await self._auto_commit()

    def _take_all_partitions(self) -> None:
        counts = self.cluster.metadata.partition_counts
        wanted = [Partition(topic, n) for topic in self._topics for n in range(counts[topic])]
        if set(wanted) != self._fetcher.cursors.keys():
            self._fetcher.assign(dict.fromkeys(wanted), keep=True)


def _checked(partition: Partition, offset: int | None) -> tuple[Partition, int | None]:
    topic, number = partition
    partition = Partition(topic, operator.index(number))
    if number < 0 or (offset is not None and not 0 <= offset < 2**63):
        raise ValueError(f"there is no offset {offset} in {partition}")
    return partition, None if offset is None else operator.index(offset)


async def _attempt(work: Awaitable[None], action: str) -> None:
    try:
        async with asyncio.timeout(_PATIENCE):
            await work
    except TimeoutError:
        log.warning("cannot %s: no answer in %g s", action, _PATIENCE)
    except KafkaError as error:
        log.warning("%s", error)
