"""A benchmark that cannot succeed ends as Failed, with the reason, and never runs twice."""

import json
from collections.abc import Iterator

import pytest

from e2e.kube import CHART, Namespace, eventually, example, named
from e2e.nodes import ON_PLAIN_NODE, PLAIN_NODE, new_disk, offer

SMALL = {"replicationFactor": 1, "rate": 100, "warmup": "1s", "duration": "5s"}


@pytest.fixture(scope="module")
def demo(shared: Namespace) -> Namespace:
    """Its first benchmark is applied before the cluster is."""
    early = start(shared, "early")
    shared.await_condition(early, "Complete", "False", "WaitingForCluster", "demo does not exist")
    assert shared.get("job/early")["spec"]["suspend"]
    storage = offer(shared, [new_disk(PLAIN_NODE)])
    shared.apply(
        example("cluster", brokers=1, replicationFactor=1, storage=storage, **ON_PLAIN_NODE)
    )
    shared.await_condition(early, "Complete")
    return shared


@pytest.fixture
def impatient(operator: Namespace, chart_values: dict) -> Iterator[None]:
    upgrade = ("upgrade", "streamcluster", CHART, "--wait")
    operator.helm(*upgrade, values=chart_values | {"benchmarkStartSeconds": 10})
    yield
    operator.helm(*upgrade, values=chart_values)


def start(namespace: Namespace, name: str, **spec: object) -> str:
    namespace.apply(named(example("benchmark", **SMALL | spec), name))
    return f"streambenchmark/{name}"


def test_a_finished_job_that_is_deleted_does_not_run_again(demo: Namespace) -> None:
    status = demo.get("streambenchmark/early")["status"]
    demo.kubectl("delete", "job/early")
    # By the time that a later benchmark has run, the deletion has long been seen.
    demo.await_condition(start(demo, "later"), "Complete")
    assert "job.batch/early" not in demo.names("jobs")
    assert demo.get("streambenchmark/early")["status"] == status


def test_a_running_job_is_deleted(demo: Namespace) -> None:
    benchmark = start(demo, "deleted", duration="10m")
    demo.await_condition(benchmark, "Failed", "False", "Running")
    demo.kubectl("delete", "job/deleted")
    demo.await_condition(benchmark, "Failed", reason="JobDeleted")
    assert "job.batch/deleted" not in demo.names("jobs")


def test_the_pod_is_evicted(demo: Namespace) -> None:
    benchmark = start(demo, "evicted", duration="10m")
    demo.await_log("job/evicted", "measure ")
    pod = demo.get("pods", "--selector=job-name=evicted")["items"][0]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{demo.name}/pods/{pod}/eviction"
    demo.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))
    demo.await_condition(benchmark, "Failed", reason="Evicted")


@pytest.mark.parametrize(
    ("name", "spec", "reason", "says"),
    [
        ("starved", {"resources": {"limits": {"memory": "32Mi"}}}, "OutOfMemory", "resources"),
        ("refused", {"topicConfig": {"nonsense": 1}}, "BenchmarkError", "nonsense"),
        ("too-fast", {"rate": 20_000_000, "recordSize": 16}, "RateMissed", ""),
        (
            "garbled",
            {"cluster": None, "bootstrapServers": "kafka:port"},
            "InvalidSpec",
            "kafka:port",
        ),
    ],
)
def test_a_run_that_fails(demo: Namespace, name: str, spec: dict, reason: str, says: str) -> None:
    benchmark = start(demo, name, **spec)
    demo.await_condition(benchmark, "Failed", reason=reason, saying=says)
    assert demo.condition(benchmark, "Complete")["status"] == "False"


@pytest.mark.usefixtures("impatient")
def test_a_run_that_never_starts_is_given_up_on(demo: Namespace) -> None:
    cases = {
        "ImagePullFailed": {"image": "registry.invalid/absent:1"},
        "Unschedulable": {"nodeSelector": {"no-such": "node"}},
        "PodNotCreated": {"priorityClassName": "absent"},
        "ClusterNotReady": {"cluster": "absent"},
    }
    started = {reason: start(demo, reason.lower(), **spec) for reason, spec in cases.items()}
    for reason, benchmark in started.items():
        demo.await_condition(benchmark, "Failed", reason=reason)
    jobs = {f"job.batch/{reason.lower()}" for reason in cases}
    eventually(lambda: jobs.isdisjoint(demo.names("jobs")))
