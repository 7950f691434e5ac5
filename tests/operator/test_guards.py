"""What someone who may only create our resources cannot get through them."""

import copy

import pytest

from streamcluster_operator.cluster.names import Names
from streamcluster_operator.kinds import BENCHMARK, JOB, SECRET
from streamcluster_operator.resources.benchmark import StreamBenchmarkSpec
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.crds import benchmark_crd, cluster_crd, topic_crd, user_crd
from streamcluster_operator.resources.model import parse
from streamcluster_operator.resources.placement import Placement
from streamcluster_operator.resources.user import name_fault
from tests.operator.cluster_rig import Rig
from tests.operator.test_benchmark_passes import MemoryKube
from tests.operator.test_crds import fields

SMUGGLED = {"hostNetwork": True, "volumes": [{"hostPath": {"path": "/"}}]}
PLACED = {
    "image": "theirs:1",
    "imagePullSecrets": [{"name": "registry"}],
    "nodeSelector": {"pool": "a"},
    "tolerations": [{"operator": "Exists"}],
    "affinity": dict.fromkeys(("nodeAffinity", "podAffinity", "podAntiAffinity"), SMUGGLED),
    "priorityClassName": "high",
    "labels": {"app.kubernetes.io/component": "operator"},
    "annotations": {"example.com/team": "a"},
}
POD_FIELDS = {
    *("affinity", "imagePullSecrets", "nodeSelector", "tolerations", "priorityClassName"),
    *("containers", "volumes", "serviceAccountName", "securityContext", "enableServiceLinks"),
    *("restartPolicy", "subdomain", "terminationGracePeriodSeconds", "topologySpreadConstraints"),
}
SPECS = pytest.mark.parametrize(
    ("model", "base"), [(ClusterSpec, {}), (StreamBenchmarkSpec, {"cluster": "demo"})]
)


def assert_confined(template: dict, account: str) -> None:
    pod = template["spec"]
    (container,) = pod["containers"]
    assert pod.keys() <= POD_FIELDS
    assert pod["serviceAccountName"] == account
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert not any("hostPort" in port for port in container.get("ports", ()))
    kinds = {kind for volume in pod["volumes"] for kind in volume}
    assert kinds <= {"name", "configMap", "secret", "downwardAPI", "emptyDir", "ephemeral"}
    assert template["metadata"]["labels"]["app.kubernetes.io/component"] != "operator"


def rights(objects: dict) -> list[tuple]:
    roles = [each for (kind, _), each in objects.items() if kind == "Role"]
    return [(*r["resources"], *r["resourceNames"], *r["verbs"]) for e in roles for r in e["rules"]]


async def benchmarked(kube: MemoryKube, **spec: object) -> dict:
    await kube.create({"kind": BENCHMARK.name, "metadata": {"name": "a"}, "spec": spec})
    (status,) = await kube.passes("a")
    return status


def test_these_tests_set_every_field_that_is_passed_on_to_a_pod() -> None:
    assert PLACED.keys() == {field.alias for field in Placement.model_fields.values()}


async def test_a_broker_is_confined_whatever_its_spec(monkeypatch) -> None:
    rig = Rig(monkeypatch)
    await rig.want(**PLACED, tls={})
    assert_confined(rig.objects["StatefulSet", "demo"]["spec"]["template"], "demo-broker")
    assert rights(rig.objects) == [("secrets", "demo-register", "get", "patch")]
    assert {each["metadata"].get("namespace", "shop") for each in rig.objects.values()} == {"shop"}
    assert all(name_fault(name) for name in rig.names("Secret")), "a user could take its name"


async def test_a_benchmark_is_confined_whatever_its_spec() -> None:
    kube = MemoryKube()
    await benchmarked(kube, **PLACED, bootstrapServers="kafka.example.com", workers=2)
    assert_confined(kube.objects[JOB.name, "a"]["spec"]["template"], "a-runner")
    assert rights(kube.objects) == [("configmaps", "a-result", "patch")]


@SPECS
@pytest.mark.parametrize(
    ("spec", "says"),
    [
        *(
            ({"annotations": {name: "unconfined"}}, "could loosen")
            for name in (
                "container.apparmor.security.beta.kubernetes.io/broker",
                "seccomp.security.alpha.kubernetes.io/pod",
                "io.kubernetes.cri-o.Devices",
                "cdi.k8s.io/disk",
                "mounts.nri.io/container.broker",
                "sidecar.istio.io/userVolumeMount",
            )
        ),
        ({"labels": {"streamcluster.io/cluster": "demo"}}, "the operator's to set"),
        *(
            ({field: {}}, "no such field")
            for field in ("volumes", "securityContext", "serviceAccountName", "env", "nodeName")
        ),
        ({"storage": {"hostPath": "/"}}, "no such field"),
        ({"imagePullSecrets": [{"name": "a", "namespace": "b"}]}, "no such field"),
    ],
)
def test_a_spec_that_asks_for_more_is_refused(model, base: dict, spec: dict, says: str) -> None:
    with pytest.raises(ValueError, match=says):
        parse(model, base | spec, "spec")


def leaves(node: dict, path: str = ""):
    node = node.get("items", node)
    yield path, node
    for name, child in node.get("properties", {}).items():
        yield from leaves(child, f"{path}.{name}")


@pytest.mark.parametrize("crd", [cluster_crd, benchmark_crd, topic_crd, user_crd])
def test_no_field_can_name_a_secret_elsewhere(crd) -> None:
    for path, node in leaves(fields(crd())["spec"]):
        assert not path.lower().endswith("namespace")
        if node.get("type") == "string" and "A Secret in" in node.get("description", ""):
            assert node["pattern"] == r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", path


def test_a_name_cannot_lead_out_of_its_namespace() -> None:
    path = SECRET.path("shop", "../../other/secrets/a?b")
    assert path == "/api/v1/namespaces/shop/secrets/..%2F..%2Fother%2Fsecrets%2Fa%3Fb"


NAMED = Names("shop", "demo")


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *(("Secret", name) for name in (NAMED.key, NAMED.register, NAMED.authority, NAMED.serving)),
        *((kind, NAMED.account) for kind in ("ServiceAccount", "Role", "RoleBinding")),
        ("ConfigMap", NAMED.settings),
    ],
)
async def test_a_cluster_takes_nothing_that_only_has_its_name(monkeypatch, kind, name) -> None:
    rig = Rig(monkeypatch)
    theirs = copy.deepcopy(rig.put(kind, name, data={"key": "cHJlY2lvdXM="}))
    await rig.want(deletionPolicy="Delete", tls={})
    assert rig.condition("UpToDate")[0] == "ApplyRefused"
    assert (rig.objects[kind, name], rig.names("StatefulSet")) == (theirs, set())


@pytest.mark.parametrize("kind", ["ServiceAccount", "Role", "RoleBinding"])
async def test_a_benchmark_does_not_run_as_someone_else(kind: str) -> None:
    kube = MemoryKube()
    await kube.create({"kind": kind, "metadata": {"name": "a-runner"}})
    status = await benchmarked(kube, bootstrapServers="kafka.example.com")
    assert (status["phase"], "belongs to something else" in status["message"]) == ("Failed", True)
    assert kube.released() == []
