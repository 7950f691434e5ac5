"""Every preset, shortened, through real workers and real brokers."""

from dataclasses import replace
from typing import get_args

import pytest

from streamcluster_bench.launch import Launch
from streamcluster_bench.plan import make_plan
from streamcluster_bench.report.progress import show_progress
from streamcluster_bench.run import run_benchmark
from streamcluster_bench.spec import BenchmarkSpec, PresetName

TIMED = {"warmup": "0s", "duration": "200ms", "maxBytes": "200Mi"}
COUNTED = {"warmupRecords": 100, "records": 1000}
SHORTENED = {
    "perf-test": COUNTED,
    "native": COUNTED | {"polling": "busy", "unixSocket": True},
    "disk": COUNTED,
    "ladder": COUNTED | {"rates": [5000, 10_000]},
    # No trial can meet this target, so the search is short on any machine.
    "echo": TIMED | {"searchTrial": "100ms", "latencyTarget": "0.001ms"},
}
IN_CI = ("perf-test", "echo", "disk", "native")


@pytest.mark.parametrize("cluster", [2], indirect=True)
@pytest.mark.parametrize(
    "preset",
    [pytest.param(n, marks=() if n in IN_CI else pytest.mark.long) for n in get_args(PresetName)],
)
async def test_it_runs_and_accounts_for_every_record(cluster, preset, tmp_path):
    fields = SHORTENED.get(preset, TIMED) | {"bootstrapServers": cluster.bootstrap}
    plan = replace(make_plan(BenchmarkSpec(preset=preset, **fields)), folder=str(tmp_path))
    with show_progress() as progress:
        result = await run_benchmark(plan, Launch(progress, 10))
    records = result.records
    assert records.sent == records.acknowledged == records.received > 0
    assert (records.duplicated, records.reordered, result.errors) == (0, 0, {})
    assert result.name == preset
    assert not list(tmp_path.iterdir())
