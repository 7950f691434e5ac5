"""The `disk` preset on one shard and on two: as the broker writes, and past the page cache."""

from collections import defaultdict
from pathlib import Path

from streamcluster_bench.result import Step
from tools.compare import bench, memory
from tools.compare.machine import flush
from tools.studies import table
from tools.studies.altered_writes import Alteration, altered
from tools.studies.rig import need_disk, whole
from tools.studies.uring import Ring

ROUNDS = 3
RECORDS = 1_000_000
_ROOM_BYTES = 2 << 30


def _ways() -> dict[str, Alteration | None]:
    ways: dict[str, Alteration | None] = {"Buffered (the broker's way)": None, "Direct": "direct"}
    try:
        Ring(1).close()
    except OSError as error:
        print(f"\nio_uring is left out, since io_uring_setup fails here: {error.strerror}.")
        return ways
    return ways | {"Direct, by io_uring": "io_uring"}


def study(folder: Path, length: float) -> None:
    need_disk(folder, _ROOM_BYTES)
    ways = _ways()
    fields = {"driver": "disk", "shards": [1, 2], "records": max(int(RECORDS * length), 2)}
    steps: dict[tuple[str, int | None], list[Step]] = defaultdict(list)
    for _ in range(ROUNDS):
        for name, alteration in ways.items():
            flush()
            memory.touch(_ROOM_BYTES)
            with altered(alteration, folder):
                result = bench.run("disk", fields, folder / "result.json", f"--folder={folder}")
            for step in whole(result).steps or ():
                steps[name, step.shards].append(step)
    table.heading(
        f"The `disk` preset, in thousands of records. Medians of {ROUNDS} rounds.",
        *("Writes", "Shards", "Written a second", "Written a CPU-second", "Read back a second"),
    )
    for (name, shards), found in steps.items():
        figures = (
            [step.produce.records_per_second for step in found],
            [step.produce.records_per_client_cpu_second or 0 for step in found],
            [step.consume.records_per_second for step in found],
        )
        cells = (table.spread([value / 1000 for value in values]) for values in figures)
        table.row(name, str(shards), *cells)
