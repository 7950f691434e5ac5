import json
from datetime import UTC, datetime, timedelta

import pytest

from streamcluster_operator.benchmark import needs
from streamcluster_operator.benchmark.decide import standing_of
from streamcluster_operator.benchmark.outcome import with_stored_result
from streamcluster_operator.benchmark.standing import Standing
from streamcluster_operator.benchmark.workload import Workload, workload_of
from streamcluster_operator.resources.benchmark import StreamBenchmarkSpec
from tests.operator import samples

START = "2026-01-01T00:00:00Z"
PATIENCE = 600
INDEX = "batch.kubernetes.io/job-completion-index"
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


def exited(message: str, code: int = 1, reason: str = "Error", second: int = 0) -> dict:
    ended = {"exitCode": code, "reason": reason, "message": message}
    return pod({"terminated": ended | {"finishedAt": after(second).isoformat()}})


def job(ended: str) -> dict:
    """`ended` is Complete, or the reason of the Job's Failed condition."""
    kind = "Complete" if ended == "Complete" else "Failed"
    conditions = [{"type": kind, "status": "True", "reason": ended}] if ended else []
    return {
        "metadata": {"name": "quick"},
        "spec": {"activeDeadlineSeconds": 1900},
        "status": {"startTime": START, "conditions": conditions},
    }


def standing(pod: dict | None, ended: str = "", seconds: int = 0, warning: str = "") -> Standing:
    return standing_of(job(ended), [pod] if pod else [], warning, after(seconds), PATIENCE)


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
    assert standing(exited("", second=10 * PATIENCE), seconds=10 * PATIENCE).phase == "Running"


def test_an_unbound_claim_is_named() -> None:
    def waiting(message: str, warning: str = "") -> Standing:
        held = samples.unschedulable_pod("quick-x") | {"spec": {"volumes": [{"ephemeral": {}}]}}
        held["status"]["conditions"][0]["message"] = message
        return standing(held, warning=warning)

    unbound = waiting("3 node(s) didn't find available persistent volumes to bind")
    assert unbound.reason == "VolumeNotBound"
    assert unbound.message.startswith("the claim quick-x-data is not bound: ")
    assert waiting("", "out of space").message.endswith("not bound: out of space")
    assert waiting("3 Insufficient cpu").reason == "Unschedulable"


def workers(*pods: dict | None, ended: str = "", seconds: int = 0, lost: str = "") -> Standing:
    indexed = job(ended)
    indexed["spec"]["completions"] = len(pods)
    indexed["status"]["failedIndexes"] = lost
    numbered = [
        each | {"metadata": {"name": f"quick-{n}-x", "annotations": {INDEX: str(n)}}}
        for n, each in enumerate(pods)
        if each
    ]
    return standing_of(indexed, numbered[::-1], "", after(seconds), PATIENCE)


def error(text: str, second: int = 0) -> dict:
    return exited(json.dumps({"error": text}), 2, second=second)


MISSED = exited(json.dumps(SUMMARY | {"verdict": "threshold missed"}))
KILLED = exited("", 137, "OOMKilled")
RUNNING = pod(samples.RUNNING)


@pytest.mark.parametrize("other", [exited("", 0), KILLED, error("lost the leader"), None, RUNNING])
def test_no_worker_masks_the_verdict(other: dict | None) -> None:
    assert workers(MISSED, other, seconds=31).reason == "ThresholdMissed"
    assert workers(MISSED, other, ended="FailedIndexes").reason == "ThresholdMissed"


@pytest.mark.parametrize(
    ("pods", "lost", "reason", "says"),
    [
        ((error("lost 1"), KILLED), "", "OutOfMemory", "worker 1 ran out of memory; raise spec"),
        ((KILLED, error("lost 0")), "", "OutOfMemory", "worker 0 ran out of memory; raise spec"),
        ((RUNNING, exited("KeyError")), "", "NoResult", "worker 1 left no result and exited"),
        ((RUNNING, error("no route")), "", "BenchmarkError", "worker 1: no route"),
        ((error("lost 1", 5), error("no route")), "", "BenchmarkError", "lost 1; worker 1: no r"),
        ((error("no topic"), RUNNING, None), "", "BenchmarkError", "no topic"),
        ((RUNNING, RUNNING, None, None), "2-3", "PodLost", "worker 2 left no result"),
    ],
)
def test_a_failing_worker_fails_the_run(pods: tuple, lost: str, reason: str, says: str) -> None:
    outcome = workers(*pods, seconds=40, lost=lost)
    assert outcome[:2] == ("Failed", reason)
    assert outcome.message.startswith(says)


def test_the_leader_has_time_to_report_after_a_worker_ends() -> None:
    assert workers(RUNNING, KILLED, seconds=30).phase == "Running"
    waited = workers(RUNNING, exited("", 0), seconds=10 * PATIENCE)
    assert waited.message == "follow it with: kubectl logs -f quick-0-x"


def test_a_run_has_not_started_until_every_worker_has() -> None:
    stuck = (RUNNING, samples.unschedulable_pod())
    assert workers(*stuck)[:2] == ("Starting", "Unschedulable")
    assert workers(*stuck, seconds=PATIENCE + 1)[:2] == ("Failed", "Unschedulable")


def test_the_verdict_outlives_the_pod() -> None:
    stored = {"data": {"result.json": json.dumps(SUMMARY | {"verdict": "sustained", "series": []})}}
    lost = standing(None, "BackoffLimitExceeded")
    assert with_stored_result(lost, stored)[:2] == ("Complete", "Sustained")
    assert with_stored_result(lost, {}) == lost
    unstored = with_stored_result(standing(MISSED, "BackoffLimitExceeded"), {})
    assert (unstored.reason, "not stored" in unstored.message) == ("ThresholdMissed", True)


def workload(**spec: object) -> Workload:
    return workload_of(StreamBenchmarkSpec.model_validate({"cluster": "demo"} | spec), "shop")


def test_the_job_is_held_until_the_cluster_is_ready() -> None:
    def wait(ready: str | None, **spec: object) -> Standing | None:
        conditions = [{"type": "Ready", "status": ready, "message": "the cause"}]
        cluster = {"status": {"conditions": conditions}} if ready else None
        return needs.awaiting_cluster(workload(**spec), cluster)

    assert wait(None).message == "StreamCluster demo does not exist"
    assert wait("False").message == "StreamCluster demo is not Ready: the cause"
    assert wait("True") is None
    assert wait("False", preset="disk") is None
    assert wait(None, cluster=None, bootstrapServers="kafka") is None


def test_the_wait_for_a_cluster_counts_from_the_end_of_the_queue() -> None:
    def wait(status: dict, seconds: int) -> tuple:
        benchmark = {"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}, "status": status}
        waiting = needs.no_such_cluster("demo")
        return needs.within_patience(waiting, benchmark, after(seconds), PATIENCE)[:2]

    assert wait({"phase": "Queued"}, 10 * PATIENCE) == ("Waiting", "WaitingForCluster")
    assert wait({"turnTime": START}, PATIENCE) == ("Waiting", "WaitingForCluster")
    assert wait({"turnTime": START}, PATIENCE + 1) == ("Failed", "ClusterNotReady")


def test_a_fault_needs_a_broker_that_exists() -> None:
    def refusal(broker: int) -> Standing | None:
        faulty = workload(fault={"broker": broker, "at": "5s"})
        return needs.no_such_broker(faulty, {"spec": {"brokers": 3}})

    assert refusal(2) is None
    assert "has no broker 3" in refusal(3).message
