"""What the commands that measure have in common."""

import argparse
import contextlib
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from confluent_kafka import KafkaException

from streamcluster_bench.errors import BenchmarkError
from tools.compare import machine, sides
from tools.compare.errors import CompareError
from tools.compare.rounds import say
from tools.compare.topics import wait_until_serving
from tools.kafka import KafkaError

FAILURES = (BenchmarkError, CompareError, KafkaError, KafkaException, OSError)


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (value := kind(text)) > 0:
            raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
        return value

    return number


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory("", "compare-", parent) as folder:
        yield Path(folder).resolve()


@contextlib.contextmanager
def serving(name: str, scratch: Path, brokers: int) -> Iterator[sides.Side]:
    """Inside the block this process is on the generator's CPUs."""
    broker_cpus, generator_cpus = machine.split_cpus()
    directory = scratch / f"{name}-{brokers}"
    if name == sides.OURS:
        starter = sides.streamcluster(directory, {"brokers": brokers, "replicationFactor": brokers})
    else:
        starter = sides.apache_kafka(directory, brokers)
    with contextlib.ExitStack() as running:
        with machine.on_cpus(broker_cpus):
            side = running.enter_context(starter)
        wait_until_serving(side)
        with machine.on_cpus(generator_cpus):
            yield side


@contextlib.contextmanager
def noting(failures: list[str]) -> Iterator[None]:
    """So that one thing that cannot run does not cost the others' figures."""
    try:
        yield
    except FAILURES as error:
        say(str(error))
        failures.append(str(error))


def run(main: Callable[[], int]) -> NoReturn:
    if sys.platform != "linux":
        sys.exit("error: the comparisons need Linux")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except FAILURES as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
