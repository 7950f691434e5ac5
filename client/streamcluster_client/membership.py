"""Keeps a consumer in its classic group, whether or not it is polled."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from streamcluster_client import assignor
from streamcluster_client.cluster import Cluster, log, stop
from streamcluster_client.coordinator import NO_GENERATION, Coordinator
from streamcluster_client.errors import BACKOFF, KafkaError, refusal
from streamcluster_client.fetcher import LONG_BACKOFF, Fetcher
from streamcluster_wire.errors import ErrorCode, MalformedError
from streamcluster_wire.messages.groups import (
    HeartbeatRequest,
    JoinGroupRequest,
    JoinGroupRequestProtocol,
    JoinGroupResponse,
    LeaveGroupRequest,
    MemberIdentity,
    SyncGroupRequest,
    SyncGroupRequestAssignment,
)

# The coordinator has gone on without this member, or is about to.
REJOIN = {
    ErrorCode.REBALANCE_IN_PROGRESS,
    ErrorCode.ILLEGAL_GENERATION,
    ErrorCode.UNKNOWN_MEMBER_ID,
}
# A join is held until the other members come, which mostly takes no longer than this.
_USUAL_JOIN = 5.0


@dataclass(frozen=True)
class Subscription:
    topics: list[str]
    session_timeout: float
    heartbeat_interval: float


class Membership:
    def __init__(
        self,
        cluster: Cluster,
        coordinator: Coordinator,
        fetcher: Fetcher,
        settings: Subscription,
        before_rebalance: Callable[[], Awaitable[None]],
    ) -> None:
        self.is_stable = asyncio.Event()
        self._cluster = cluster
        self._coordinator = coordinator
        self._fetcher = fetcher
        self._settings = settings
        self._before_rebalance = before_rebalance
        # As the group's leader, the partition counts that it dealt out.
        self._dealt: dict[str, int] = {}
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        await stop(self._task)

    async def leave(self) -> None:
        if member := self._coordinator.member_id:
            request = LeaveGroupRequest(
                group_id=self._coordinator.group,
                member_id=member,
                members=[MemberIdentity(member_id=member)],
            )
            # The group's own connection may be held by a join.
            await self._coordinator.call(request, "offsets")

    async def _run(self) -> None:
        coordinator, inbox = self._coordinator, self._fetcher.inbox
        while True:
            inbox.is_rebalancing = True
            self.is_stable.clear()
            try:
                await self._before_rebalance()
                await self._join()
                inbox.is_rebalancing = False
                self.is_stable.set()
                inbox.wake()
                await self._heartbeat()
            except KafkaError as error:
                log.debug("%s", error)
                if error.code == ErrorCode.REBALANCE_IN_PROGRESS:
                    continue
                if error.code in REJOIN:
                    self._lose_partitions()
                    if error.code == ErrorCode.UNKNOWN_MEMBER_ID:
                        coordinator.member_id = ""
                elif error.retriable:
                    await asyncio.sleep(2 * BACKOFF)
                else:
                    inbox.report("group", error)
                    await asyncio.sleep(LONG_BACKOFF)

    def _lose_partitions(self) -> None:
        self._coordinator.generation = NO_GENERATION
        self._fetcher.assign({}, keep=False)

    async def _join(self) -> None:
        coordinator, settings = self._coordinator, self._settings
        subscription = assignor.write_subscription(settings.topics)
        request = JoinGroupRequest(
            group_id=coordinator.group,
            session_timeout_ms=int(settings.session_timeout * 1000),
            rebalance_timeout_ms=int(settings.session_timeout * 1000),
            member_id=coordinator.member_id,
            protocol_type=assignor.PROTOCOL_TYPE,
            protocols=[JoinGroupRequestProtocol(name=assignor.ASSIGNOR, metadata=subscription)],
        )
        joined = await coordinator.call(request, held=_USUAL_JOIN)
        if joined.error_code == ErrorCode.MEMBER_ID_REQUIRED:
            request.member_id = coordinator.member_id = joined.member_id
            joined = await coordinator.call(request, held=_USUAL_JOIN)
        coordinator.check(joined.error_code, "join")
        coordinator.member_id = joined.member_id
        self._dealt = {}
        try:
            sync = SyncGroupRequest(
                group_id=coordinator.group,
                generation_id=joined.generation_id,
                member_id=joined.member_id,
                protocol_type=assignor.PROTOCOL_TYPE,
                protocol_name=assignor.ASSIGNOR,
                assignments=await self._deal(joined) if joined.leader == joined.member_id else [],
            )
            synced = await coordinator.call(sync, held=_USUAL_JOIN)
            coordinator.check(synced.error_code, "join")
            partitions = assignor.read_assignment(synced.assignment)
        except MalformedError as error:
            subject = f"a member of the group {coordinator.group} is not a consumer"
            raise refusal(ErrorCode.INCONSISTENT_GROUP_PROTOCOL, subject, str(error)) from None
        # With no generation in between, nobody else can have read what stays here.
        is_unbroken = joined.generation_id - coordinator.generation in (0, 1)
        coordinator.generation = joined.generation_id
        self._fetcher.assign(dict.fromkeys(partitions), keep=is_unbroken)

    async def _deal(self, joined: JoinGroupResponse) -> list[SyncGroupRequestAssignment]:
        subscriptions = {
            member.member_id: assignor.read_subscription(member.metadata)
            for member in joined.members
        }
        topics = {topic for each in subscriptions.values() for topic in each}
        await self._cluster.refresh(topics)
        self._cluster.watch(topics)
        self._dealt = self._partition_counts(topics)
        for topic in sorted(topic for topic in topics if not self._dealt[topic]):
            code = self._cluster.metadata.topic_errors.get(topic, 0)
            error = refusal(code, f"the group {self._coordinator.group} waits for {topic!r}")
            if error.retriable or topic not in self._settings.topics:
                log.warning("%s", error)
            else:
                self._fetcher.inbox.report(topic, error)
        return [
            SyncGroupRequestAssignment(member_id=member, assignment=assignor.write_assignment(each))
            for member, each in assignor.assign_ranges(subscriptions, self._dealt).items()
        ]

    def _partition_counts(self, topics: set[str]) -> dict[str, int]:
        return {topic: self._cluster.metadata.partition_counts.get(topic, 0) for topic in topics}

    async def _heartbeat(self) -> None:
        """Returns when the topics have changed, and raises when the group has."""
        coordinator, settings = self._coordinator, self._settings
        request = HeartbeatRequest(
            group_id=coordinator.group,
            generation_id=coordinator.generation,
            member_id=coordinator.member_id,
        )

        async def beat() -> None:
            coordinator.check((await coordinator.call(request)).error_code, "stay in")

        while self._dealt == self._partition_counts(set(self._dealt)):
            if not all(self._dealt.values()):
                self._cluster.want_refresh()
            await asyncio.sleep(settings.heartbeat_interval)
            # After a session's silence the partitions may be another's, so reading stops.
            with suppress(TimeoutError):
                async with asyncio.timeout(settings.session_timeout - settings.heartbeat_interval):
                    await self._cluster.retrying(beat, settings.session_timeout)
                continue
            return
