"""Paced writeback on and off, in runs that write more than the kernel lets be dirty."""

import mmap
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tools.compare import memory
from tools.studies import table
from tools.studies.altered_writes import Alteration, altered
from tools.studies.rig import MB, RECORD_BYTES, load, need_disk, one_broker, sampling, timed

RATE = 200_000
# Few enough that each log gets several of pacing's steps between two flushes.
PARTITIONS = 8
OF_THRESHOLD = 1.2


class Way(NamedTuple):
    name: str
    paced: bool
    alteration: Alteration | None = None


WAYS = (
    Way("Paced, and flushed each second (the default)", paced=True),
    Way("Only flushed each second", paced=False),
    # The setting leaves the timed flush and the checkpoints, which write everything back too.
    Way("Left to the kernel", paced=False, alteration="unflushed"),
)


def _kernel_bytes(counter: str) -> int:
    pages = dict(map(str.split, Path("/proc/vmstat").read_text().splitlines()))
    return int(pages[counter]) * mmap.PAGESIZE


def study(folder: Path, length: float) -> None:
    threshold = _kernel_bytes("nr_dirty_threshold")
    background = _kernel_bytes("nr_dirty_background_threshold")
    size = int(threshold * OF_THRESHOLD * length)
    need_disk(folder, size)
    table.heading(
        f"Produce latency at {RATE:,} records/s on {PARTITIONS} partitions. The kernel starts "
        f"writeback at {background / MB:,.0f} MB dirty; its threshold is {threshold / MB:,.0f} MB.",
        *("Writeback", "Written, MB", "Most dirty, MB", "Records/s"),
        *("p99, ms", "p99.9, ms", "Max, ms"),
    )
    for way in WAYS:
        config = {"log.paced.writeback": way.paced}
        with altered(way.alteration, folder), one_broker(folder, config) as brokers:
            memory.touch(size + (1 << 30))
            with sampling(partial(_kernel_bytes, "nr_dirty"), 0.1) as dirty:
                result = load(
                    brokers,
                    folder,
                    rate=RATE,
                    partitions=PARTITIONS,
                    acks=1,
                    linger="1ms",
                    warmup="1s",
                    records=size // RECORD_BYTES,
                )
        latency = timed(result.produce.latency_ms)
        written = result.records.acknowledged * RECORD_BYTES
        table.row(
            way.name,
            *(f"{each / MB:,.0f}" for each in (written, max(dirty))),
            f"{result.produce.records_per_second:,.0f}",
            *(f"{each:,.1f}" for each in (latency.p99, latency.p999, latency.max)),
        )
