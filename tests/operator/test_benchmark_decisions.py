import json
from datetime import UTC, datetime, timedelta

import pytest

from streamcluster_operator.benchmark.decide import Standing, awaiting_cluster, standing_of
from tests.operator import samples

START = "2026-01-01T00:00:00Z"
PATIENCE = 600
RATES = {"recordsPerSecond": 5000, "megabytesPerSecond": 5, "peakRecordsPerSecond": 5001}
COUNTS = ("sent", "acknowledged", "failed", "received", "lost", "duplicated", "reordered")
SUMMARY = {
    "reason": "the grounds",
    "targetRecordsPerSecond": 5000,
    "measuredSeconds": 30,
    "produce": RATES,
    "consume": RATES,
    "endToEnd": {},
    "records": dict.fromkeys((*COUNTS, "redelivered"), 0),
    "generator": {"cpuSeconds": 3, "cpuCores": 0.1},
    "fromANewerImage": True,
}


def after(seconds: int) -> datetime:
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def pod(state: dict) -> dict:
    return samples.pod("quick-x", container="benchmark", state=state)


def exited(message: str, code: int = 1, reason: str = "Error") -> dict:
    return pod({"terminated": {"exitCode": code, "reason": reason, "message": message}})


def standing(pod: dict | None, ended: str = "", seconds: int = 0, warning: str = "") -> Standing:
    """`ended` is Complete, or the reason of the Job's Failed condition."""
    kind = "Complete" if ended == "Complete" else "Failed"
    conditions = [{"type": kind, "status": "True", "reason": ended}] if ended else []
    job = {
        "metadata": {"name": "quick"},
        "spec": {"activeDeadlineSeconds": 1900},
        "status": {"startTime": START, "conditions": conditions},
    }
    return standing_of(job, pod, warning, after(seconds), PATIENCE)


@pytest.mark.parametrize(
    ("verdict", "phase", "reason"),
    [
        ("sustained", "Complete", "Sustained"),
        ("rate missed", "Failed", "RateMissed"),
        ("threshold missed", "Failed", "ThresholdMissed"),
        ("records lost", "Failed", "RecordsLost"),
    ],
)
def test_only_a_sustained_run_is_complete(verdict: str, phase: str, reason: str) -> None:
    outcome = standing(exited(json.dumps(SUMMARY | {"verdict": verdict}), 0), "Complete")
    assert outcome[:3] == (phase, reason, "the grounds")
    assert outcome.result.produce.records_per_second == 5000


@pytest.mark.parametrize(
    ("pod", "ended", "reason", "says"),
    [
        (exited('{"error": "no topic"}'), "BackoffLimitExceeded", "BenchmarkError", "no topic"),
        (exited("Traceback\nKeyError"), "BackoffLimitExceeded", "NoResult", "code 1: KeyError"),
        (exited("", 0), "Complete", "NoResult", "code 0"),
        (exited('{"verdict": "sustained"}', 0), "Complete", "UnreadableResult", "reason"),
        (exited("", 137, "OOMKilled"), "BackoffLimitExceeded", "OutOfMemory", "spec.resources"),
        (exited('{"error": "stopped"}'), "PodFailurePolicy", "Evicted", "evicted"),
        (None, "DeadlineExceeded", "DeadlineExceeded", "1900 s"),
        (None, "BackoffLimitExceeded", "PodLost", "deleted"),
    ],
)
def test_a_run_without_figures_fails(pod: dict | None, ended: str, reason: str, says: str) -> None:
    outcome = standing(pod, ended)
    assert (outcome.phase, outcome.reason, outcome.result) == ("Failed", reason, None)
    assert says in outcome.message


@pytest.mark.parametrize(
    ("pod", "warning", "reason", "limit"),
    [
        (pod(samples.UNPULLABLE), "", "ImagePullFailed", 60),
        (samples.unschedulable_pod(), "", "Unschedulable", PATIENCE),
        (None, "exceeded quota", "PodNotCreated", PATIENCE),
        (pod({"waiting": {"reason": "ContainerCreating"}}), "", "PodNotStarted", PATIENCE),
    ],
)
def test_a_pod_that_does_not_start_is_waited_for_and_then_given_up(
    pod: dict | None, warning: str, reason: str, limit: int
) -> None:
    assert standing(pod, seconds=limit, warning=warning)[:2] == ("Starting", reason)
    assert standing(pod, seconds=limit + 1, warning=warning)[:2] == ("Failed", reason)


def test_a_long_run_is_not_taken_for_a_late_start() -> None:
    assert standing(pod(samples.RUNNING), seconds=10 * PATIENCE).phase == "Running"
    assert standing(exited(""), seconds=10 * PATIENCE).phase == "Running"


def test_the_job_is_held_until_the_cluster_is_ready() -> None:
    def wait(ready: str | None, seconds: int = 0, name: str | None = "demo") -> Standing | None:
        benchmark = {"metadata": {"creationTimestamp": START}, "spec": {"cluster": name}}
        conditions = [{"type": "Ready", "status": ready, "message": "the cause"}]
        cluster = {"status": {"conditions": conditions}} if ready else None
        return awaiting_cluster(benchmark, cluster, after(seconds), PATIENCE)

    assert wait(None).message == "StreamCluster demo does not exist"
    assert wait("False").message == "StreamCluster demo is not Ready: the cause"
    assert wait("False", PATIENCE + 1)[:2] == ("Failed", "ClusterNotReady")
    assert wait("True", PATIENCE + 1) is None
    assert wait(None, name=None) is None
