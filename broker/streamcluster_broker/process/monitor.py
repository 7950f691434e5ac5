"""Answers the probes, the metrics and the admin port from the agent's state."""

import asyncio
from collections.abc import Callable

from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.config.live import LiveConfig
from streamcluster_broker.control.agent import Agent
from streamcluster_broker.control.health import count_partitions
from streamcluster_broker.errors import RefusedError
from streamcluster_broker.metadata.broker_changes import ForgetBroker
from streamcluster_broker.metadata.declared_users import Declared, DeclareUsers, stamps
from streamcluster_broker.metadata.draft import Change, Outcome
from streamcluster_broker.metadata.intent import SetIntent
from streamcluster_broker.metadata.view import cluster_view
from streamcluster_broker.observe.host import inspect_cpus, inspect_disk
from streamcluster_broker.process.scrapes import Scrapes
from streamcluster_broker.settings import BrokerSettings
from streamcluster_broker.status import (
    BrokerStatus,
    ClusterView,
    Intent,
    Pulse,
    UserChanges,
    UserRefusals,
    UserStamps,
)

STORE_PATIENCE_SECONDS = 8.0
CHECK_SECONDS = 0.05


class Monitor:
    """Implements the web server's `Source`."""

    def __init__(self, settings: BrokerSettings, config: BrokerConfig, agent: Agent) -> None:
        self._settings = settings
        self._agent = agent
        scrapes = Scrapes(settings, agent)
        self.shard_stats = agent.crew.stats
        self.snapshot = scrapes.snapshot
        self.watermarks = scrapes.watermarks
        self._live = LiveConfig(config)
        self._view: ClusterView | None = None
        self._viewing = asyncio.Lock()
        self.give_up_plan = agent.rescue.give_up_plan
        self.restore_plan = agent.rescue.restore_plan

    def healthy(self) -> bool:
        return not self._agent.is_hung()

    def readiness(self) -> tuple[bool, str]:
        reason = self._agent.why_not_ready()
        return not reason, reason

    def pulse(self) -> Pulse:
        register = self._agent.register
        ready, reason = self.readiness()
        return Pulse(
            revision=register.state.revision, ready=ready, reason=reason or register.problem
        )

    async def status(self) -> BrokerStatus:
        settings, register = self._settings, self._agent.register
        cpu = await asyncio.to_thread(inspect_cpus, settings.shards)
        disk = await asyncio.to_thread(inspect_disk, settings.data_dir)
        pulse, state = self.pulse(), register.state
        return BrokerStatus(
            broker_id=settings.broker_id,
            ready=pulse.ready,
            reason=pulse.reason,
            cluster_id=state.cluster_id,
            revision=state.revision,
            controller=state.controller,
            live_brokers=tuple(broker.id for broker in state.live_brokers()),
            partitions=count_partitions(state, settings.broker_id),
            cpu=cpu,
            disk=disk,
        )

    async def cluster(self) -> ClusterView:
        async with self._viewing:
            self._require_lease()
            state = self._agent.register.state
            if self._view is None or self._view.revision != state.revision:
                self._live.follow(state)
                returns = self._live.config.auto_leader_rebalance_enable
                self._view = await asyncio.to_thread(cluster_view, state, leaders_return=returns)
            return self._view

    async def set_intent(self, intent: Intent) -> None:
        await self._commit(SetIntent(intent))

    def users(self) -> UserStamps:
        self._require_lease()
        return stamps(self._agent.register.state)

    async def change_users(self, changes: UserChanges) -> UserRefusals:
        outcome = await self._commit(DeclareUsers(changes))
        assert isinstance(outcome, Declared)
        return UserRefusals(refused=outcome.refused)

    async def forget(self, broker: int) -> None:
        await self._commit(ForgetBroker(broker))

    async def give_up(self, topic: str | None, digest: str) -> None:
        outcomes: list[Outcome] = []
        count = self._agent.rescue.give_up(topic, digest, outcomes.append)
        await self._await_store(lambda: len(outcomes) == count)
        if refused := sum(bool(outcome.error) for outcome in outcomes):
            raise RefusedError(f"{refused} of {count} partitions changed meanwhile; look again")

    async def restore(self, digest: str) -> None:
        register = self._agent.register
        self._agent.rescue.restore(digest)
        await self._await_store(lambda: not register.problem)

    def _require_lease(self) -> None:
        if not self._agent.is_current():
            why = self._agent.why_not_ready() or "neither its peers nor the store answer"
            raise RefusedError(f"broker {self._settings.broker_id} may be out of date: {why}")

    async def _commit(self, change: Change) -> Outcome:
        self._require_lease()
        register = self._agent.register
        # Queued now, it might be applied long after a newer wish that another broker took.
        if register.problem:
            raise RefusedError(register.problem)
        outcomes: list[Outcome] = []
        register.propose(change, outcomes.append)
        await self._await_store(lambda: bool(outcomes))
        if outcomes[0].error:
            raise RefusedError(outcomes[0].message or "refused")
        return outcomes[0]

    async def _await_store(self, is_done: Callable[[], bool]) -> None:
        for _ in range(int(STORE_PATIENCE_SECONDS / CHECK_SECONDS)):
            if is_done():
                return
            await asyncio.sleep(CHECK_SECONDS)
        raise RefusedError(f"not done yet, but it may still be: {self._agent.register.problem}")
