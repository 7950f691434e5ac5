"""Whose turn it is on a cluster, as a pure function of the benchmarks, Jobs and pods."""

import re
from datetime import datetime

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.plan import parse_addresses
from streamcluster_operator.benchmark.names import TARGETS_ANNOTATION
from streamcluster_operator.benchmark.standing import has_ended, is_over, seconds_since
from streamcluster_operator.cluster.names import KAFKA_PORT
from streamcluster_operator.kinds import BENCHMARK, OWNER_LABELS, is_terminating
from streamcluster_operator.resources.listeners import LISTENER_PORTS
from streamcluster_operator.resources.model import Manifest

# A StreamCluster's bootstrap Service, or that of one of its brokers.
_CLUSTER_SERVICE = re.compile(r"([a-z][-a-z0-9]*)-(?:bootstrap|[0-9]+)\.([a-z][-a-z0-9]*)")
# A pod that is still there this long after its grace period is on a node that is gone.
_OVERDUE_SECONDS = 30


def targets_of(spec: Manifest, namespace: str) -> set[str]:
    """The addresses that a benchmark loads, spelt alike however a Service was named."""
    if "cluster" in spec:
        return {f"{spec['cluster']}-bootstrap.{namespace}:{KAFKA_PORT}"}
    try:
        addresses = parse_addresses(spec.get("bootstrapServers", ""))
    except BenchmarkError:
        return set()
    targets = set()
    for address in addresses:
        host = re.sub(r"\.svc(\..*)?$", "", address.host.lower().rstrip("."))
        if "." not in host and ":" not in host:
            host = f"{host}.{namespace}"
        if ours := _CLUSTER_SERVICE.fullmatch(host):
            host = f"{ours[1]}-bootstrap.{ours[2]}"
        is_listener = ours and address.port in LISTENER_PORTS
        targets.add(f"{host}:{KAFKA_PORT if is_listener else address.port}")
    return targets


def ticket_of(benchmark: Manifest) -> int:
    """Orders those made in one second: the resourceVersion before the first status was written."""
    version = benchmark["metadata"]["resourceVersion"]
    return int(benchmark.get("status", {}).get("ticket", version if version.isdecimal() else 0))


def waiting_ahead(benchmark: Manifest, benchmarks: list[Manifest]) -> str | None:
    """The unfinished benchmark on the same cluster that was made just before this one."""
    targets, place = _targets(benchmark), _place(benchmark)
    earlier = [
        each
        for each in benchmarks
        if each["metadata"]["uid"] != benchmark["metadata"]["uid"]
        and not (is_over(each) or is_terminating(each))
        and _place(each) < place
        and targets & _targets(each)
    ]
    if not earlier:
        return None
    metadata = max(earlier, key=_place)["metadata"]
    return _as_seen_by(benchmark, metadata["namespace"], metadata["name"])


def still_loading(
    benchmark: Manifest, jobs: list[Manifest], pods: list[Manifest], now: datetime
) -> str | None:
    """A benchmark that has the cluster now, even if it is younger, has failed or is deleted."""
    active = [
        *(
            (job["metadata"], job["spec"]["template"]["metadata"])
            for job in jobs
            if not (job["spec"].get("suspend") or has_ended(job))
        ),
        *((pod["metadata"], pod["metadata"]) for pod in pods if _may_run(pod, now)),
    ]
    targets = _targets(benchmark)
    for metadata, of_pod in active:
        if targets & set(of_pod.get("annotations", {}).get(TARGETS_ANNOTATION, "").split(",")):
            name = metadata["labels"].get(OWNER_LABELS[BENCHMARK], metadata["name"])
            return _as_seen_by(benchmark, metadata["namespace"], name)
    return None


def _may_run(pod: Manifest, now: datetime) -> bool:
    due = pod["metadata"].get("deletionTimestamp")
    overdue = due and seconds_since(due, now) > _OVERDUE_SECONDS
    return not overdue and pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")


def _targets(benchmark: Manifest) -> set[str]:
    return targets_of(benchmark["spec"], benchmark["metadata"]["namespace"])


def _place(benchmark: Manifest) -> tuple[str, int, str]:
    metadata = benchmark["metadata"]
    return metadata["creationTimestamp"], ticket_of(benchmark), metadata["uid"]


def _as_seen_by(benchmark: Manifest, namespace: str, name: str) -> str:
    return name if namespace == benchmark["metadata"]["namespace"] else f"{namespace}/{name}"
