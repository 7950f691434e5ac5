"""The brokers' CPU and memory, from the metrics that StreamCluster's brokers serve."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from streamcluster_bench.admin import METRICS_URL, Node
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.result import BrokerUsage

_CPU = "streamcluster_cpu_seconds_total"
_MEMORY = "streamcluster_resident_memory_bytes"
_PEAK_MEMORY = "streamcluster_peak_resident_memory_bytes"
_QUERY = {"only": "usage"}
_SAMPLE_SECONDS = 2.0  # a scrape costs the broker a little, and may show in its tail
_POKE_SLACK_SECONDS = 0.25
_PATIENCE_SECONDS = 1.0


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


class Reading(NamedTuple):
    cpu_seconds: float
    restarts: int


class BrokerProbe:
    """Is poked all through a run, so that a broker's restart hides little of its use."""

    def __init__(self, nodes: list[Node], find_nodes: Callable[[], Awaitable[list[Node]]]) -> None:
        self._find_nodes = find_nodes
        self._urls: dict[int, str] = {}
        if all(METRICS_URL in node.config for node in nodes):
            self._learn(nodes)
        self._tallies = {broker: BrokerTally() for broker in self._urls}
        self._seen_at: dict[int, float] = {}
        self._cores: dict[int, float] = {}
        self._scrapes: dict[int, asyncio.Task[None]] = {}
        self._searches: set[asyncio.Task[None]] = set()
        self._poked_at = 0.0
        self._session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(2 * _SAMPLE_SECONDS))

    async def aclose(self) -> None:
        tasks = [*self._scrapes.values(), *self._searches]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._session.close()

    def poke(self) -> float | None:
        """The busy cores as last seen. Does not wait."""
        if time.monotonic() - self._poked_at > _SAMPLE_SECONDS - _POKE_SLACK_SECONDS:
            self._scrape_all()
        is_whole = self._tallies and len(self._cores) == len(self._tallies)
        return round(sum(self._cores.values()), 3) if is_whole else None

    async def read(self) -> Reading | None:
        """None unless every broker has been seen: a part would pass for the whole."""
        if not self._tallies:
            return None
        self._scrape_all()
        await asyncio.wait(self._scrapes.values(), timeout=_PATIENCE_SECONDS)
        if len(self._seen_at) < len(self._tallies):
            return None
        tallies = self._tallies.values()
        return Reading(sum(t.cpu_seconds for t in tallies), sum(t.restarts for t in tallies))

    def usage(self, used: Reading, seconds: float, records: int) -> BrokerUsage:
        tallies = self._tallies.values()
        return BrokerUsage(
            cpu_seconds=round(used.cpu_seconds, 3),
            cpu_cores=round(used.cpu_seconds / seconds, 3),
            records_per_cpu_second=round(records / used.cpu_seconds) if used.cpu_seconds else None,
            memory_bytes=max(tally.memory_bytes for tally in tallies),
            peak_memory_bytes=max(tally.peak_memory_bytes for tally in tallies),
            restarts=used.restarts,
        )

    def _scrape_all(self) -> None:
        self._poked_at = time.monotonic()
        for broker in self._tallies:
            if broker not in self._scrapes or self._scrapes[broker].done():
                self._scrapes[broker] = asyncio.create_task(self._scrape(broker))

    async def _scrape(self, broker: int) -> None:
        tally, url = self._tallies[broker], self._urls[broker]
        before = tally.cpu_seconds
        try:
            async with self._session.get(url, params=_QUERY, allow_redirects=False) as response:
                tally.add(await response.text())
        except (aiohttp.ClientError, TimeoutError, ValueError):
            self._cores.pop(broker, None)
            if broker in self._seen_at and not self._searches:
                search = asyncio.create_task(self._search())
                self._searches.add(search)
                search.add_done_callback(self._searches.discard)
            return
        now = time.monotonic()
        if (elapsed := now - self._seen_at.get(broker, now)) > _POKE_SLACK_SECONDS:
            self._cores[broker] = (tally.cpu_seconds - before) / elapsed
        self._seen_at[broker] = now

    async def _search(self) -> None:
        """A restarted pod may have a new address."""
        with contextlib.suppress(BenchmarkError, TimeoutError):
            async with asyncio.timeout(_SAMPLE_SECONDS):
                self._learn(await self._find_nodes())

    def _learn(self, nodes: list[Node]) -> None:
        for node in nodes:
            if METRICS_URL in node.config:
                self._urls[node.broker] = node.config[METRICS_URL]
