"""The native protocol against its targets, side by side in one run. Exits with 1 on a miss."""

import argparse
from pathlib import Path

from streamcluster_bench.probes.machine import cpuset
from tools.cache import CACHE
from tools.compare import command, machine
from tools.compare.sides import BROKERS, OURS
from tools.native.findings import HEADING, Comparison
from tools.native.parts import STORED_SIZE, WARMUP_SHARE, Parts

# Each part's brokers, which all hold every record, and what it runs.
_PARTS = {
    "rf1": (1, Parts.bulk),
    "small": (1, Parts.small),
    "echo": (1, Parts.echo),
    "rf3": (BROKERS, Parts.bulk),
}
_POLLING = ["busy", "events"]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make compare-native",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add, count, amount = parser.add_argument, command.positive(int), command.positive(float)
    add("--parts", nargs="+", choices=list(_PARTS), default=list(_PARTS), help="what to run")
    add("--rounds", type=count, default=5, help="for each contender")
    add("--records", type=count, default=3_000_000, help="in a round of rf1 or rf3")
    add("--small-records", type=count, default=2_000_000, help="in a round of small")
    add("--echo-seconds", type=amount, default=10, help="measured in a round of echo")
    add("--echo-workers", type=int, choices=[1, 2], default=2, help="1 echoes in the sender")
    add("--polling", nargs="+", choices=_POLLING, default=_POLLING, help="for echo")
    add("--perf-batch-size", type=count, default=65_536, help="for Kafka's perf tools")
    add("--set", action="append", default=[], metavar="FIELD=VALUE", help="for both our drivers")
    add("--disk-gb", type=amount, default=10, help="the most that a round may write")
    add("--dir", type=Path, default=CACHE, help="where the data's temporary folder goes")
    options = parser.parse_args()
    counts = {"rf1": options.records, "rf3": options.records, "small": options.small_records}
    for part in options.parts:
        size = counts.get(part, 0) * (1 + WARMUP_SHARE) * STORED_SIZE * _PARTS[part][0] / 1e9
        if size > options.disk_gb:
            parser.error(f"{part} would write {size:.1f} GB; use fewer records or raise --disk-gb")
    return options


def main() -> int:
    options = _arguments()
    server_cpus, _ = machine.split_cpus()
    comparisons: list[Comparison] = []
    faults: list[str] = []
    for part in dict.fromkeys(options.parts):
        brokers, run = _PARTS[part]
        with (
            command.noting(faults),
            command.scratch_folder(options.dir) as scratch,
            command.serving(OURS, scratch, brokers) as side,
        ):
            comparisons.extend(run(Parts(side, scratch, options, server_cpus, faults)))
    print(HEADING, *(row for each in comparisons for row in each.rows()), "", sep="\n")
    print(
        f"- {options.rounds} alternating round(s) on {len(cpuset())} CPUs: "
        f"{options.records:,} records in bulk, {options.small_records:,} in small batches, and "
        f"{options.echo_seconds:g} s of echoes. Kafka's perf tools send batches of "
        f"{options.perf_batch_size:,} B."
    )
    if options.set:
        print(f"- Set for `native` and `columnar`: {', '.join(options.set)}.")
    for fault in faults:
        print(f"- **Failed:** {fault}")
    return int(bool(faults) or not all(each.holds for each in comparisons))


if __name__ == "__main__":
    command.run(main)
