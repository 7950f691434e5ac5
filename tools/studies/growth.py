"""What one fixed load costs a shard as it is spread over more partitions or more connections."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tools.studies import table
from tools.studies.errors import StudyError
from tools.studies.rig import load, one_broker, sampling, timed

# Low enough that the generator, which sends each record alone, is not what is measured.
RATE = 2000
PARTITIONS = (32, 3200)
# A worker runs at most 1,000 clients, and one is the consumer.
PRODUCERS = (10, 999)
# Enough to reach every partition.
KEYS = 100_000
# Every changed log is checkpointed once in this time.
CHECKPOINT_SECONDS = 20
CONNECTIONS_SECONDS = 10


class Shape(NamedTuple):
    partitions: int
    producers: int


def _sockets(pid: int) -> int:
    count = 0
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            count += descriptor.readlink().name.startswith("socket:")
    return count


def _measure(folder: Path, seconds: float, shapes: list[Shape]) -> None:
    table.heading(
        f"{RATE:,} keyed records/s with no linger, read by one consumer.",
        *("Partitions", "Producers", "Connections", "Records/s"),
        "Broker CPU, µs a record",
        *("End-to-end p50, ms", "p99, ms", "Peak memory, MiB", "Generator, cores"),
    )
    for partitions, producers in shapes:
        with (
            one_broker(folder) as brokers,
            sampling(partial(_sockets, brokers.process(0).pid), seconds / 4) as sockets,
        ):
            result = load(
                brokers,
                folder,
                rate=RATE,
                partitions=partitions,
                producers=producers,
                keys=KEYS,
                linger="0s",
                warmup="3s",
                duration=f"{seconds:.3f}s",
            )
        if result.brokers is None or not result.brokers.records_per_cpu_second:
            raise StudyError("the broker's CPU time could not be read")
        latency = timed(result.end_to_end.latency_ms)
        table.row(
            *(f"{each:,}" for each in (partitions, producers, max(sockets) - sockets[0])),
            f"{result.produce.records_per_second:,.0f}",
            f"{1e6 / result.brokers.records_per_cpu_second:,.0f}",
            *(f"{each:,.1f}" for each in (latency.p50, latency.p99)),
            f"{result.brokers.peak_memory_bytes >> 20:,}",
            f"{result.generator.cpu_cores:.2f}",
        )


def study_partitions(folder: Path, length: float) -> None:
    # Producers take the keys in step, so several would touch fewer partitions in a second.
    shapes = [Shape(count, 1) for count in PARTITIONS]
    _measure(folder, CHECKPOINT_SECONDS * length, shapes)


def study_connections(folder: Path, length: float) -> None:
    _measure(
        folder, CONNECTIONS_SECONDS * length, [Shape(PARTITIONS[0], count) for count in PRODUCERS]
    )
