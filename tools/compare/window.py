"""Counts what one side's brokers spend on one stretch of load.

Broker CPU is the machine's busy time, less the generator's, this script's and the resting side's.
So it includes the writeback that a broker leaves to kernel threads. The resting side is subtracted
and not frozen: a thawed cluster holds elections, which would disturb its next round.

The JVM's compiler is subtracted too: on few cores it works for many minutes, and a broker that has
run for a day no longer pays for it.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tools.compare import machine
from tools.compare.sides import Side
from tools.compare.topics import Topic, wait_until

POLL_SECONDS = 1.0


class Reading(NamedTuple):
    seconds: float
    machine: float
    others: float
    """Everything known to be neither the brokers nor the kernel working for them."""
    brokers: float
    generator: float
    compiler: float = 0


@dataclass(frozen=True)
class Cost:
    seconds: float
    broker_cpu_seconds: float
    broker_process_cpu_seconds: float
    generator_cpu_seconds: float
    peak_broker_bytes: int
    void: str | None
    """Why the round must not count, if it must not."""
    compiler_cpu_seconds: float = 0


def cost_between(start: Reading, end: Reading, peak_bytes: int, void: str | None) -> Cost:
    spent = Reading(*(after - before for before, after in zip(start, end, strict=True)))
    return Cost(
        seconds=spent.seconds,
        broker_cpu_seconds=spent.machine - spent.generator - spent.others - spent.compiler,
        broker_process_cpu_seconds=spent.brokers - spent.compiler,
        generator_cpu_seconds=spent.generator,
        peak_broker_bytes=peak_bytes,
        void=void,
        compiler_cpu_seconds=spent.compiler,
    )


def _read(side: Side | None, resting: list[Side], generator: float) -> Reading:
    return Reading(
        seconds=time.monotonic(),
        machine=machine.busy_seconds(),
        others=time.process_time() + sum(each.cpu_seconds() for each in resting),
        brokers=side.cpu_seconds() if side else 0,
        generator=generator,
        compiler=side.compiler_seconds() if side else 0,
    )


def background_cores(sides: list[Side], seconds: float) -> float:
    """What else runs on the machine. It would be counted as the brokers'."""
    start = _read(None, sides, 0)
    time.sleep(seconds)
    cost = cost_between(start, _read(None, sides, 0), 0, None)
    return max(cost.broker_cpu_seconds / cost.seconds, 0)


class Window:
    def __init__(
        self, side: Side, resting: list[Side], topic: Topic, generator_cpu: Callable[[], float]
    ) -> None:
        self._side = side
        self._resting = resting
        self._topic = topic
        self._generator_cpu = generator_cpu
        self._leaders = topic.leaders_if_in_sync()
        self._shrinks = side.logged_shrinks()
        self._peak_bytes = 0
        self._void: str | None = None
        machine.flush()
        self._start = _read(side, resting, generator_cpu())

    def watch(self) -> None:
        """To be called every POLL_SECONDS while the load runs."""
        self._peak_bytes = max(self._peak_bytes, self._side.largest_broker_bytes())
        leaders = self._topic.leaders_if_in_sync()
        if leaders is None:
            self._void = "an ISR shrank"
        elif leaders != self._leaders:
            self._void = self._void or "a leader moved"

    def close(self, records_in_topic: int) -> Cost:
        """Counts on until every replica holds every record, and all of it is on the disk."""

        def is_over() -> bool:
            is_replicated = self._topic.replicated_records() >= records_in_topic
            self.watch()
            return is_replicated or self._void is not None

        wait_until(is_over, f"every replica of {self._side.name} to hold every record")
        machine.flush()
        end = _read(self._side, self._resting, self._generator_cpu())
        if self._side.logged_shrinks() > self._shrinks:
            self._void = "an ISR shrank"
        return cost_between(self._start, end, self._peak_bytes, self._void)
