"""What a run puts its load on: a cluster, or for the disk driver a folder.

A target makes what the load needs under the run's own names, and removes only that.
"""

import asyncio
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

from streamcluster_bench.admin import Admin, Node
from streamcluster_bench.crew.dealing import Topic
from streamcluster_bench.crew.follower import allow_many_files
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.fit import Capacity, fit
from streamcluster_bench.launch import Progress
from streamcluster_bench.plan import Plan
from streamcluster_bench.probes import machine
from streamcluster_bench.probes.generator import route_to

NAME_PREFIX = "streamcluster-bench-"
_CLEAN_UP_SECONDS = 18  # with the clients' stop, within a pod's default 30 s of grace

Ends = dict[str, dict[int, int]]


@dataclass(frozen=True)
class Stage:
    """The topics of one or more steps."""

    plan: Plan
    topics: list[Topic]


class Target(Protocol):
    nodes: list[Node]
    shares_cores: bool

    async def reach(self, plan: Plan, wait_seconds: float) -> Plan:
        """Returns the plan as it fits this target."""

    def stage(self, plan: Plan) -> AbstractAsyncContextManager[Stage]: ...

    async def ends(self, stage: Stage) -> Ends | None:
        """Where the consumers' topics end, or None if that cannot be found."""

    async def find_nodes(self) -> list[Node]: ...

    def data_folder(self) -> Path | None:
        """Where the records land, if on this machine."""

    async def aclose(self) -> None: ...


class ClusterTarget:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._admin = Admin(plan.bootstrap, plan.credentials.for_columnar())
        self._progress = progress
        self._local_brokers: set[int] = set()
        self.nodes: list[Node] = []
        self.shares_cores = False

    async def reach(self, plan: Plan, wait_seconds: float) -> Plan:
        self._progress.step(f"Connecting to {plan.bootstrap}")
        needed = 1 if plan.topic or plan.scale_down else plan.replication_factor
        nodes = self.nodes = await self._admin.wait_for_nodes(needed, wait_seconds)
        if plan.topic:
            partitions, replicas = await self._admin.shape_of(plan.topic)
            plan = replace(plan, partitions=partitions, replication_factor=replicas)
        if route_to(nodes[0].address)[1]:
            self._local_brokers = machine.listeners({node.address.port for node in nodes})
            self.shares_cores = not machine.move_apart_from(self._local_brokers)
        brokers = len({node.broker for node in nodes})
        free = await self._admin.free_bytes(nodes)
        if free and self._local_brokers:
            free //= brokers  # most likely they all report the same disk
        return fit(plan, Capacity(brokers, len(nodes), free, allow_many_files()))

    @asynccontextmanager
    async def stage(self, plan: Plan) -> AsyncIterator[Stage]:
        if plan.topic:
            ends = await self._admin.end_offsets([plan.topic], plan.partitions, 0)
            groups: list[str | None] = [None] * plan.subscriptions
            yield Stage(plan, [Topic(plan.topic, plan.topic, ends[plan.topic], groups)])
            return
        prefix = f"{NAME_PREFIX}{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
        topics = [_topic(f"{prefix}-{index}", plan) for index in range(plan.topics)]
        names = sorted({name for topic in topics for name in (topic.name, topic.read_from)})
        used_groups: list[str] = []
        try:
            self._progress.step(f"Creating {len(names)} topic(s) named {prefix}-N")
            await self._admin.create_topics(names, plan)
            await self._admin.check_may_join(f"{topics[0].name}-0")
            used_groups = [group for topic in topics for group in topic.groups if group]
            yield Stage(plan, topics)
        finally:
            await despite_cancellation(self._clean_up(prefix, names, used_groups))

    async def ends(self, stage: Stage) -> Ends | None:
        plan, names = stage.plan, [topic.read_from for topic in stage.topics]
        try:
            return await self._admin.end_offsets(names, plan.partitions, plan.drain_timeout)
        except BenchmarkError:
            return None

    async def find_nodes(self) -> list[Node]:
        return await self._admin.nodes()

    def data_folder(self) -> Path | None:
        return machine.data_folder(self._local_brokers)

    async def aclose(self) -> None:
        await self._admin.close()

    async def _clean_up(self, prefix: str, topics: list[str], groups: list[str]) -> None:
        async def attempt(removal: Coroutine[Any, Any, None]) -> None:
            try:
                await asyncio.wait_for(removal, _CLEAN_UP_SECONDS + 2)
            except BenchmarkError as error:
                self._progress.warn(f"{error}; their names start with {prefix}")
            except TimeoutError:
                self._progress.warn(f"could not remove {prefix}*: the cluster did not answer")

        self._progress.step("Removing the run's topics and groups")
        await asyncio.gather(
            attempt(self._admin.delete_topics(topics, _CLEAN_UP_SECONDS)),
            attempt(self._admin.delete_groups(groups, _CLEAN_UP_SECONDS)),
        )


class FolderTarget:
    shares_cores = False

    def __init__(self, folder: str | None) -> None:
        self._folder = Path(folder or ".")
        self.nodes: list[Node] = []

    async def reach(self, plan: Plan, wait_seconds: float) -> Plan:
        try:
            free = shutil.disk_usage(self._folder).free
        except OSError as error:
            raise self._unusable(error) from None
        return fit(plan, Capacity(1, 0, free, allow_many_files()))

    @asynccontextmanager
    async def stage(self, plan: Plan) -> AsyncIterator[Stage]:
        try:
            folder = tempfile.mkdtemp(prefix=NAME_PREFIX, dir=self._folder.absolute())
        except OSError as error:
            raise self._unusable(error) from None
        try:
            starts = dict.fromkeys(range(plan.partitions), 0)
            topics = [
                Topic(f"shard-{shard}", f"shard-{shard}", starts, [None] * plan.subscriptions)
                for shard in range(plan.workers)
            ]
            yield Stage(replace(plan, folder=folder, topics=len(topics)), topics)
        finally:
            await despite_cancellation(asyncio.to_thread(shutil.rmtree, folder))

    async def ends(self, stage: Stage) -> Ends | None:
        return {}

    async def find_nodes(self) -> list[Node]:
        return []

    def data_folder(self) -> Path | None:
        return self._folder

    async def aclose(self) -> None:
        """It holds nothing open."""

    def _unusable(self, error: OSError) -> BenchmarkError:
        return BenchmarkError(f"cannot write in {self._folder}: {str(error.strerror).lower()}")


def _topic(name: str, plan: Plan) -> Topic:
    groups: list[str | None] = [f"{name}-{index}" for index in range(plan.subscriptions)]
    starts = dict.fromkeys(range(plan.partitions), 0)
    return Topic(name, f"{name}-echo" if plan.echo else name, starts, groups)


async def despite_cancellation(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await task
        raise
