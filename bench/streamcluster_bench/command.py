"""`streamcluster bench run`: options in; a table, files and an exit code out."""

import asyncio
import contextlib
import json
import logging
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import uvloop

from streamcluster_bench import durations
from streamcluster_bench.drivers import load_driver
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.plan import Plan, make_plan
from streamcluster_bench.report.progress import show_progress
from streamcluster_bench.report.table import print_result
from streamcluster_bench.result import Result, Verdict
from streamcluster_bench.run import Run
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_bench.specfile import override, read_spec

SUSTAINED, NOT_SUSTAINED, COULD_NOT_RUN = 0, 1, 2
_LONGEST_ERROR = 600  # characters; even escaped, it fits a pod's 4 KiB termination message


@dataclass(frozen=True)
class Options:
    file: Path | None
    overrides: dict[str, str | None]
    """Flags by the name of the spec field that they set."""
    wait: str
    out: Path | None
    summary: Path | None
    verbose: bool


class _StoppedError(BenchmarkError):
    def __init__(self, by: signal.Signals) -> None:
        super().__init__(f"stopped by {by.name}")
        self.exit_code = 128 + by


def run_command(options: Options) -> int:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s: %(message)s")
    if not options.verbose:  # the clients log every retry; what they give up on is in the result
        logging.disable(logging.CRITICAL)
    try:
        return _run(options)
    except BenchmarkError as error:
        _note_failure(options.summary, str(error))
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code if isinstance(error, _StoppedError) else COULD_NOT_RUN
    except BaseException as error:
        _note_failure(options.summary, repr(error))
        raise


def _run(options: Options) -> int:
    plan = _plan(options)
    try:
        wait_seconds = durations.seconds(options.wait)
    except ValueError as error:
        raise BenchmarkError(f"--wait: {error}") from None
    for path in (options.out, options.summary):
        _check_writable(path)

    result = uvloop.run(_run_until_signalled(plan, wait_seconds))
    try:
        _write(options.summary, result.summary().to_json())
        _write(options.out, result.to_json(indent=2))
    finally:
        print_result(result)
    return SUSTAINED if result.verdict is Verdict.SUSTAINED else NOT_SUSTAINED


def _plan(options: Options) -> Plan:
    if options.file and options.overrides.get("preset"):
        raise BenchmarkError("give a preset or -f, not both")
    spec = read_spec(options.file) if options.file else BenchmarkSpec()
    return make_plan(override(spec, options.overrides))


async def _run_until_signalled(plan: Plan, wait_seconds: float) -> Result:
    received: list[signal.Signals] = []

    def stop(by: signal.Signals) -> None:
        # Ctrl-C often arrives twice, from the terminal and from a parent. The clean-up is bounded.
        if not received:
            received.append(by)
            run.cancel()

    with show_progress() as progress:
        run = asyncio.create_task(
            Run(plan, load_driver(plan.driver), progress).execute(wait_seconds)
        )
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, stop, each)
        try:
            return await run
        except asyncio.CancelledError:
            if not received:
                raise
            raise _StoppedError(received[0]) from None


def _check_writable(path: Path | None) -> None:
    """Fails before the run instead of after it, and leaves an earlier result as it is."""
    if path and not path.is_fifo():
        with _writing(path):
            existed = path.exists() or path.is_symlink()
            path.open("a").close()
            if not existed:
                path.unlink()


def _write(path: Path | None, text: str) -> None:
    if path:
        # In place: a pod's termination log is a mounted file, which cannot be replaced.
        with _writing(path):
            path.write_text(f"{text}\n", encoding="utf-8")


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BenchmarkError(f"cannot write {path}: {str(error.strerror).lower()}") from None


def _note_failure(summary: Path | None, message: str) -> None:
    with contextlib.suppress(BenchmarkError):
        _write(summary, json.dumps({"error": message[:_LONGEST_ERROR]}))
