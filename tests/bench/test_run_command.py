"""What `bench run` and `bench presets` do before, or without, a cluster."""

import json
import logging
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from streamcluster_bench import presets
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.fault_command import FaultCommand
from streamcluster_cli.bench import app

SAMPLES = Path(__file__).parent / "samples"
NOWHERE = "--bootstrap kafka.invalid"


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield lambda line, **env: CliRunner().invoke(app, shlex.split(line), env=env)
    logging.disable(logging.NOTSET)


def test_presets_are_listed_and_printed(bench):
    assert [line.split()[0] for line in bench("presets").stdout.splitlines()] == [*presets.NAMES]
    assert bench("presets ladder").stdout == presets.source("ladder")
    wrong = bench("presets lader")
    assert (wrong.exit_code, "did you mean ladder?" in wrong.stderr) == (2, True)


@pytest.mark.parametrize("name", presets.NAMES)
def test_a_dry_run_needs_no_cluster_and_writes_nothing(bench, tmp_path, name):
    run = bench(f"run {name} --dry-run --out result.json --summary summary.json")
    assert (run.exit_code, run.stdout.splitlines()[0]) == (0, f"Plan: {name}")
    assert "It fits." in run.stdout
    assert list(tmp_path.iterdir()) == []


def test_a_dry_run_gives_the_totals(bench):
    files = f"-f '{SAMPLES}/omb-workload.yaml' -f '{SAMPLES}/omb-driver.yaml'"
    run = bench(f"run {files} --workers 2 --set backlog=0 --dry-run")
    assert run.stdout.split("\n\n")[1].splitlines() == [
        "Totals",
        "  Steps       1",
        "  Time        12m",
        "  Records     8,640,000",
        "  Bytes       1.61 GiB of values, 3.22 GiB as stored",
        "  Partitions  12, with 24 replicas",
        "  Clients     34, up to 17 a worker",
    ]


def test_a_dry_run_says_what_would_be_refused_or_scaled_down(bench):
    run = bench("run --set topics=1000000 --dry-run")
    assert run.exit_code == 0
    assert "Would be refused: the workload has 12,000,000 partitions" in run.stdout
    assert "With --scale-down: topics from 1,000,000 to " in run.stdout

    run = bench("run --max-bytes 90Mi --scale-down --dry-run")
    assert "Would be scaled down: warmup from 5s to 2.6s" in run.stdout
    assert "refused" not in run.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "no cluster to measure"),
        ("-f absent.yaml", "absent.yaml: no such file"),
        (f"{NOWHERE} --max-bytes 5Gb", "maxBytes: 'Gb' is not a unit of size"),
        (f"{NOWHERE} --wait 5", "--wait: '5' is not a duration"),
        (f"{NOWHERE} --folder .", "--folder is for driver: disk"),
        (f"{NOWHERE} --report absent/page.html", "cannot write absent/page.html"),
        (f"{NOWHERE} --out a.json --omb-out ./a.json", "--out and --omb-out both name a.json"),
        (f"{NOWHERE} --set fault.broker=1", "fault needs a way to restart the broker"),
        (f"{NOWHERE} --fault-command true", "--fault-command needs a fault in the spec"),
        (f"{NOWHERE} --set fault.broker=1 --fault-command ./stop-{{broker}}", "./stop-1 is not"),
        (f"{NOWHERE} --set fault.broker=1 --fault-command '\"true'", "no closing quotation"),
        (f"{NOWHERE} --leader first.invalid", "write host:port"),
        (f"{NOWHERE} --leader first.invalid:1", "--leader needs STREAMCLUSTER_RUN_TOKEN"),
    ],
)
def test_a_refusal_is_one_line_and_reaches_the_summary(bench, tmp_path, arguments, message):
    run = bench(f"run {arguments} --summary summary.json")
    error = json.loads((tmp_path / "summary.json").read_text())["error"]
    assert (run.exit_code, run.stderr) == (2, f"error: {error}\n")
    assert message in error


def test_a_name_that_the_terminal_cannot_show_is_escaped(bench, tmp_path):
    (tmp_path / "w.yaml").write_text("name: Zoë\nproducerRate: 5", encoding="utf-8")
    run = CliRunner(charset="ascii").invoke(app, ["run", "-f", "w.yaml", "--dry-run"])
    assert run.stdout.startswith("Plan: Zo\\xeb\n")


def test_a_worker_needs_an_index_within_the_run(bench):
    run = bench(
        f"run {NOWHERE} --workers 2 --leader first.invalid:1",
        STREAMCLUSTER_RUN_TOKEN="t",
        JOB_COMPLETION_INDEX="2",
    )
    assert "JOB_COMPLETION_INDEX, from 0 to 1 (got '2')" in run.stderr


def test_an_output_does_not_overwrite_the_workload(bench, tmp_path):
    (tmp_path / "mine.yaml").write_text("rate: 5")
    assert "both name mine.yaml" in bench(f"run {NOWHERE} -f mine.yaml --summary mine.yaml").stderr
    assert (tmp_path / "mine.yaml").read_text() == "rate: 5"


def python(code, *arguments):
    return FaultCommand(shlex.join([sys.executable, "-c", code, *arguments]), broker=2)


async def test_a_fault_command_gets_the_broker_and_no_shell(tmp_path):
    code = "import sys, pathlib; pathlib.Path(sys.argv[1]).write_text(sys.argv[2])"
    await python(code, str(tmp_path / "said"), "kafka-{broker}; $HOME {x}").restart(2)
    assert (tmp_path / "said").read_text() == "kafka-2; $HOME {x}"


async def test_a_fault_command_that_fails_is_quoted():
    with pytest.raises(BenchmarkError, match=r"exited with 1: no broker 2$"):
        await python("print('looking', flush=True); exit('no broker {broker}')").restart(2)
