"""A benchmark of a peer, with the same steps, figures and verdicts as one of a cluster."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from streamcluster_bench.launch import Progress
from streamcluster_bench.peers import build, helper
from streamcluster_bench.peers.catalog import Peer
from streamcluster_bench.peers.loads import order_for, outcome_of
from streamcluster_bench.plan import Plan
from streamcluster_bench.probes import machine
from streamcluster_bench.procedure.conclusion import conclude
from streamcluster_bench.procedure.figures import Figures
from streamcluster_bench.procedure.load import Budget
from streamcluster_bench.procedure.outcome import Ask
from streamcluster_bench.procedure.steps import Steps, in_seconds
from streamcluster_bench.result import Result
from streamcluster_bench.targets import Target

# A slow first step sends too few messages for the JVM to compile their path.
_PRIMING = Ask("", rate=50_000, warmup=1.5, duration=1.5, is_trial=True)
_PRIMING_BYTES = 64 << 20
_METHOD = (
    "The sender, the receiver and any echo peer are threads of one JVM that yield when idle. "
    "Each message is sent when due, without linger or batching, and is acknowledged once the "
    "transport has taken it. Settings of Kafka's clients and topics are not used."
)


async def measure(
    peer: Peer, plan: Plan, variants: Iterable[tuple[str, Plan]], target: Target, progress: Progress
) -> Result:
    started = datetime.now(UTC).isoformat(timespec="seconds")
    build.jdk_program("javac")  # before Maven, whose own complaint is less clear
    jars = await build.find_jars(peer, progress)
    budget = Budget.of(plan)
    steps: list[Figures] = []
    async with target.stage(plan) as stage:
        assert stage.plan.folder
        progress.step("Compiling and starting the Java helper")
        async with helper.started(peer, jars, Path(stage.plan.folder)) as running:
            for label, variant in variants:
                if plan.warmup if plan.warmup_records is None else plan.warmup_records:
                    progress.step(f"{label}warming the JVM")
                    most = _PRIMING_BYTES // plan.record_size
                    await running.run(order_for(variant, _PRIMING, most))
                step = partial(_step, running, variant, budget, progress)
                steps += await Steps(variant, budget, label, step).run()
    wanted = {name: each for name, each in build.versions(jars).items() if name == peer.library}
    result = conclude(plan, steps, None, machine.describe(target.data_folder(), wanted), started)
    result.notes += [peer.settings, _METHOD]
    return result


async def _step(
    running: helper.Helper, plan: Plan, budget: Budget, progress: Progress, ask: Ask
) -> Figures:
    assert ask.rate is not None
    timed = in_seconds(ask, ask.rate)
    progress.step(
        f"{ask.label}{timed.warmup:g} s to warm up, {timed.duration * ask.rounds:g} s measured"
    )
    order = order_for(plan, timed, max(budget.records, 0))
    report = await running.run(order)
    budget.records -= report.sent
    return Figures(plan, ask, outcome_of(order, report), has_own_batches=True)
