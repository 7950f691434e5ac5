"""Records per client CPU-second of each driver, against our brokers and against Apache Kafka.

Every figure comes from `streamcluster bench run perf-test`, so latencies are recorded throughout.
The drivers take turns, round after round, on each cluster.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from streamcluster_bench.result import Result, Verdict
from tools.compare import bench, command, memory
from tools.compare.errors import CompareError
from tools.compare.sides import STARTERS, TITLES
from tools.compare.topics import wait_until_serving

_BASELINE = "aiokafka"
# So that each takes a few seconds.
_RECORDS = {
    "columnar": 2_000_000,
    _BASELINE: 150_000,
    "aiokafka-batch": 400_000,
    "librdkafka": 500_000,
}
_TOUCHED_BYTES = 3 << 30
_TARGETS = {"produce": 25, "consume": 10}


def _run(driver: str, batch_size: str, bootstrap: str, folder: Path) -> Result:
    records = _RECORDS[driver]
    fields = {"driver": driver, "batchSize": batch_size, "rounds": 1}
    fields |= {"records": records, "warmupRecords": records // 4}
    result = bench.run("perf-test", fields, folder / "result.json", f"--bootstrap={bootstrap}")
    if result.verdict is not Verdict.SUSTAINED:
        raise CompareError(f"the {driver} run failed: {result.reason}")
    return result


def _rows(cluster: str, results: dict[str, list[Result]]) -> Iterator[tuple[str, bool]]:
    def figures(driver: str, flow: str) -> list[float]:
        return [getattr(each, flow).records_per_client_cpu_second for each in results[driver]]

    for driver in results:
        cells, holds = [cluster, f"`{driver}`"], True
        for flow, target in _TARGETS.items():
            own = figures(driver, flow)
            ratio = statistics.median(own) / statistics.median(figures(_BASELINE, flow))
            cells += [bench.with_spread(own), f"{ratio:.1f}"]
            holds &= driver != "columnar" or ratio >= target
        yield f"| {' | '.join(cells)} |", holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sides", nargs="+", choices=list(STARTERS), default=list(STARTERS))
    parser.add_argument("--batch-size", default="64Ki", help="for every driver (%(default)s)")
    parser.add_argument("--drivers", nargs="+", choices=list(_RECORDS), default=list(_RECORDS))
    options = parser.parse_args()
    print("| Cluster | Driver | Produce | Ratio | Consume | Ratio |\n|---|---|---:|---:|---:|---:|")
    all_hold = True
    for name in options.sides:
        results: dict[str, list[Result]] = {d: [] for d in [*options.drivers, _BASELINE]}
        with tempfile.TemporaryDirectory() as folder, STARTERS[name](Path(folder, name)) as side:
            wait_until_serving(side)
            for _ in range(options.rounds):
                memory.touch(_TOUCHED_BYTES)
                for driver in results:
                    result = _run(driver, options.batch_size, side.bootstrap, Path(folder))
                    results[driver].append(result)
        for row, holds in _rows(TITLES[name], results):
            print(row, flush=True)
            all_hold &= holds
    if not all_hold:
        sys.exit(f"the columnar driver is under its target: {_TARGETS} times {_BASELINE}")
    return 0


if __name__ == "__main__":
    command.run(main)
