"""One benchmark, from reaching its target to removing what it made there."""

from collections.abc import Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from streamcluster_bench.crew.crew import Crew, Member
from streamcluster_bench.crew.dealing import deal
from streamcluster_bench.crew.muster import Muster
from streamcluster_bench.drivers import load_driver
from streamcluster_bench.drivers.base import Driver
from streamcluster_bench.launch import Launch
from streamcluster_bench.measure.thresholds import apply_thresholds
from streamcluster_bench.peers.catalog import PEERS
from streamcluster_bench.peers.run import measure as measure_peer
from streamcluster_bench.plan import Plan
from streamcluster_bench.probes import machine
from streamcluster_bench.probes.brokers import BrokerProbe
from streamcluster_bench.procedure.conclusion import conclude
from streamcluster_bench.procedure.figures import FLUSH_SETTING, Figures
from streamcluster_bench.procedure.load import Budget, Rig
from streamcluster_bench.procedure.steps import Steps, measure_step
from streamcluster_bench.result import Result, Security
from streamcluster_bench.targets import ClusterTarget, FolderTarget, Target, despite_cancellation

_PERF_TOOLS = "kafka-perf"


async def run_benchmark(plan: Plan, launch: Launch) -> Result:
    if plan.driver == _PERF_TOOLS:
        from streamcluster_bench import perf_tools

        perf_tools.check_available()
    target: Target = (
        ClusterTarget(plan, launch.progress) if plan.needs_cluster else FolderTarget(plan.folder)
    )
    async with aclosing(target):
        plan = await target.reach(plan, launch.wait_seconds)
        if plan.driver == _PERF_TOOLS:
            async with target.stage(next(_variants(plan))[1]) as stage:
                (topic,) = stage.topics
                group = topic.groups[0] or topic.name
                result = await perf_tools.measure(stage.plan, topic.name, group, launch.progress)
        elif peer := PEERS.get(plan.driver):
            result = await measure_peer(peer, plan, _variants(plan), target, launch.progress)
        else:
            count = max(plan.shards, default=plan.workers)
            async with Muster(count, launch.meeting, plan.credentials) as muster:
                driver = load_driver(plan.driver)
                workers = await muster.workers(launch.wait_seconds)
                result = await drive(plan, launch, target, driver, workers)
    if plan.needs_cluster:
        given = plan.credentials
        result.security = Security(
            tls=given.tls, sasl=given.mechanism, client_certificate=bool(given.certificate)
        )
    result.notes[:0] = plan.notes
    if target.shares_cores:
        result.notes.append("The generator and the brokers share CPU cores.")
    result.scaled_down = plan.scaled_down or None
    apply_thresholds(result, plan.thresholds)
    return result


async def drive(
    plan: Plan, launch: Launch, target: Target, driver: Driver, workers: Sequence[Member]
) -> Result:
    started = datetime.now(UTC).isoformat(timespec="seconds")
    budget = Budget.of(plan)
    broker = target.nodes[0].address if target.nodes else None
    steps: list[Figures] = []
    async with aclosing(BrokerProbe(target.nodes, target.find_nodes)) as brokers:
        for label, variant in _variants(plan):
            crew = Crew(workers[: variant.workers])
            async with target.stage(variant) as stage:
                try:
                    launch.progress.step("Connecting the producers and consumers")
                    await crew.connect(stage.plan, deal(stage.plan, stage.topics), broker)
                    rig = Rig(
                        stage.plan, crew, brokers, launch, budget, partial(target.ends, stage)
                    )
                    step = partial(measure_step, rig, has_own_batches=driver.lingers)
                    steps += await Steps(stage.plan, budget, label, step).run()
                    environment = machine.describe(target.data_folder(), driver.versions)
                finally:  # a group that still has members cannot be removed
                    await despite_cancellation(crew.disconnect())
    result = conclude(plan, steps, brokers, environment, started)
    if unused := driver.unused(plan):
        result.notes.append(f"The {plan.driver} driver does not use {', '.join(unused)}.")
    return result


def _variants(plan: Plan) -> Iterator[tuple[str, Plan]]:
    """Each needs new topics. With it comes what tells it from the others."""
    for flush in plan.flushes:
        config = plan.topic_config | ({FLUSH_SETTING: "1"} if flush else {})
        for workers in plan.shards or [plan.workers]:
            label = "flush, " * (flush and len(plan.flushes) > 1)
            label += f"{workers} shard(s), " * bool(plan.shards)
            yield label, replace(plan, topic_config=config, workers=workers)
