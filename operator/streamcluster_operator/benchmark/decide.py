"""Where a benchmark stands, as a pure function of its Job, its pod and the time."""

import json
from datetime import datetime
from typing import NamedTuple

from pydantic import ValidationError

from streamcluster_bench.result import Summary, Verdict
from streamcluster_operator.benchmark.job import CONTAINER
from streamcluster_operator.kinds import condition_of, holds, is_terminating
from streamcluster_operator.pods import (
    IMAGE_PULL_FAILED,
    Trouble,
    container_status,
    how_it_ended,
    trouble_of,
)
from streamcluster_operator.resources.benchmark import Phase
from streamcluster_operator.resources.model import Manifest

# The kubelet has tried a few times by then.
_PULL_SECONDS = 60


class Standing(NamedTuple):
    phase: Phase
    reason: str
    message: str
    result: Summary | None = None


def failed(reason: str, message: str) -> Standing:
    return Standing("Failed", reason, message)


def has_ended(job: Manifest) -> bool:
    return holds(job, "Complete") or holds(job, "Failed")


def awaiting_cluster(
    benchmark: Manifest, cluster: Manifest | None, now: datetime, patience: int
) -> Standing | None:
    """None once the Job may start."""
    name = benchmark["spec"].get("cluster")
    if name is None or (cluster and holds(cluster, "Ready")):
        return None
    if cluster is None:
        message = f"StreamCluster {name} does not exist"
    else:
        cause = condition_of(cluster, "Ready").get("message", "it is new")
        message = f"StreamCluster {name} is not Ready: {cause}"
    if _seconds_since(benchmark["metadata"]["creationTimestamp"], now) > patience:
        return failed("ClusterNotReady", f"after {patience} s, {message}")
    return Standing("Waiting", "WaitingForCluster", message)


def standing_of(
    job: Manifest, pod: Manifest | None, warning: str, now: datetime, patience: int
) -> Standing:
    """`warning` is the last warning Event of the pod, or of the Job if there is none."""
    state = container_status(pod, CONTAINER).get("state", {}) if pod else {}
    if has_ended(job):
        return _outcome(job, pod or {}, state.get("terminated"))
    name = job["metadata"]["name"]
    if "running" in state or "terminated" in state or (pod and is_terminating(pod)):
        return Standing("Running", "Running", f"follow it with: kubectl logs -f job/{name}")
    trouble = trouble_of(pod, CONTAINER, warning) if pod else None
    if pod is None and warning:
        trouble = Trouble("PodNotCreated", f"the pod cannot be created: {warning}")
    reason, message = trouble or ("PodNotStarted", "the pod has not started")
    since = job.get("status", {}).get("startTime")
    if pod and reason == IMAGE_PULL_FAILED:
        since, patience = pod["status"].get("startTime"), min(patience, _PULL_SECONDS)
    if since and _seconds_since(since, now) > patience:
        return failed(reason, f"after {patience} s, {message}")
    return Standing("Starting", reason, message)


def _outcome(job: Manifest, pod: Manifest, ended: Manifest | None) -> Standing:
    report = _report(ended.get("message", "")) if ended else {}
    if "verdict" in report:
        return _verdict(report)
    failure = condition_of(job, "Failed")
    if failure.get("reason") == "PodFailurePolicy" or holds(pod, "DisruptionTarget"):
        cause = condition_of(pod, "DisruptionTarget").get("message") or failure.get("message")
        return failed("Evicted", f"the pod was evicted: {cause}")
    if failure.get("reason") == "DeadlineExceeded":
        seconds = job["spec"]["activeDeadlineSeconds"]
        return failed("DeadlineExceeded", f"the run did not end within {seconds} s")
    if ended is None:
        cause = pod.get("status", {}).get("message", "it was deleted")
        return failed("PodLost", f"the pod left no result: {cause}")
    if ended.get("reason") == "OOMKilled":
        return failed("OutOfMemory", "the pod ran out of memory; raise spec.resources")
    if "error" in report:
        return failed("BenchmarkError", str(report["error"]))
    return failed("NoResult", f"the pod left no result and {how_it_ended(ended)}")


def _report(message: str) -> Manifest:
    """The termination message holds the log's tail if the run wrote nothing there."""
    try:
        report = json.loads(message)
    except ValueError:
        return {}
    return report if isinstance(report, dict) else {}


def _verdict(report: Manifest) -> Standing:
    try:
        # A newer image may report more than this operator's CRD has room for.
        summary = Summary.model_validate(report, extra="ignore")
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        return failed("UnreadableResult", f"the result's {field}: {first['msg']}")
    phase: Phase = "Complete" if summary.verdict is Verdict.SUSTAINED else "Failed"
    return Standing(phase, summary.verdict.title().replace(" ", ""), summary.reason, summary)


def _seconds_since(moment: str, now: datetime) -> float:
    return (now - datetime.fromisoformat(moment)).total_seconds()
