"""Answers the probes, the metrics and /status from the agent's state."""

import asyncio

from streamcluster_broker.control.agent import Agent
from streamcluster_broker.control.health import count_partitions
from streamcluster_broker.observe.host import inspect_cpus, inspect_disk
from streamcluster_broker.observe.metrics import ShardStats
from streamcluster_broker.settings import BrokerSettings
from streamcluster_broker.status import BrokerStatus


class Monitor:
    """Implements the web server's `Source`."""

    def __init__(self, settings: BrokerSettings, agent: Agent) -> None:
        self._settings = settings
        self._agent = agent

    def healthy(self) -> bool:
        return not self._agent.hung_shards()

    def readiness(self) -> tuple[bool, str]:
        reason = self._agent.why_not_ready()
        return not reason, reason

    def shard_stats(self) -> list[ShardStats]:
        return self._agent.crew.stats()

    async def status(self) -> BrokerStatus:
        settings, register = self._settings, self._agent.register
        cpu = await asyncio.to_thread(inspect_cpus, settings.shards)
        disk = await asyncio.to_thread(inspect_disk, settings.data_dir)
        ready, reason = self.readiness()
        state = register.state
        return BrokerStatus(
            broker_id=settings.broker_id,
            ready=ready,
            reason=reason or register.problem,
            cluster_id=state.cluster_id,
            revision=state.revision,
            controller=state.controller,
            live_brokers=tuple(broker.id for broker in state.live_brokers()),
            partitions=count_partitions(state, settings.broker_id),
            cpu=cpu,
            disk=disk,
        )
