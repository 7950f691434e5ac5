"""The latency of live traffic, alone and while a consumer reads a backlog from the disk."""

import statistics
import time
from contextlib import nullcontext
from math import inf
from pathlib import Path
from typing import NamedTuple

from streamcluster_bench.result import Latency
from tools.compare import memory
from tools.scale.brokers import Brokers
from tools.studies import table
from tools.studies.backlog_reader import Backlog
from tools.studies.errors import StudyError
from tools.studies.rig import MB, load, need_disk, one_broker, timed

RATE = 10_000
BACKLOG_BYTES = 2 << 30
ROUNDS = 3
SECONDS = 6
TARGET = 2
# Bytes a second.
READERS = {"None": 0, "At 100 MB/s": 100 * MB, "Flat out": inf}
_COLD_SHARE = 0.9


class Round(NamedTuple):
    latency: Latency
    read_mb_per_second: float
    disk_mb_per_second: float


def _round(brokers: Brokers, backlog: Backlog, pace: float, folder: Path, seconds: float) -> Round:
    backlog.evict()
    broker = brokers.process(0)
    began, disk_before = time.monotonic(), broker.io_counters().read_bytes
    with backlog.being_read(pace) if pace else nullcontext() as count:
        result = load(
            brokers, folder, rate=RATE, linger="1ms", warmup="1s", duration=f"{seconds:.3f}s"
        )
        read = 0 if count is None else count.value
        from_disk = broker.io_counters().read_bytes - disk_before
        elapsed = time.monotonic() - began
    if pace and from_disk <= _COLD_SHARE * read:
        raise StudyError(
            f"the backlog was not cold: of {read / MB:,.0f} MB, {from_disk / MB:,.0f} came from "
            "a disk; see --folder"
        )
    return Round(timed(result.end_to_end.latency_ms), read / MB / elapsed, from_disk / MB / elapsed)


def study(folder: Path, length: float) -> None:
    size = int(BACKLOG_BYTES * length)
    need_disk(folder, size)
    rounds: dict[str, list[Round]] = {name: [] for name in READERS}
    with one_broker(folder) as brokers:
        memory.touch(2 * size)
        backlog = Backlog(brokers, size)
        for _ in range(ROUNDS):
            for name, pace in READERS.items():
                rounds[name].append(_round(brokers, backlog, pace, folder, SECONDS * length))
    table.heading(
        f"End-to-end latency of {RATE:,} live records/s, beside a cold backlog of "
        f"{size / MB:,.0f} MB. Medians of {ROUNDS} rounds.",
        *("Backlog's reader", "Read, MB/s", "From disk, MB/s", "p50, ms", "p99, ms"),
        *("p99 ÷ alone", f"Under {TARGET}"),
    )
    alone = statistics.median(each.latency.p99 for each in rounds["None"])
    for name, found in rounds.items():
        p99s = [each.latency.p99 for each in found]
        ratio = statistics.median(p99s) / alone
        table.row(
            name,
            f"{statistics.median(each.read_mb_per_second for each in found):,.0f}",
            f"{statistics.median(each.disk_mb_per_second for each in found):,.0f}",
            f"{statistics.median(each.latency.p50 for each in found):.2f}",
            table.spread(p99s, 2),
            *((f"{ratio:.2f}", "yes" if ratio < TARGET else "no") if READERS[name] else ("", "")),
        )
