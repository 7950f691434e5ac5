"""What a benchmark lacks before it can start, as pure functions."""

from datetime import datetime

from streamcluster_operator.benchmark.standing import Standing, failed, seconds_since
from streamcluster_operator.benchmark.workload import Workload
from streamcluster_operator.kinds import condition_of, holds
from streamcluster_operator.resources.model import Manifest

WAITING_FOR_CLUSTER = "WaitingForCluster"


def no_such_broker(workload: Workload, cluster: Manifest | None) -> Standing | None:
    fault = workload.plan.fault
    if not (fault and cluster) or fault.broker < (brokers := cluster["spec"]["brokers"]):
        return None
    return failed(
        "InvalidSpec",
        f"spec.fault.broker: StreamCluster {workload.spec.cluster} has no broker {fault.broker}; "
        f"its last is {brokers - 1}",
    )


def no_such_cluster(name: str) -> Standing:
    return Standing("Waiting", WAITING_FOR_CLUSTER, f"StreamCluster {name} does not exist")


def awaiting_cluster(workload: Workload, cluster: Manifest | None) -> Standing | None:
    name = workload.spec.cluster
    if name is None or workload.spec.is_disk:
        return None
    if cluster is None:
        return no_such_cluster(name)
    if holds(cluster, "Ready"):
        return None
    cause = condition_of(cluster, "Ready").get("message", "it is new")
    return Standing("Waiting", WAITING_FOR_CLUSTER, f"StreamCluster {name} is not Ready: {cause}")


def awaiting_user(user: Manifest | None) -> Standing | None:
    """Until the user that makes the run's Secret is Ready, that is absent or does not work."""
    if user is None or holds(user, "Ready"):
        return None
    cause = condition_of(user, "Ready").get("message", "it is new")
    message = f"StreamUser {user['metadata']['name']} is not Ready: {cause}"
    return Standing("Waiting", "UserNotReady", message)


def within_patience(waiting: Standing, benchmark: Manifest, now: datetime, limit: int) -> Standing:
    """The wait counts from the moment that the benchmark left the queue."""
    since = benchmark.get("status", {}).get("turnTime")
    if since is None or seconds_since(since, now) <= limit:
        return waiting
    reason = "ClusterNotReady" if waiting.reason == WAITING_FOR_CLUSTER else waiting.reason
    return failed(reason, f"after {limit} s, {waiting.message}")
