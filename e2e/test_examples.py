"""The README's path, with the examples as they are, on tainted nodes under `restricted`."""

import json

import pytest

from e2e.kube import EXAMPLES, Namespace, eventually
from e2e.nodes import PINNING_NODES

DEMO = "streamcluster/demo"
QUICK = "streambenchmark/quick"


@pytest.fixture(scope="module")
def demo(shared: Namespace) -> Namespace:
    shared.kubectl("apply", "-f", EXAMPLES / "cluster.yaml")
    shared.await_condition(DEMO, "Ready")
    return shared


def cpus_of(namespace: Namespace, pod: str) -> set[int]:
    script = "import os; print(*os.sched_getaffinity(0))"
    return set(map(int, namespace.kubectl("exec", pod, "--", "python", "-c", script).split()))


def assert_sustained_without_loss(result: dict) -> None:
    assert result["verdict"] == "sustained"
    records = result["records"]
    assert records["received"] == records["acknowledged"] == records["sent"] > 100_000
    assert (records["lost"], records["duplicated"]) == (0, 0)
    assert result["produce"]["recordsPerSecond"] == pytest.approx(5000, rel=0.1)
    assert result["consume"]["recordsPerSecond"] == pytest.approx(5000, rel=0.1)
    assert result["produce"]["latencyMs"]["p99"] > 0
    assert result["endToEnd"]["latencyMs"]["p99"] > 0


def test_helm_test_passes(operator: Namespace) -> None:
    assert "Succeeded" in operator.helm("test", "streamcluster")


def test_three_brokers_run_on_three_nodes(demo: Namespace) -> None:
    demo.kubectl("wait", "--for=condition=Ready", DEMO, "--timeout=60s")
    assert sorted(pod["spec"]["nodeName"] for pod in demo.brokers()) == PINNING_NODES
    status = demo.get(DEMO)["status"]
    assert status["readyBrokers"] == 3
    assert status["bootstrapServers"] == f"demo-bootstrap.{demo.name}.svc:9092"
    assert status["bootstrapServers"] in demo.kubectl("get", DEMO)


def test_each_broker_has_a_cpu_to_itself(demo: Namespace, operator: Namespace) -> None:
    demo.await_condition(DEMO, "CPUsPinned")
    pinned = {
        pod["spec"]["nodeName"]: cpus_of(demo, pod["metadata"]["name"]) for pod in demo.brokers()
    }
    assert [len(cpus) for cpus in pinned.values()] == [1, 1, 1]
    (neighbour,) = operator.get("pods", "--selector=app.kubernetes.io/component=operator")["items"]
    taken = pinned[neighbour["spec"]["nodeName"]]
    eventually(lambda: cpus_of(operator, neighbour["metadata"]["name"]).isdisjoint(taken))


def test_each_broker_has_a_local_volume(demo: Namespace, chart_values: dict) -> None:
    demo.await_condition(DEMO, "LocalStorage")
    demo.await_condition(DEMO, "StorageClassSuitable")
    disks = {disk["node"]: disk["path"] for disk in chart_values["localVolumes"]}
    for pod in demo.brokers():
        volume = demo.get(f"pvc/data-{pod['metadata']['name']}")["spec"]["volumeName"]
        assert demo.get(f"pv/{volume}")["spec"]["local"]["path"] == disks[pod["spec"]["nodeName"]]


@pytest.mark.parametrize(
    ("action", "allowed"),
    [
        ("patch secret/demo-register", True),
        ("delete secret/demo-register", False),
        ("get secret/demo-key", False),
        ("list secrets", False),
    ],
)
def test_a_broker_may_touch_only_its_register(demo: Namespace, action: str, allowed: bool) -> None:
    verb, _, target = action.partition(" ")
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {
            "user": f"system:serviceaccount:{demo.name}:demo-broker",
            "resourceAttributes": {
                "namespace": demo.name,
                "verb": verb,
                "resource": "secrets",
                "name": target.partition("/")[2],
            },
        },
    }
    answer = demo.kubectl("create", "--output=json", "-f", "-", stdin=json.dumps(review))
    assert json.loads(answer)["status"]["allowed"] is allowed


def test_the_benchmark_loses_nothing_while_a_broker_pod_is_deleted(demo: Namespace) -> None:
    demo.kubectl("apply", "-f", EXAMPLES / "benchmark.yaml")
    demo.await_log("job/quick", "measure ")
    before = demo.get("pod/demo-0")["metadata"]["uid"]
    demo.kubectl("delete", "pod/demo-0")
    assert demo.get(QUICK)["status"]["phase"] == "Running"

    eventually(lambda: demo.get(QUICK)["status"]["phase"] != "Running")
    assert demo.condition(QUICK, "Complete")["status"] == "True", demo.get(QUICK)["status"]
    demo.kubectl("wait", "--for=condition=Complete", QUICK, "--timeout=60s")
    assert_sustained_without_loss(demo.get(QUICK)["status"]["result"])
    print(demo.kubectl("get", "streams"))
    demo.await_condition(DEMO, "Ready")
    assert demo.get("pod/demo-0")["metadata"]["uid"] != before


def test_the_plain_job_runs_the_same_benchmark(demo: Namespace) -> None:
    demo.kubectl("apply", "-f", EXAMPLES / "benchmark-job.yaml")
    eventually(lambda: "conditions" in demo.get("job/quick-job")["status"])
    (pod,) = demo.get("pods", "--selector=job-name=quick-job")["items"]
    ended = pod["status"]["containerStatuses"][0]["state"]["terminated"]
    assert ended["exitCode"] == 0, ended
    assert_sustained_without_loss(json.loads(ended["message"]))
