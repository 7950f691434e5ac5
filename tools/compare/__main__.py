"""Runs StreamCluster beside Apache Kafka, and judges each target. Needs a quiet machine."""

import contextlib
import shutil
import time
import traceback
from pathlib import Path

from streamcluster_bench.probes.machine import describe
from tools import kafka
from tools.compare import command, machine, memory, page
from tools.compare.clusters import Clusters
from tools.compare.options import Options, parse
from tools.compare.report import Report
from tools.compare.rounds import say
from tools.compare.window import background_cores
from tools.compare.workloads import LOADS, WORKLOADS, Comparison

_QUIET_CORES = 0.05
_IDLE_SECONDS = 1.5
_SHARE_OF_FREE_DISK = 0.8


def _check_noise(comparison: Comparison, when: str) -> None:
    if comparison.options.quick:
        return
    machine.flush()
    if (cores := background_cores(comparison.clusters.running, _IDLE_SECONDS)) > _QUIET_CORES:
        comparison.report.notes.append(
            f"The machine was not quiet {when}: other work kept {cores:.2f} cores busy, "
            "and is counted as broker CPU."
        )
        say(comparison.report.notes[-1])


def _run(comparison: Comparison, name: str) -> None:
    """A workload that fails leaves no figures, and takes its clusters with it."""
    report = comparison.report
    entries, samples = len(report.entries), len(report.samples)
    try:
        _check_noise(comparison, f"before {name}")
        WORKLOADS[name](comparison)
    except Exception as error:
        say(
            f"{name} failed: {error}"
            if isinstance(error, command.FAILURES)
            else traceback.format_exc()
        )
        report.failures[name] = str(error).partition("\n")[0] or repr(error)
        del report.entries[entries:], report.samples[samples:]
        comparison.clusters.close()


def _save(report: Report, options: Options) -> None:
    options.out.write_text(report.json())
    options.out.with_suffix(".md").write_text(report.markdown())
    if options.write_docs and report.rows():
        text = page.rewritten(options.docs.read_text(), report.tables(), report.caption())
        options.docs.write_text(text)


def _compare(options: Options, clusters: Clusters, scratch: Path) -> Report:
    facts = describe(scratch, {"kafka": kafka.VERSION}).model_dump(by_alias=True, exclude_none=True)
    facts["brokerCpus"] = sorted(clusters.broker_cpus)
    facts["generatorCpus"] = sorted(clusters.generator_cpus)
    report = Report(options.sides, options.rounds, options.seconds, facts)
    free = shutil.disk_usage(scratch).free
    disk_bytes = int(min(options.disk_gb * 1e9, free * _SHARE_OF_FREE_DISK))
    comparison = Comparison(options, clusters, report, scratch, disk_bytes)

    began = time.monotonic()
    if not options.quick and LOADS.keys() & options.workloads:
        memory.touch(disk_bytes)
    with machine.on_cpus(clusters.generator_cpus):
        for name in options.workloads:
            _run(comparison, name)
            report.took_seconds[name] = time.monotonic() - began
            began = time.monotonic()
            say(f"{name} took {report.took_seconds[name]:.0f} s")
            _save(report, options)
        _check_noise(comparison, "at the end")
    _save(report, options)
    return report


def main() -> int:
    options = parse(list(WORKLOADS))
    if options.write_docs:
        page.tables_in(options.docs.read_text())  # fails now, and not after the first workload
    options.out.parent.mkdir(parents=True, exist_ok=True)
    kafka.classpath()
    with (
        command.scratch_folder(options.dir) as scratch,
        contextlib.closing(Clusters(options.sides, scratch)) as clusters,
    ):
        report = _compare(options, clusters, scratch)
    print(report.markdown(), end="")
    say(f"Every round is in {options.out}")
    return 0 if report.has_passed else 1


if __name__ == "__main__":
    command.run(main)
