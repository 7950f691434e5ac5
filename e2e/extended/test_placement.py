"""Clusters that do not get what they ask for say so."""

import pytest

from e2e.kube import Namespace, eventually, example, named
from e2e.nodes import DEDICATED, ON_PLAIN_NODE, PINNING_NODES, PLAIN_NODE, new_disk, offer

DEMO = "streamcluster/demo"
SINGLE = {"brokers": 1, "replicationFactor": 1}


def test_a_node_without_the_static_policy_withholds_ready_only_on_request(
    namespace: Namespace,
) -> None:
    storage = offer(namespace, [new_disk(PLAIN_NODE)])
    namespace.apply(example("cluster", **SINGLE, **ON_PLAIN_NODE, storage=storage))
    namespace.await_condition(DEMO, "Ready")
    namespace.await_condition(DEMO, "CPUsPinned", "False", "NotPinned", "demo-0: ")
    namespace.await_condition(DEMO, "LocalStorage")
    assert namespace.get("pod/demo-0")["status"]["qosClass"] == "Guaranteed"

    pods = namespace.broker_uids()
    namespace.patch(DEMO, isolation="Required")
    namespace.await_condition(DEMO, "Ready", "False", "NotPinned", "isolation is Required")
    assert namespace.broker_uids() == pods


def test_a_cluster_with_more_brokers_than_volumes_forms_once_it_asks_for_fewer(
    namespace: Namespace,
) -> None:
    storage = offer(namespace, [new_disk(PLAIN_NODE)])
    pair = {"brokers": 2, "replicationFactor": 1}
    # The first broker is given the volume, which it might otherwise lose to the second.
    (volume,) = (name for name in namespace.names("pv") if namespace.name in name)
    namespace.patch(volume, claimRef={"namespace": namespace.name, "name": "data-demo-0"})
    namespace.apply(example("laptop", **pair, **ON_PLAIN_NODE, storage=storage))
    namespace.await_condition(DEMO, "Ready", "False", "Unschedulable", "demo-0 is not ready: ")
    namespace.patch(DEMO, brokers=1)
    namespace.await_condition(DEMO, "UpToDate")
    assert namespace.names("pvc") == ["persistentvolumeclaim/data-demo-0"]


def test_a_volume_in_memory_is_not_local(namespace: Namespace) -> None:
    storage = offer(namespace, [new_disk(PINNING_NODES[0], in_memory=True)])
    namespace.apply(example("cluster", **SINGLE, storage=storage, isolation="Required"))
    namespace.await_condition(DEMO, "LocalStorage", "False", "NotLocal", "tmpfs")
    namespace.await_condition(DEMO, "CPUsPinned")
    namespace.await_condition(DEMO, "Ready", "False", "NotLocal")


def test_the_laptop_example_runs_on_one_node_under_the_longest_name(namespace: Namespace) -> None:
    name = "a" * 52
    storage = offer(namespace, [new_disk(PLAIN_NODE) for _ in range(3)])
    namespace.apply(named(example("laptop", **ON_PLAIN_NODE, storage=storage), name))
    namespace.await_condition(f"streamcluster/{name}", "Ready")
    assert [pod["spec"]["nodeName"] for pod in namespace.brokers()] == [PLAIN_NODE] * 3


def test_pods_that_cannot_run_say_why_and_recover_when_the_spec_is_mended(
    namespace: Namespace,
) -> None:
    storage = offer(namespace, [new_disk(PINNING_NODES[0])])
    namespace.apply(example("cluster", **SINGLE, storage=storage, priorityClassName="absent"))
    namespace.await_condition(DEMO, "Ready", "False", "PodNotCreated", "PriorityClass")
    claim = namespace.get("pvc/data-demo-0")["metadata"]["uid"]

    namespace.patch(DEMO, priorityClassName=None, tolerations=None)
    namespace.await_condition(DEMO, "Ready", "False", "Unschedulable", "untolerated taint")
    namespace.patch(DEMO, tolerations=[DEDICATED], memory="900Ti")
    namespace.await_condition(DEMO, "Ready", "False", "Unschedulable", "Insufficient memory")
    namespace.patch(DEMO, memory="1Gi", image="registry.invalid/absent:1")
    namespace.await_condition(DEMO, "Ready", "False", "ImagePullFailed", "registry.invalid/absent")
    namespace.patch(DEMO, image=None)
    namespace.await_condition(DEMO, "Ready")
    assert namespace.get("pvc/data-demo-0")["metadata"]["uid"] == claim


def test_a_disk_that_is_not_there_is_named(namespace: Namespace) -> None:
    disk = {"node": PINNING_NODES[0], "path": "/mnt/never-mounted", "size": "10Gi"}
    namespace.apply(example("cluster", **SINGLE, storage=offer(namespace, [disk])))
    namespace.await_condition(DEMO, "Ready", "False", "CannotStart", "/mnt/never-mounted")


def test_a_missing_class_makes_no_claim_and_one_that_binds_at_once_is_named(
    namespace: Namespace,
) -> None:
    namespace.apply(example("cluster", storage={"className": namespace.name}))
    namespace.await_condition(DEMO, "Ready", "False", "StorageClassNotFound", namespace.name)
    assert namespace.names("pvc,statefulsets,secrets") == []

    binds_at_once = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "provisioner": "kubernetes.io/no-provisioner",
    }
    namespace.apply(named(binds_at_once, namespace.name))
    namespace.await_condition(
        DEMO, "StorageClassSuitable", "False", "BindsImmediately", namespace.name
    )
    eventually(lambda: len(namespace.names("pvc")) == 3)


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ({"affinity": {"nodeAffinity": {"requierd": {}}}}, "requierd"),
        ({"labels": {"not a label": "x"}}, "not a label"),
    ],
)
def test_pod_fields_that_kubernetes_refuses(namespace: Namespace, spec: dict, says: str) -> None:
    namespace.apply(example("cluster", **spec))
    namespace.await_condition(DEMO, "Ready", "False", "ApplyRefused", says)


def test_an_object_of_someone_else_is_not_taken_over(namespace: Namespace) -> None:
    namespace.kubectl("create", "configmap", "demo-settings", "--from-literal=mine=yes")
    namespace.apply(example("cluster"))
    namespace.await_condition(DEMO, "Ready", "False", "ApplyRefused", "ConfigMap demo-settings")
    assert namespace.get("configmap/demo-settings")["data"] == {"mine": "yes"}
