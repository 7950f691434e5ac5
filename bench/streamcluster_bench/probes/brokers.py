"""The brokers' CPU and memory, from the metrics that StreamCluster's brokers serve."""

import asyncio
import contextlib
from dataclasses import dataclass, field

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from streamcluster_bench.admin import Admin, Node
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.result import BrokerUsage

METRICS_URL = "streamcluster.metrics.url"
_CPU = "streamcluster_cpu_seconds_total"
_MEMORY = "streamcluster_resident_memory_bytes"
_PEAK_MEMORY = "streamcluster_peak_resident_memory_bytes"
_NODE_IDS_PER_SHARD = 1000  # a shard's node id is its broker's ordinal + 1000 * shard
_SAMPLE_SECONDS = 2.0


@dataclass
class BrokerTally:
    """One broker's use since its first sample, over all its shards and across restarts."""

    cpu_seconds: float = 0.0
    memory_bytes: int = 0
    peak_memory_bytes: int = 0
    restarts: int = 0
    _counters: dict[str, float] = field(default_factory=dict)

    def add(self, exposition: str) -> None:
        """Raises ValueError for text that is not a broker's metrics."""
        shards = _by_shard(exposition)
        counters = shards[_CPU]
        if not counters:
            raise ValueError(f"no {_CPU}")
        if self._counters:
            # Shards start and stop together, so one counter that fell means that all began again.
            if any(value < self._counters.get(shard, 0) for shard, value in counters.items()):
                self.restarts += 1
                self._counters = {}
            self.cpu_seconds += sum(
                value - self._counters.get(shard, 0) for shard, value in counters.items()
            )
        self._counters |= counters
        self.memory_bytes = int(sum(shards[_MEMORY].values()))
        self.peak_memory_bytes = max(
            self.peak_memory_bytes, self.memory_bytes, int(sum(shards[_PEAK_MEMORY].values()))
        )


def _by_shard(exposition: str) -> dict[str, dict[str, float]]:
    values: dict[str, dict[str, float]] = {_CPU: {}, _MEMORY: {}, _PEAK_MEMORY: {}}
    names = tuple(values)
    wanted = "\n".join(line for line in exposition.splitlines() if line.startswith(names))
    for family in text_string_to_metric_families(wanted):
        for sample in family.samples:
            if sample.name in values:
                values[sample.name][sample.labels.get("shard", "")] = sample.value
    return values


class BrokerProbe:
    def __init__(self, admin: Admin, nodes: list[Node]) -> None:
        self._admin = admin
        self._urls: dict[int, str] = {}
        self._learn(nodes)
        self._tallies: dict[int, BrokerTally] = {}
        self._saw_all = bool(nodes) and all(METRICS_URL in node.config for node in nodes)

    async def watch(self, start_in: float, seconds: float) -> None:
        """Samples through the measurement, so that a broker's restart hides little of its use."""
        if not self._saw_all:
            return
        clock = asyncio.get_running_loop().time
        end = clock() + start_in + seconds
        timeout = aiohttp.ClientTimeout(total=2 * _SAMPLE_SECONDS)
        async with aiohttp.ClientSession(timeout=timeout) as session:
            await asyncio.sleep(start_in)
            self._tallies = {broker: BrokerTally() for broker in self._urls}
            await asyncio.gather(*(self._follow(session, broker, end) for broker in self._tallies))

    def usage(self, seconds: float, records: int) -> BrokerUsage | None:
        """None unless every broker was seen: a part would pass for the whole."""
        tallies = self._tallies.values()
        if not self._saw_all or not tallies:
            return None
        cpu = sum(tally.cpu_seconds for tally in tallies)
        return BrokerUsage(
            cpu_seconds=round(cpu, 3),
            cpu_cores=round(cpu / seconds, 3),
            records_per_cpu_second=round(records / cpu) if cpu else None,
            memory_bytes=max(tally.memory_bytes for tally in tallies),
            peak_memory_bytes=max(tally.peak_memory_bytes for tally in tallies),
            restarts=sum(tally.restarts for tally in tallies),
        )

    async def _follow(self, session: aiohttp.ClientSession, broker: int, end: float) -> None:
        clock = asyncio.get_running_loop().time
        if not await self._sample(session, broker):
            self._saw_all = False
            return
        while (left := end - clock()) > 0.01:
            await asyncio.sleep(min(left, _SAMPLE_SECONDS))
            if not await self._sample(session, broker) and clock() < end:
                # A restarted pod may have a new address.
                with contextlib.suppress(BenchmarkError, TimeoutError):
                    async with asyncio.timeout(_SAMPLE_SECONDS):
                        self._learn(await self._admin.nodes([METRICS_URL]))

    async def _sample(self, session: aiohttp.ClientSession, broker: int) -> bool:
        try:
            async with session.get(self._urls[broker], allow_redirects=False) as response:
                self._tallies[broker].add(await response.text())
        except (aiohttp.ClientError, TimeoutError, ValueError):
            return False
        return True

    def _learn(self, nodes: list[Node]) -> None:
        for node in nodes:
            if METRICS_URL in node.config:
                self._urls[node.id % _NODE_IDS_PER_SHARD] = node.config[METRICS_URL]
