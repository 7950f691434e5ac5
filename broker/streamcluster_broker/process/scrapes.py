"""Gathers what a scrape shows: from this broker's shards, its disk and the other brokers.

A coordinator knows a group's commits, and the leaders know where the partitions end. Joining the
two in Prometheus would compare scrapes that lie seconds apart, so the coordinator's broker asks the
others while it is being scraped. A cluster that no one scrapes does none of this.
"""

import asyncio
import shutil
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count

import msgspec

from streamcluster_broker.control.agent import Agent
from streamcluster_broker.control.messages import Survey, Surveyed
from streamcluster_broker.metadata.state import Broker
from streamcluster_broker.observe.metrics import Snapshot
from streamcluster_broker.observe.readings import Offsets, Readings, merge_watermarks
from streamcluster_broker.settings import BrokerSettings

# A shard or a peer that takes longer is left out, so that the rest can still be seen.
PATIENCE_SECONDS = 1.0
MAX_PEER_REPLY = 1 << 20


class Scrapes:
    def __init__(self, settings: BrokerSettings, agent: Agent) -> None:
        self._settings = settings
        self._agent = agent
        self._numbers = count()
        self._answers: dict[int, asyncio.Queue[Readings]] = {}
        agent.crew.on_surveyed = self._surveyed

    async def watermarks(self) -> Offsets:
        return merge_watermarks(each.watermarks for each in await self._survey(in_full=False))

    async def snapshot(self) -> Snapshot:
        agent, register = self._agent, self._agent.register
        readings = await self._survey(in_full=True)
        peers = [b for b in register.state.live_brokers() if b.id != self._settings.broker_id]
        asked = peers if any(each.commits for each in readings) else []
        snapshot = Snapshot(
            peer_watermarks=await asyncio.gather(*map(_watermarks_of, asked)),
            broker_id=self._settings.broker_id,
            ready=not agent.why_not_ready(),
            stats=agent.crew.stats(),
            readings=readings,
            state=register.state,
            swaps=dict(register.swaps),
            register_failures=register.failures,
            register_usable=not register.problem,
        )
        with suppress(OSError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                usage = await asyncio.to_thread(shutil.disk_usage, self._settings.data_dir)
                return replace(snapshot, disk_total=usage.total, disk_free=usage.free)
        return snapshot

    async def _survey(self, *, in_full: bool) -> list[Readings]:
        number, shards = next(self._numbers), self._settings.shards
        answers = self._answers[number] = asyncio.Queue(shards)
        readings: list[Readings] = []
        try:
            self._agent.crew.tell_all(Survey(number, in_full))
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    while len(readings) < shards:
                        readings.append(await answers.get())
        finally:
            del self._answers[number]
        return readings

    def _surveyed(self, message: Surveyed) -> None:
        if answers := self._answers.get(message.number):
            answers.put_nowait(message.readings)


async def _watermarks_of(peer: Broker) -> Offsets:
    with suppress(OSError, msgspec.DecodeError):
        async with asyncio.timeout(PATIENCE_SECONDS):
            reader, writer = await asyncio.open_connection(peer.peer_host, peer.metrics_port)
            with closing(writer):
                writer.write(b"GET /watermarks HTTP/1.0\r\n\r\n")
                reply = b""
                while len(reply) < MAX_PEER_REPLY and (more := await reader.read(MAX_PEER_REPLY)):
                    reply += more
        return msgspec.msgpack.decode(reply.partition(b"\r\n\r\n")[2], type=Offsets)
    return {}
