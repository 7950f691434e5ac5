"""How long a cluster takes no writes: when it starts, and when a leader fails."""

import asyncio
import itertools
import signal
import time
from collections.abc import Coroutine, Iterable, Sequence
from typing import NamedTuple, TypeVar

from tools.compare import probe
from tools.compare.errors import CompareError
from tools.compare.sides import BROKERS, Side
from tools.compare.topics import Topic

T = TypeVar("T")

PARTITIONS = 6
_PATIENCE_SECONDS = 120
_CALM_SECONDS = 1.0
# Catches a second gap that follows the first at once.
_AFTERMATH_SECONDS = 0.5


class Gaps(NamedTuple):
    before: float
    after: float


def longest_gap(acknowledged: Iterable[Sequence[float]], since: float) -> float:
    """On any partition, of the gaps that ended after `since`."""
    pairs = itertools.chain.from_iterable(map(itertools.pairwise, acknowledged))
    return max(later - earlier for earlier, later in pairs if later > since)


def seconds_to_first_write(side: Side) -> float:
    """Of a cluster that was just launched. Making the topic is part of it."""

    async def first_write() -> float:
        port, writer = probe.ports_of(side)[0], probe.Writer("first", 1)
        await probe.create(port, "first")
        return await _while_writing(writer, port, writer.first_acknowledged())

    return _run(first_write(), side) - side.launched_at


def gaps_around(side: Side, topic: Topic, fault: signal.Signals, *, of_controller: bool) -> Gaps:
    """Signals a broker that leads partitions. One that was stopped goes on afterwards."""
    victim = (_run(probe.controller(side), side) + (not of_controller)) % BROKERS
    if victim not in (topic.leaders_if_in_sync() or []):
        raise CompareError(f"broker {victim} of {side.name} leads no partition that is in sync")
    writer = probe.Writer(topic.name, topic.partitions)

    async def strike() -> Gaps:
        await writer.until_all_written()
        calm_from = time.monotonic()
        await asyncio.sleep(_CALM_SECONDS)
        await writer.until_all_written()
        before = longest_gap(writer.acknowledged, calm_from)
        struck_at = time.monotonic()
        side.send_signal(victim, fault)
        await writer.until_all_written()
        await asyncio.sleep(_AFTERMATH_SECONDS)
        await writer.until_all_written()
        return Gaps(before, longest_gap(writer.acknowledged, struck_at))

    survivor = probe.ports_of(side)[(victim + 1) % BROKERS]
    gaps = _run(_while_writing(writer, survivor, strike()), side)
    if fault is signal.SIGSTOP:
        side.send_signal(victim, signal.SIGCONT)
        topic.wait_until_in_sync()
    return gaps


async def _while_writing(writer: probe.Writer, port: int, work: Coroutine[None, None, T]) -> T:
    async with asyncio.TaskGroup() as tasks:
        writing = tasks.create_task(writer.run(port))
        result = await work
        writing.cancel()
    return result


def _run(work: Coroutine[None, None, T], side: Side) -> T:
    try:
        return asyncio.run(asyncio.wait_for(work, _PATIENCE_SECONDS))
    except TimeoutError:
        raise CompareError(f"{side.name} took no write for {_PATIENCE_SECONDS} s") from None
