"""Every preset as a StreamBenchmark, and workers, faults, gates, the queue and the nightly run.

The machine may be small and busy, so these judge the records, and the verdict only at low rates.
"""

import json
import sys
from pathlib import Path
from typing import get_args

import pytest
import yaml

from e2e.kube import EXAMPLES, Manifest, Namespace, eventually, example, named, run
from e2e.nodes import DEDICATED, PINNING_NODES, PLAIN, PLAIN_NODE, new_disk, offer
from streamcluster_bench.spec import PresetName

DEMO = "streamcluster/demo"
BRIEF = {"warmup": "1s", "duration": "3s", "rounds": 1}
GENTLE = BRIEF | {"rate": 200, "duration": "5s"}
SHORTENED = {
    "quick": GENTLE,
    "omb-100k": BRIEF | {"rate": 2000},
    "omb-200k": BRIEF | {"rate": 4000},
    "omb-max": BRIEF | {"maxBytes": "1Gi", "recordSize": 64},
    "omb-small": BRIEF | {"maxBytes": "1Gi", "recordSize": 64},
    "perf-test": {"warmupRecords": 10_000, "records": 50_000, "rounds": 2},
    "ladder": {"rates": [100, 200], "warmupRecords": 50, "records": 200},
    "echo": BRIEF | {"searchFrom": 2000, "searchTrial": "1s", "latencyTarget": "200ms"},
    "burst": BRIEF | {"rate": 1000},
    "disk": {"warmupRecords": 10_000, "records": 100_000, "storage": {"size": "2Gi"}},
}


@pytest.fixture(scope="module")
def demo(shared: Namespace) -> Namespace:
    """One disk more than the brokers need, for the disk run."""
    storage = offer(shared, [new_disk(node) for node in (*PINNING_NODES, PLAIN_NODE)])
    shared.apply(example("cluster", storage=storage))
    shared.await_condition(DEMO, "Ready")
    return shared


def benchmark(name: str, **spec: object) -> Manifest:
    return named(example("benchmark", tolerations=[DEDICATED, PLAIN], **spec), name)


def status_of(namespace: Namespace, name: str) -> Manifest:
    return namespace.get(f"streambenchmark/{name}").get("status", {})


def ended(namespace: Namespace, name: str) -> Manifest:
    def check() -> Manifest:
        status = status_of(namespace, name)
        assert status.get("phase") in ("Complete", "Failed"), status
        return status

    return eventually(check, 300)


def stored(namespace: Namespace, config_map: str) -> str:
    return namespace.kubectl("get", "cm", config_map, "-o", r"jsonpath={.data.result\.json}")


def pods_of(namespace: Namespace, name: str) -> list[Manifest]:
    return namespace.get("pods", f"--selector=streamcluster.io/benchmark={name}")["items"]


def may(namespace: Namespace, account: str, action: str) -> bool:
    verb, resource, name = [*action.split(), ""][:3]
    attributes = {"namespace": namespace.name, "verb": verb, "resource": resource, "name": name}
    user = f"system:serviceaccount:{namespace.name}:{account}"
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {"user": user, "resourceAttributes": attributes},
    }
    answer = namespace.kubectl("create", "--output=json", "-f", "-", stdin=json.dumps(review))
    return json.loads(answer)["status"]["allowed"]


def assert_nothing_lost(status: Manifest) -> None:
    assert "result" in status, status
    records = status["result"]["records"]
    assert records["received"] == records["acknowledged"] > 0, status
    assert (records["lost"], records["duplicated"]) == (0, 0), status


@pytest.mark.parametrize("preset", get_args(PresetName))
def test_a_preset_runs(demo: Namespace, preset: str) -> None:
    demo.apply(benchmark(preset, preset=preset, **SHORTENED[preset]))
    status = ended(demo, preset)
    assert_nothing_lost(status)
    result = json.loads(stored(demo, status["resultConfigMap"]))
    assert (result["name"], result["records"]) == (preset, status["result"]["records"])
    eventually(lambda: len(demo.names("pvc")) == len(PINNING_NODES))


def test_a_missed_threshold_fails_the_run_and_its_result_makes_a_report(
    demo: Namespace, tmp_path: Path
) -> None:
    thresholds = [{"metric": "produce.recordsPerSecond", "min": 1_000_000}]
    demo.apply(benchmark("strict", **GENTLE, workers=2, thresholds=thresholds))
    status = ended(demo, "strict")
    assert demo.condition("stb/strict", "Failed")["reason"] == "ThresholdMissed", status
    assert "produce.recordsPerSecond" in status["message"]
    page = tmp_path / "report.html"
    report = (sys.executable, "-m", "streamcluster_cli", "bench", "report", "-", "--out", page)
    run(*report, stdin=stored(demo, status["resultConfigMap"]))
    assert "threshold missed" in page.read_text().lower()

    demo.kubectl("delete", "streambenchmark/strict")
    left = "configmaps,jobs,pods,services,serviceaccounts,roles,rolebindings"
    eventually(lambda: not [name for name in demo.names(left) if "/strict" in name])


def test_the_gate_restarts_a_broker_under_two_workers(demo: Namespace) -> None:
    before = demo.broker_uids()
    shorter = {"rate": 500, "warmup": "2s", "duration": "25s", "fault": {"broker": 1, "at": "5s"}}
    gate = example("benchmark-gate", **shorter, tolerations=[DEDICATED, PLAIN])
    for threshold in gate["spec"]["thresholds"]:
        threshold["max"] *= 100  # a busy machine's latencies say nothing
    demo.apply(gate)
    eventually(lambda: status_of(demo, "gate").get("phase") == "Running")
    allowed = ("delete pods demo-1", "patch configmaps gate-result")
    refused = ("delete pods demo-0", "patch configmaps demo-settings", "list pods")
    assert [each for each in allowed + refused if may(demo, "gate-runner", each)] == list(allowed)
    assert [pod["spec"]["nodeName"] for pod in pods_of(demo, "gate")] == [PLAIN_NODE] * 2

    status = ended(demo, "gate")
    assert status["phase"] == "Complete", status
    assert_nothing_lost(status)
    assert status["result"]["produce"]["recordsPerSecond"] == pytest.approx(500, rel=0.1)
    fault = status["result"]["fault"]
    assert (fault["broker"], fault["recordsLost"], fault["produceGapMs"] > 0) == (1, 0, True)
    eventually(lambda: not any(may(demo, "gate-runner", each) for each in allowed))
    demo.await_condition(DEMO, "Ready")
    assert [uid in before for uid in demo.broker_uids()] == [True, False, True]


def test_a_worker_that_is_deleted_fails_the_run(demo: Namespace) -> None:
    demo.apply(named(example("benchmark", **GENTLE | {"duration": "10m"}, workers=2), "torn"))
    eventually(lambda: status_of(demo, "torn").get("phase") == "Running")
    leader, other = pods_of(demo, "torn")
    assert leader["spec"]["nodeName"] != other["spec"]["nodeName"]
    demo.await_log(leader["metadata"]["name"], "measur")
    demo.kubectl("delete", "pod", other["metadata"]["name"])
    status = ended(demo, "torn")
    assert (status["phase"], "worker 1" in status["message"]) == ("Failed", True), status


def test_benchmarks_on_one_cluster_take_turns(demo: Namespace, operator: Namespace) -> None:
    by_address = {"cluster": None, "bootstrapServers": "demo-bootstrap"}
    demo.apply(
        benchmark("z-first", **GENTLE | {"duration": "10m"}),
        benchmark("y-second", **GENTLE, **by_address),
        benchmark("x-third", **GENTLE),
    )
    demo.await_condition("stb/y-second", "Complete", "False", "Queued", "StreamBenchmark z-first")
    demo.await_condition("stb/x-third", "Complete", "False", "Queued", "StreamBenchmark y-second")
    demo.await_log("job/z-first", "measur")
    operator.kubectl("delete", "pods", "--selector=app.kubernetes.io/component=operator")
    assert pods_of(demo, "y-second") == pods_of(demo, "x-third") == []
    demo.kubectl("delete", "stb/z-first")
    eventually(lambda: pods_of(demo, "y-second") != [])
    assert all(pod["status"]["phase"] != "Running" for pod in pods_of(demo, "z-first"))

    assert_nothing_lost(ended(demo, "x-third"))
    assert_nothing_lost(ended(demo, "y-second"))
    second, third = (
        pods_of(demo, name)[0]["status"]["containerStatuses"][0]["state"]["terminated"]
        for name in ("y-second", "x-third")
    )
    assert second["finishedAt"] <= third["startedAt"]


def test_what_cannot_start_says_why(demo: Namespace) -> None:
    demo.kubectl("create", "configmap", "taken-result", "--from-literal=mine=1")
    huge = {"className": demo.name, "size": "1Pi"}
    demo.apply(
        benchmark("taken"),
        benchmark("no-broker", fault={"broker": 3}),
        benchmark("no-room", preset="disk", cluster=None, storage=huge),
        benchmark("no-class", preset="disk", cluster=None, storage={"className": "absent"}),
    )
    demo.await_condition("stb/taken", "Failed", reason="NameTaken", saying="taken-result")
    assert "ownerReferences" not in demo.get("configmap/taken-result")["metadata"]
    demo.await_condition("stb/no-broker", "Failed", reason="InvalidSpec", saying="no broker 3")
    demo.await_condition("stb/no-room", "Complete", "False", "VolumeNotBound", "persistent volumes")
    demo.await_condition("stb/no-class", "Complete", "False", "StorageClassNotFound", "absent")
    demo.kubectl("delete", "stb/no-room", "stb/no-class")


def test_the_nightly_run_stores_a_baseline_finds_a_regression_and_keeps_two(
    demo: Namespace,
) -> None:
    def night(name: str, **spec: object) -> tuple[int, str]:
        text = (EXAMPLES / "nightly.yaml").read_text().replace("--keep=14", "--keep=2")
        workload, *rest = yaml.safe_load_all(text)
        manifest = yaml.safe_load(workload["data"]["benchmark.yaml"])
        manifest["spec"] |= GENTLE | spec
        demo.apply(workload | {"data": {"benchmark.yaml": yaml.safe_dump(manifest)}}, *rest)
        demo.kubectl("create", "job", name, "--from=cronjob/nightly")
        eventually(lambda: "conditions" in demo.get(f"job/{name}")["status"])
        (pod,) = demo.get("pods", f"--selector=job-name={name}")["items"]
        code = pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"]
        return code, demo.kubectl("logs", f"job/{name}")

    code, log = night("first", rate=400)
    assert (code, "is now the baseline" in log) == (0, True), log
    baseline = stored(demo, "nightly-baseline")
    code, log = night("slower", rate=200)
    assert (code, "fell from" in log) == (1, True), log
    code, log = night("broken", topicConfig={"nonsense": 1})
    assert (code, "nonsense" in log) == (2, True), log

    assert stored(demo, "nightly-baseline") == baseline != ""
    kept = demo.get("stb", "--selector=streamcluster.io/nightly=nightly")["items"]
    assert [each["spec"]["rate"] for each in kept] == [200, 200]
    assert not may(demo, "nightly", "patch configmaps demo-settings")
    reset = '{"data": null, "binaryData": null}'
    demo.kubectl("patch", "configmap", "nightly-baseline", "-p", reset)
    assert stored(demo, "nightly-baseline") == ""
