"""Edits to a running cluster, and to its children."""

import json
import time
from pathlib import Path

import pytest

from e2e.kube import CommandError, Namespace, eventually, example
from e2e.nodes import PINNING_NODES, new_disk, offer

DEMO = "streamcluster/demo"
QUICK = "streambenchmark/quick"
CHILDREN = "statefulsets,services,configmaps,pdb,roles,rolebindings,serviceaccounts,secrets"


@pytest.fixture(scope="module")
def storage(shared: Namespace) -> dict:
    return offer(shared, [new_disk(node) for node in PINNING_NODES])


@pytest.fixture
def demo(shared: Namespace, storage: dict) -> Namespace:
    shared.apply(example("cluster", storage=storage))
    settle(shared)
    return shared


def settle(demo: Namespace) -> None:
    demo.await_condition(DEMO, "UpToDate")
    demo.await_condition(DEMO, "Ready")
    eventually(lambda: demo.get("pdb/demo")["status"]["disruptionsAllowed"] == 1)


def pods_up(demo: Namespace) -> int:
    return sum(
        "deletionTimestamp" not in pod["metadata"]
        and any(each["ready"] for each in pod["status"].get("containerStatuses", ()))
        for pod in demo.brokers()
    )


def test_an_idle_cluster_is_not_written_to(demo: Namespace) -> None:
    def versions() -> list[str]:
        return [
            each["metadata"]["resourceVersion"] for each in demo.get(f"stc,{CHILDREN}")["items"]
        ]

    def stays_the_same_for_a_pass() -> None:
        before = versions()
        time.sleep(12)
        assert versions() == before

    eventually(stays_the_same_for_a_pass, seconds=40)


def test_children_are_put_right_without_a_restart(demo: Namespace) -> None:
    pods, before = demo.broker_uids(), demo.names(CHILDREN)
    settings = demo.get("configmap/demo-settings")["data"]
    demo.kubectl("delete", "service/demo-bootstrap", "pdb/demo", "rolebinding/demo-broker")
    demo.kubectl("patch", "configmap/demo-settings", "--patch", '{"data": {"demo-0.json": ""}}')
    demo.kubectl("set", "image", "statefulset/demo", "broker=registry.invalid/absent:1")

    def put_right() -> None:
        assert demo.names(CHILDREN) == before
        assert demo.get("configmap/demo-settings")["data"] == settings
        template = demo.get("statefulset/demo")["spec"]["template"]
        assert template["spec"]["containers"][0]["image"] == "streamcluster:dev"

    eventually(put_right)
    settle(demo)
    assert demo.broker_uids() == pods


def test_a_setting_that_only_the_operator_can_refuse_touches_nothing(demo: Namespace) -> None:
    pods, settings = demo.broker_uids(), demo.get("configmap/demo-settings")["data"]
    demo.patch(DEMO, config={"num.partitions": "0"})
    demo.await_condition(DEMO, "UpToDate", "False", "InvalidSpec", "num.partitions: must be at")
    assert demo.condition(DEMO, "Ready")["status"] == "True"
    assert demo.get("configmap/demo-settings")["data"] == settings
    demo.patch(DEMO, config={"num.partitions": None})
    settle(demo)
    assert demo.broker_uids() == pods


def test_a_roll_under_load_goes_one_at_a_time_and_ends(demo: Namespace) -> None:
    old = set(demo.broker_uids())
    demo.apply(example("benchmark", rate=500, duration="90s"))
    demo.await_log("job/quick", "measure ")
    demo.patch(DEMO, config={"num.partitions": 6})
    fewest_up = 3

    def rolled() -> bool:
        nonlocal fewest_up
        fewest_up = min(fewest_up, pods_up(demo))
        return old.isdisjoint(demo.broker_uids())

    eventually(rolled)
    assert fewest_up == 2
    settle(demo)
    new = demo.broker_uids()
    eventually(lambda: demo.get(QUICK)["status"]["phase"] != "Running")
    records = demo.get(QUICK)["status"]["result"]["records"]
    assert (records["lost"], records["duplicated"], records["failed"]) == (0, 0, 0)
    assert demo.broker_uids() == new
    demo.kubectl("delete", QUICK)


def test_a_bad_image_takes_one_broker_down_and_a_revert_is_enough(demo: Namespace) -> None:
    old = set(demo.broker_uids())
    demo.patch(DEMO, image="registry.invalid/absent:1")
    demo.await_condition(DEMO, "UpToDate", "False", "WaitingToRestart", "cannot pull")
    survivors = old & set(demo.broker_uids())
    assert len(survivors) == pods_up(demo) == 2

    assert demo.get("pdb/demo")["spec"]["maxUnavailable"] == 0
    pod = next(each for each in demo.brokers() if each["metadata"]["uid"] in survivors)
    only_this_pod = f"statefulset.kubernetes.io/pod-name={pod['metadata']['name']}"
    node = pod["spec"]["nodeName"]
    try:
        with pytest.raises(CommandError, match="disruption budget"):
            demo.kubectl("drain", node, f"--pod-selector={only_this_pod}", "--timeout=4s")
    finally:
        demo.kubectl("uncordon", node)

    demo.patch(DEMO, image=None)
    settle(demo)
    assert survivors < set(demo.broker_uids())


def test_deleting_and_applying_again_brings_the_same_cluster_back(
    demo: Namespace, storage: dict
) -> None:
    cluster_id, kept = demo.get(DEMO)["status"]["clusterId"], demo.names("pvc,secrets")
    key = demo.get("secret/demo-key")["data"]
    demo.kubectl("delete", DEMO)
    eventually(lambda: demo.names("statefulsets,services,pdb,roles") == [] == demo.brokers())
    assert len(kept) == 5
    assert demo.names("pvc,secrets") == kept

    demo.apply(example("cluster", storage=storage))
    settle(demo)
    assert demo.get(DEMO)["status"]["clusterId"] == cluster_id
    assert demo.get("secret/demo-key")["data"] == key


@pytest.mark.parametrize("render", ["{{ $value }}", "{{ quote $value }}", "{{ toJson $value }}"])
def test_numbers_survive_helm(namespace: Namespace, tmp_path: Path, render: str) -> None:
    config = {
        "log.retention.ms": 604800000,
        "log.retention.bytes": 45097156608,
        "log.retention.hours": -1,
        "log.cleaner.min.cleanable.ratio": 0.5,
        "delete.topic.enable": True,
        "auto.create.topics.enable": "true",
    }
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: mine, version: 1.0.0}")
    (tmp_path / "templates/cluster.yaml").write_text(
        "apiVersion: streamcluster.io/v1alpha1\nkind: StreamCluster\nmetadata: {name: demo}\n"
        "spec:\n  config:\n{{- range $name, $value := .Values.config }}\n"
        f"    {{{{ $name }}}}: {render}\n{{{{- end }}}}\n"
    )
    namespace.helm("install", "mine", tmp_path, values={"config": config})
    file = eventually(lambda: namespace.get("configmap/demo-settings"))["data"]["demo-0.json"]
    written = {name: repr(json.loads(file)["config"][name]) for name in config}
    assert written == {name: repr(value) for name, value in config.items()} | {
        "auto.create.topics.enable": "True"
    }
