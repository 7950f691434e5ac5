"""The clusters of one comparison: a pair that the loads share, and new ones for the faults."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tools.compare import command, machine, sides
from tools.compare.rounds import say
from tools.compare.sides import OURS, TITLES, Side
from tools.compare.topics import wait_until_serving


class Clusters:
    def __init__(self, names: list[str], scratch: Path) -> None:
        self._names = names
        self._scratch = scratch
        self.broker_cpus, self.generator_cpus = machine.split_cpus()
        self._running = contextlib.ExitStack()
        self.running: list[Side] = []
        self.is_warm = False

    def shared(self) -> list[Side]:
        """They stay up between workloads, so that the JVM has to be warmed only once."""
        if not self.running:
            self.running = [self._running.enter_context(self.new(name)) for name in self._names]
            for side in self.running:
                wait_until_serving(side)
                say(f"{TITLES[side.name]} serves at {side.bootstrap}; process ids {side.pids}")
        return self.running

    def close(self) -> None:
        """Stops the shared pair. It is started afresh if it is asked for again."""
        self.running, self.is_warm = [], False
        self._running.close()

    @contextlib.contextmanager
    def new(self, name: str, kafka_config: dict[str, object] | None = None) -> Iterator[Side]:
        """Just launched, on empty folders. It may not serve yet."""
        with contextlib.ExitStack() as running:
            directory = running.enter_context(command.scratch_folder(self._scratch)) / name
            starter = (
                sides.streamcluster(directory)
                if name == OURS
                else sides.apache_kafka(directory, more_config=kafka_config, wait=False)
            )
            with machine.on_cpus(self.broker_cpus):
                side = running.enter_context(starter)
            yield side
