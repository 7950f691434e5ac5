"""`streamcluster bench run`: options in; a table, files and an exit code out.

The engine and its drivers are imported only for a real run, so a refusal or a dry run is quick.
"""

import asyncio
import io
import logging
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import uvloop

from streamcluster_bench import durations
from streamcluster_bench.dry_run import describe
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.fault_command import FaultCommand
from streamcluster_bench.in_cluster import InCluster
from streamcluster_bench.launch import Launch, Meeting
from streamcluster_bench.outputs import Outputs
from streamcluster_bench.plan import Plan, parse_addresses
from streamcluster_bench.request import requested_plan
from streamcluster_bench.result import Result, Verdict

SUSTAINED, NOT_SUSTAINED, COULD_NOT_RUN = 0, 1, 2
TOKEN_VARIABLE = "STREAMCLUSTER_RUN_TOKEN"
INDEX_VARIABLE = "JOB_COMPLETION_INDEX"

T = TypeVar("T")
_Restart = Callable[[int], Awaitable[None]]


@dataclass(frozen=True)
class Options:
    files: list[Path] = field(default_factory=list)
    overrides: dict[str, object] = field(default_factory=dict)
    """Flags by the name of the spec field that they set, None if not given."""
    assignments: list[str] = field(default_factory=list)
    credentials: list[Path] = field(default_factory=list)
    ca: Path | None = None
    outputs: Outputs = field(default_factory=Outputs)
    wait: str = "2s"
    folder: Path | None = None
    fault_command: str | None = None
    dry_run: bool = False
    verbose: bool = False
    leader: str | None = None
    fault_pod: str | None = None
    result_config_map: str | None = None


class _StoppedError(BenchmarkError):
    def __init__(self, by: signal.Signals) -> None:
        super().__init__(f"stopped by {by.name}")
        self.exit_code = 128 + by


def run_command(options: Options) -> int:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s: %(message)s")
    if not options.verbose:  # the clients log every retry; what they give up on is in the result
        logging.disable(logging.CRITICAL)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a workload's name may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    outputs = Outputs() if options.dry_run else options.outputs
    try:
        return _run(options)
    except BenchmarkError as error:
        message = " ".join(str(error).splitlines())
        outputs.note_failure(message, options.files)
        print(f"error: {message}", file=sys.stderr)
        return error.exit_code if isinstance(error, _StoppedError) else COULD_NOT_RUN
    except BaseException as error:
        outputs.note_failure(repr(error), options.files)
        raise


def _run(options: Options) -> int:
    plan = _plan(options)
    try:
        wait_seconds = durations.seconds(options.wait)
    except ValueError as error:
        raise BenchmarkError(f"--wait: {error}") from None
    if options.dry_run:
        print(describe(plan))
        return SUSTAINED

    meeting = _meeting(options.leader) if options.leader else None
    if meeting and (index := _worker_index(plan)):
        from streamcluster_bench.crew.follower import follow

        uvloop.run(_until_signalled(follow(meeting, index, wait_seconds, plan.credentials)))
        return SUSTAINED
    result = _lead(plan, options, meeting, wait_seconds)
    return SUSTAINED if result.verdict is Verdict.SUSTAINED else NOT_SUSTAINED


def _plan(options: Options) -> Plan:
    plan = requested_plan(
        options.files, options.overrides, options.assignments, options.credentials, options.ca
    )
    if options.folder and plan.needs_cluster:
        raise BenchmarkError(f"--folder is for driver: disk and the peers, not {plan.driver}")
    return replace(plan, folder=str(options.folder)) if options.folder else plan


def _lead(plan: Plan, options: Options, meeting: Meeting | None, wait_seconds: float) -> Result:
    if not plan.addresses and plan.needs_cluster:
        raise BenchmarkError("no cluster to measure: give --bootstrap, or bootstrapServers in spec")
    _check_fault(plan, options)
    options.outputs.check(options.files)
    cluster = InCluster() if options.fault_pod or options.result_config_map else None
    restart = _restart(plan, options, cluster)

    from streamcluster_bench.report.progress import show_progress
    from streamcluster_bench.report.table import print_result
    from streamcluster_bench.run import run_benchmark

    async def run() -> Result:
        with show_progress() as progress:
            return await run_benchmark(plan, Launch(progress, wait_seconds, meeting, restart))

    result = uvloop.run(_until_signalled(run()))
    try:
        options.outputs.write(result)
    finally:
        if cluster and options.result_config_map:
            _store(cluster, options.result_config_map, result)
        print_result(result)
    return result


def _store(cluster: InCluster, name: str, result: Result) -> None:
    """The verdict stands without it, and the operator says that the full result is missing."""
    try:
        cluster.store_result(name, result)
    except BenchmarkError as error:
        print(f"warning: {error}", file=sys.stderr)


def _check_fault(plan: Plan, options: Options) -> None:
    means = {"--fault-command": options.fault_command, "--fault-pod": options.fault_pod}
    given = [flag for flag, value in means.items() if value is not None]
    if len(given) > 1:
        raise BenchmarkError("give --fault-command or --fault-pod, not both")
    if given and not plan.fault:
        raise BenchmarkError(f"{given[0]} needs a fault in the spec, like --set fault.broker=0")
    if plan.fault and not given:
        raise BenchmarkError(
            "fault needs a way to restart the broker, like "
            "--fault-command 'docker restart kafka-{broker}'"
        )


def _restart(plan: Plan, options: Options, cluster: InCluster | None) -> _Restart | None:
    if not plan.fault:
        return None
    if cluster and (pod := options.fault_pod):
        return lambda _: cluster.restart_pod(pod)
    return FaultCommand(options.fault_command or "", plan.fault.broker).restart


def _meeting(leader: str) -> Meeting:
    try:
        (address,) = parse_addresses(leader)
    except (BenchmarkError, ValueError):
        address = None
    if not address or not leader.endswith(f":{address.port}"):
        raise BenchmarkError(f"--leader: {leader!r} is not an address; write host:port")
    if not (token := os.environ.get(TOKEN_VARIABLE)):
        raise BenchmarkError(f"--leader needs {TOKEN_VARIABLE}, the same for all workers")
    return Meeting(address, token)


def _worker_index(plan: Plan) -> int:
    index = os.environ.get(INDEX_VARIABLE, "")
    if not index.isdecimal() or int(index) >= plan.workers:
        raise BenchmarkError(
            f"--leader needs {INDEX_VARIABLE}, from 0 to {plan.workers - 1} (got {index!r})"
        )
    return int(index)


async def _until_signalled(work: Coroutine[Any, Any, T]) -> T:
    received: list[signal.Signals] = []
    task = asyncio.create_task(work)

    def stop(by: signal.Signals) -> None:
        # Ctrl-C often arrives twice, from the terminal and from a parent. The clean-up is bounded.
        if not received:
            received.append(by)
            task.cancel()

    for each in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(each, stop, each)
    try:
        return await task
    except asyncio.CancelledError:
        if not received:
            raise
        raise _StoppedError(received[0]) from None
