import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from streamcluster_bench import presets, sizes, totals
from streamcluster_bench.cores import usable_cores
from streamcluster_bench.plan import make_plan
from streamcluster_bench.request import requested_plan
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_bench.validation import SPEC_FIELDS

OMB = {
    "partitions": 32,
    "replication_factor": 1,
    "record_size": 1024,
    "producers": 8,
    "consumers": 8,
    "acks": "1",
    "linger": 0.001,
    "batch_size": 131_072,
    "warmup": 120,
    "duration": 300,
    "rounds": 2,
}
ECHO = {"echo": True, "workers": 2, "record_size": 288, "linger": 0, "partitions": 1}
PUBLISHED = {
    "omb-100k": OMB | {"rates": [100_000]},
    "omb-200k": OMB | {"rates": [200_000]},
    "omb-max": OMB | {"pace": "max"},
    "omb-small": {"pace": "max", "duration": 60, "partitions": 16, "producers": 2, "consumers": 2},
    "perf-test": {
        "reading": "afterwards",
        "records": 1_000_000,
        "record_size": 256,
        "partitions": 16,
        "replication_factor": 3,
        "acks": "1",
        "batch_size": 65_536,
    },
    "ladder": {
        "rates": [1000, 5000, 10_000, 25_000, 50_000, 100_000],
        "records": 100_000,
        "flushes": [False, True],
        "payload": "protobuf",
        "linger": 0.01,
        "poll_records": 1,
        "commit_interval": 0,
    },
    "echo": ECHO | {"pace": "search", "latency_target": 0.001, "latency_percentile": "p99"},
    "burst": ECHO | {"pace": "fixed", "burst": 100},
    "disk": {"driver": "disk", "flushes": [True], "shards": sorted({1, usable_cores()})},
}


def preset(name):
    return make_plan(BenchmarkSpec(preset=name))


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_preset_is_the_published_workload(name):
    plan = preset(name)
    assert {field: getattr(plan, field) for field in PUBLISHED[name]} == PUBLISHED[name]


@pytest.mark.parametrize("name", presets.NAMES)
def test_a_printed_preset_and_a_results_settings_repeat_the_workload(name, tmp_path):
    plan = preset(name)
    copy = tmp_path / "mine.yaml"
    copy.write_text(presets.source(name))
    assert requested_plan([copy]) == replace(
        plan, name="mine", settings=plan.settings | {"preset": "quick"}
    )
    assert make_plan(BenchmarkSpec.model_validate(plan.settings), name) == plan


@pytest.mark.parametrize("name", ["omb-100k", "omb-200k"])
def test_a_preset_states_what_it_writes(name):
    assert f"It writes {totals.value_bytes(preset(name)) / 2**30:.0f} GiB" in presets.source(name)


def test_the_ladders_totals():
    load = totals.load(preset("ladder"))
    assert (load.records, load.seconds) == (2_400_000, 2 * (200 + 40 + 20 + 8 + 4 + 2))
    assert sizes.text(totals.value_bytes(preset("ladder"))) == "178.53 MiB"


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "50000 100000"}, 1),
        ({"a/cpu.max": "350000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_cores_are_bounded_by_affinity_and_quota(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    for name, text in (files | {"own": "0::/a/b\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path, tmp_path / "own") == cores


def test_the_manual_has_a_row_for_every_preset_and_field():
    manual = (Path(__file__).parents[2] / "docs" / "workloads.md").read_text()
    first_cells = " ".join(re.findall(r"^\|([^|]*)\|", manual, re.MULTILINE))
    assert SPEC_FIELDS | set(presets.NAMES) <= set(re.findall(r"`([\w-]+)`", first_cells))
