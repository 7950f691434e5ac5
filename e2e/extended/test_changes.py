"""Edits to a running cluster, and to its children."""

import json
import time
from pathlib import Path

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource

from e2e.demo import DEMO, Records, claims, events, evict, frozen, settle, summary, uid
from e2e.kube import CommandError, Namespace, eventually, example
from e2e.nodes import PINNING_NODES, new_disk, offer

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


@pytest.fixture(scope="module")
def records(shared: Namespace, storage: dict) -> Records:
    shared.apply(example("cluster", storage=storage))
    settle(shared)
    made = Records(shared, "orders")
    made.write()
    return made


def pods_up(demo: Namespace) -> int:
    return sum(
        "deletionTimestamp" not in pod["metadata"]
        and any(each["ready"] for each in pod["status"].get("containerStatuses", ()))
        for pod in demo.brokers()
    )


def test_an_idle_cluster_is_not_written_to(demo: Namespace) -> None:
    def versions() -> list[str]:
        found = demo.get(f"stc,pvc,events,{CHILDREN}")["items"]
        return [each["metadata"]["resourceVersion"] for each in found]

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


def test_live_settings_reach_the_brokers_as_written_and_restart_nothing(
    demo: Namespace, records: Records
) -> None:
    pods = demo.broker_uids()
    spelt = {
        "log.retention.ms": (604800000, "604800000"),
        "log.retention.bytes": (45097156608, "45097156608"),
        "log.retention.hours": (-1, "-1"),
        "log.cleaner.min.cleanable.ratio": (0.5, "0.5"),
        "delete.topic.enable": (True, "true"),
        "auto.create.topics.enable": ("true", "true"),
    }
    demo.patch(DEMO, config={name: given for name, (given, _) in spelt.items()})
    settle(demo)
    admin = AdminClient({"bootstrap.servers": demo.get(DEMO)["status"]["bootstrapServers"]})
    (answer,) = admin.describe_configs([ConfigResource("broker", "1")]).values()
    in_force = answer.result(60)
    assert [in_force[name].value for name in spelt] == [text for _, text in spelt.values()]
    assert demo.broker_uids() == pods
    demo.patch(DEMO, config=dict.fromkeys(spelt))


def test_a_paused_cluster_is_only_reported_on(demo: Namespace) -> None:
    demo.kubectl("annotate", DEMO, "streamcluster.io/paused=true")
    demo.await_condition(DEMO, "Paused")
    revision = demo.get("statefulset/demo")["metadata"]["generation"]
    demo.kubectl("delete", "service/demo-bootstrap")
    demo.patch(DEMO, memory="2Gi")
    demo.await_condition(DEMO, "UpToDate", "Unknown", "Paused")
    assert demo.get("statefulset/demo")["metadata"]["generation"] == revision
    assert "service/demo-bootstrap" not in demo.names("services")

    demo.patch(DEMO, memory="1Gi")
    demo.kubectl("annotate", DEMO, "streamcluster.io/paused-")
    settle(demo)
    assert "service/demo-bootstrap" in demo.names("services")


def test_a_restart_waits_for_a_lagging_follower_and_resumes(
    demo: Namespace, records: Records
) -> None:
    first = uid(demo, "pod/demo-0")
    with frozen(demo, "demo-2"):
        demo.await_condition(DEMO, "InSync", "False")
        assert demo.get("pdb/demo")["spec"]["maxUnavailable"] == 0
        demo.kubectl("annotate", "pod/demo-0", "streamcluster.io/restart=now")
        says = demo.await_condition(DEMO, "UpToDate", "False", "WaitingToRestart", "partition ")
        assert says.startswith("waiting to restart demo-0: demo-2 ")
        assert uid(demo, "pod/demo-0") == first
    eventually(lambda: uid(demo, "pod/demo-0") != first)
    settle(demo)
    records.assert_all_read_back()


def test_a_drain_holds_up_the_next_drain_and_a_restart(demo: Namespace, records: Records) -> None:
    node, kept, second = summary(demo, 0)["node"], claims(demo), uid(demo, "pod/demo-1")
    try:
        demo.kubectl("drain", node, "--pod-selector=streamcluster.io/cluster=demo")
        with pytest.raises(CommandError, match="disruption budget"):
            evict(demo, "demo-1", dry_run=True)
        demo.kubectl("annotate", "pod/demo-1", "streamcluster.io/restart=now")
        demo.await_condition(DEMO, "UpToDate", "False", "WaitingToRestart", "demo-0 cannot be sch")
        demo.kubectl("annotate", "pod/demo-1", "streamcluster.io/restart-")
        records.write()
        assert (claims(demo), uid(demo, "pod/demo-1")) == (kept, second)
    finally:
        demo.kubectl("uncordon", node)
    eventually(lambda: evict(demo, "demo-1", dry_run=True))
    first = summary(demo, 0)
    assert (first["live"], first["catchingUp"]) == (True, 0)


def test_a_roll_under_load_goes_one_at_a_time_and_ends(demo: Namespace) -> None:
    old = set(demo.broker_uids())
    fragile, before = Records(demo, "fragile", replicas=2), len(events(demo, "Restarting"))
    demo.apply(example("benchmark", rate=500, duration="90s"))
    demo.await_log("job/quick", "measure ")
    demo.kubectl("annotate", DEMO, "streamcluster.io/restart=1")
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
    restarts = events(demo, "Restarting")[before:]
    assert sorted(restarts) == [f"restarting demo-{n}" for n in range(3)]
    assert "partition fragile-" in events(demo, "BelowMinimumISR")[0]
    demo.kubectl("delete", QUICK)
    fragile.delete()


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
    demo: Namespace, storage: dict, records: Records
) -> None:
    demo.patch(DEMO, deletionPolicy="Delete")
    eventually(lambda: demo.get(DEMO)["status"]["deletionPolicy"] == "Delete")
    demo.kubectl("annotate", DEMO, "streamcluster.io/paused=true")
    demo.patch(DEMO, deletionPolicy="Retain")
    with pytest.raises(CommandError, match="has not yet seen"):
        demo.kubectl("delete", DEMO)
    demo.kubectl("annotate", DEMO, "streamcluster.io/paused-")
    eventually(lambda: demo.get(DEMO)["status"]["deletionPolicy"] == "Retain")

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
    records.assert_all_read_back()


def test_retained_volumes_restore_a_deleted_namespace_and_delete_removes_all(
    demo: Namespace, storage: dict, records: Records
) -> None:
    cluster_id = demo.get(DEMO)["status"]["clusterId"]
    volumes = [claim["spec"]["volumeName"] for claim in demo.get("pvc")["items"]]
    demo.kubectl("delete", "namespace", demo.name)
    demo.create()
    for volume in volumes:
        demo.patch(f"pv/{volume}", claimRef={"uid": None, "resourceVersion": None})
    demo.apply(example("cluster", storage=storage, deletionPolicy="Delete"))
    settle(demo)
    assert demo.get(DEMO)["status"]["clusterId"] == cluster_id
    records.write()
    records.assert_all_read_back()

    demo.kubectl("delete", DEMO)
    eventually(lambda: demo.names("pods,pvc,secrets") == [])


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
