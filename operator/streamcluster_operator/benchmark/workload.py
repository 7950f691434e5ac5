"""A StreamBenchmark's spec as the benchmark tool sees it, and how long that may take."""

from typing import NamedTuple

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.plan import Plan, make_plan
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.resources.benchmark import StreamBenchmarkSpec
from streamcluster_operator.resources.listeners import ListenerStatus

# Where the length depends on the cluster's speed, no cluster is taken to be slower than this.
_SLOWEST_RECORDS_PER_SECOND = 1000
_SLOWEST_BYTES_PER_SECOND = 1_000_000
_MOST_SEARCH_TRIALS = 40
_MOST_SEARCH_RUNS = 8
# For making topics, joining the group and cleaning up.
_SECONDS_AROUND_A_LOAD = 60
_YEAR_SECONDS = 365 * 24 * 3600


class Workload(NamedTuple):
    spec: StreamBenchmarkSpec
    # Without the fields that only Kubernetes needs.
    for_the_tool: BenchmarkSpec
    plan: Plan
    # The broker that the plan's fault restarts.
    fault_pod: str | None
    # Of a StreamCluster, once that has said where it is.
    listener: ListenerStatus | None


def workload_of(
    spec: StreamBenchmarkSpec, namespace: str, listener: ListenerStatus | None = None
) -> Workload:
    """Raises ValueError for a spec that cannot be run."""
    named = Names(namespace, spec.cluster or "")
    fields = spec.model_dump(include=set(BenchmarkSpec.model_fields), exclude_none=True)
    if spec.cluster and not spec.is_disk:
        fields["bootstrap_servers"] = (
            listener and listener.bootstrap_servers
        ) or named.bootstrap_servers
    for_the_tool = BenchmarkSpec(**fields)
    try:
        plan = make_plan(for_the_tool)
    except BenchmarkError as error:
        raise ValueError(f"spec: {error}") from None
    fault_pod = named.broker(plan.fault.broker) if plan.fault else None
    return Workload(spec, for_the_tool, plan, fault_pod, listener)


def longest_seconds(plan: Plan) -> float:
    """A bound that only a run that hangs should reach."""
    slowest = min(_SLOWEST_RECORDS_PER_SECOND, _SLOWEST_BYTES_PER_SECOND / plan.record_size)
    if plan.pace == "search":
        trial = plan.search_trial + plan.warmup + plan.drain_timeout + _SECONDS_AROUND_A_LOAD
        steps = _MOST_SEARCH_TRIALS * trial + _MOST_SEARCH_RUNS * _load_seconds(plan, slowest)
    else:
        rates = [min(rate, slowest) for rate in plan.rates] or [slowest]
        steps = sum(_load_seconds(plan, rate) for rate in rates)
    return min(2 * steps * max(len(plan.flushes), 1) * max(len(plan.shards), 1), _YEAR_SECONDS)


def _load_seconds(plan: Plan, rate: float) -> float:
    warmup = plan.warmup if plan.warmup_records is None else plan.warmup_records / rate
    each_round = plan.duration if plan.records is None else plan.records / rate
    writing = warmup + plan.rounds * each_round
    reading = writing if plan.reading == "afterwards" else 0
    built_and_drained = 2 * plan.backlog / (rate * plan.record_size)
    return writing + reading + built_and_drained + plan.drain_timeout + _SECONDS_AROUND_A_LOAD
