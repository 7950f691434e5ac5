"""Upgrading, doubling, confining and removing the operator."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from e2e.kube import CHART, ROOT, CommandError, Namespace, eventually, example, named
from e2e.nodes import ON_PLAIN_NODE, PLAIN_NODE, new_disk, offer

DEMO = "streamcluster/demo"
IDLE = example("cluster", storage={"className": "absent"})
OPERATOR_PODS = ("pods", "--selector=app.kubernetes.io/component=operator")


@pytest.fixture(autouse=True)
def _restore_release(operator: Namespace, chart_values: dict) -> Iterator[None]:
    yield
    install(operator, chart_values)


def install(operator: Namespace, values: dict, chart: Path = CHART) -> None:
    operator.helm("upgrade", "--install", "streamcluster", chart, "--wait", values=values)
    eventually(lambda: len(operator.get(*OPERATOR_PODS)["items"]) == values.get("replicas", 1))


def uninstall(operator: Namespace) -> None:
    operator.helm("uninstall", "streamcluster")
    eventually(lambda: operator.get(*OPERATOR_PODS)["items"] == [])


def test_an_upgrade_brings_a_new_crd_field(
    operator: Namespace, chart_values: dict, namespace: Namespace, tmp_path: Path
) -> None:
    newer = example("cluster", novelty="yes")
    with pytest.raises(CommandError, match="unknown field"):
        namespace.apply(newer, dry_run=True)
    chart = shutil.copytree(CHART, tmp_path / "chart")
    crd = chart / "templates/crds/streamclusters.yaml"
    field = "              isolation:\n"
    crd.write_text(
        crd.read_text().replace(field, f"{field[:14]}novelty: {{type: string}}\n{field}")
    )
    install(operator, chart_values, chart)
    eventually(lambda: namespace.apply(newer, dry_run=True))


def test_uninstalling_leaves_clusters_and_hangs_no_namespace(
    operator: Namespace, chart_values: dict, namespace: Namespace
) -> None:
    storage = offer(namespace, [new_disk(PLAIN_NODE)])
    namespace.apply(
        example("cluster", brokers=1, replicationFactor=1, storage=storage, **ON_PLAIN_NODE)
    )
    namespace.await_condition(DEMO, "Ready")
    everything = "streamclusters,pvc,pv,storageclasses,secrets,services"
    pods, kept = namespace.broker_uids(), namespace.names(everything)

    uninstall(operator)
    assert namespace.names(everything) == kept
    namespace.kubectl("delete", "service/demo-bootstrap")
    install(operator, chart_values)
    eventually(lambda: namespace.names(everything) == kept)
    namespace.patch(DEMO, isolation="Required")
    namespace.await_condition(DEMO, "UpToDate")
    assert namespace.broker_uids() == pods

    uninstall(operator)
    namespace.kubectl("delete", "namespace", namespace.name, "--timeout=180s")


def test_one_of_two_operators_acts_and_the_other_takes_over(
    operator: Namespace, chart_values: dict, namespace: Namespace
) -> None:
    install(operator, chart_values | {"replicas": 2})

    def the_acting_pod() -> str:
        pods = [pod["metadata"]["name"] for pod in operator.get(*OPERATOR_PODS)["items"]]
        path = f"/api/v1/namespaces/{operator.name}/pods/{{}}:8080/proxy/healthz"
        says = {operator.kubectl("get", "--raw", path.format(pod)): pod for pod in pods}
        assert sorted(says) == ["acting", "standing by"]
        return says["acting"]

    first = eventually(the_acting_pod)
    operator.kubectl("delete", "pod", first)
    namespace.apply(IDLE)
    namespace.await_condition(DEMO, "Ready", "False", "StorageClassNotFound")
    assert eventually(the_acting_pod) != first


def test_the_operator_can_be_confined_to_namespaces(
    operator: Namespace, chart_values: dict, namespace: Namespace, shared: Namespace
) -> None:
    install(operator, chart_values | {"watchNamespaces": [namespace.name]})
    shared.apply(IDLE)
    namespace.apply(example("cluster", tolerations=[]), named(IDLE, "idle"))
    namespace.await_condition(DEMO, "Ready", "False", "Unschedulable")
    assert "status" not in shared.get(DEMO)
    account = f"--as=system:serviceaccount:{operator.name}:streamcluster-operator"
    with pytest.raises(CommandError, match="Forbidden"):
        shared.get("secret/any", account)
    assert "ERROR" not in operator.kubectl("logs", "deployment/streamcluster-operator")


def test_the_documented_removal_leaves_nothing(
    operator: Namespace, chart_values: dict, namespace: Namespace
) -> None:
    storage = offer(namespace, [new_disk(PLAIN_NODE)])
    single = {"brokers": 1, "replicationFactor": 1}
    namespace.apply(example("cluster", **single, storage=storage, **ON_PLAIN_NODE))
    namespace.await_condition(DEMO, "Ready")

    namespace.patch(DEMO, deletionPolicy="Delete")
    namespace.kubectl("wait", DEMO, "--for=jsonpath={.status.deletionPolicy}=Delete")
    namespace.kubectl("delete", DEMO)
    uninstall(operator)
    namespace.kubectl("delete", "--filename", ROOT / "crds")
    eventually(lambda: namespace.names("pods,pvc,secrets,services,statefulsets,crds") == [])
    namespace.kubectl("delete", "pv,storageclass", "-l", "app.kubernetes.io/name=streamcluster")
    assert namespace.names("pv") == []
    assert [name for name in namespace.names("clusterroles") if "streamcluster" in name] == []
