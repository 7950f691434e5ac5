"""Which listener a benchmark gets, and what its pods make of their mounts."""

import re

import pytest

from streamcluster_bench.request import requested_plan
from streamcluster_operator.benchmark.access import listener_for
from streamcluster_operator.benchmark.job import job, release
from streamcluster_operator.benchmark.turns import targets_of
from streamcluster_operator.benchmark.workload import workload_of
from streamcluster_operator.resources.benchmark import StreamBenchmarkSpec
from streamcluster_operator.resources.listeners import Listener
from tests.harness.pki import Authority
from tests.operator.test_benchmark_passes import MemoryKube
from tests.operator.test_builders import DEFAULTS, QUICK

PLAIN = {"name": "plain"}
APPS = {"name": "apps", "tls": True, "authentication": "scram-sha-256"}
MUTUAL = {"name": "mutual", "authentication": "tls"}
OUTSIDE = {"name": "outside", "type": "NodePort"}
SECRET = {"credentialsSecret": "bench"}


def cluster(*listeners, ready=True, **spec):
    told = [
        {"name": each.name, "type": each.type, "port": 9400, "tls": each.has_tls, "ready": ready}
        | {"authentication": each.method, "bootstrapServers": f"{each.name}:9400"}
        for each in map(Listener.model_validate, listeners)
    ]
    return {"spec": {"listeners": list(listeners), **spec}, "status": {"listeners": told}}


def spec_of(fields):
    return StreamBenchmarkSpec.model_validate({"cluster": "demo"} | fields)


@pytest.mark.parametrize(
    ("target", "fields", "expected"),
    [
        (cluster(APPS, PLAIN), {}, "plain"),
        (cluster(PLAIN, OUTSIDE, APPS), SECRET, "apps"),
        (cluster(APPS, OUTSIDE), SECRET | {"listener": "outside"}, "outside"),
        (cluster(PLAIN, authorization="acl"), {"listener": "plain"}, "plain"),
        (cluster(PLAIN, authorization="acl", superUsers=["User:ANONYMOUS"]), {}, "plain"),
        (
            cluster(APPS, ready=False),
            {},
            "Failed: .*apps.*needs cred.*add spec.credentialsSecret.*",
        ),
        (cluster(PLAIN, APPS, authorization="acl"), {}, "Failed: .*add spec.credentialsSecret.*"),
        (cluster(APPS, MUTUAL), SECRET, "Failed: .*apps, mutual.*add spec.listener"),
        (cluster(APPS), {"listener": "app"}, "Failed: spec.listener: .* has no app, only apps"),
        (cluster(APPS, ready=False), SECRET, "Waiting: the listener apps .* is not ready"),
    ],
)
def test_the_choice_of_listener(target, fields, expected):
    found = listener_for(spec_of(fields), target)
    assert re.fullmatch(expected, getattr(found, "name", 0) or f"{found.phase}: {found.message}")


def test_a_job_made_before_its_cluster_is_told_the_way_in_at_its_release(tmp_path):
    spec, bundle = spec_of(SECRET), Authority(tmp_path).pair.certificate
    made = job(QUICK, workload_of(spec, "shop"), DEFAULTS, "token", None)
    patch = release(made, workload_of(spec, "shop", listener_for(spec, cluster(APPS))))["spec"]
    annotations = patch["template"]["metadata"]["annotations"]
    secret = {"username": "bench", "password": "p", "sasl.mechanism": "PLAIN", "key": "private"}
    pod = made["spec"]["template"]["spec"]
    (container,) = pod["containers"]

    def content(item):
        if "fieldRef" in item:
            return annotations[item["fieldRef"]["fieldPath"].split("'")[1]]
        return (secret | {"ca.crt": bundle}).get(item["key"])

    for volume, mount in zip(pod["volumes"], container["volumeMounts"], strict=True):
        (folder := tmp_path / mount["mountPath"][1:]).mkdir(parents=True)
        for source in volume.get("projected", {"sources": [volume]})["sources"]:
            for kind in source.keys() & {"secret", "configMap", "downwardAPI"}:
                for item in filter(content, source[kind]["items"]):
                    (folder / item["path"]).write_text(content(item))
    pairs = list(zip(container["args"][::2], container["args"][1::2], strict=True))
    files, folders = (
        [tmp_path / value[1:] for flag, value in pairs if flag == wanted]
        for wanted in ("-f", "--credentials")
    )
    plan = requested_plan(files, credentials=folders)
    given = plan.credentials
    assert (plan.bootstrap, given.protocol, given.ca) == ("apps:9400", "SASL_SSL", bundle)
    assert (given.mechanism, given.username, given.password) == ("SCRAM-SHA-256", "bench", "p")
    assert not list(tmp_path.rglob("key"))


@pytest.mark.parametrize(
    "fields",
    [
        {"topicConfig": {"sasl.jaas.config": "marked7f3a"}},
        {"cluster": None, "bootstrapServers": "ada:marked7f3a@kafka:9092"},
    ],
)
def test_a_password_in_the_spec_does_not_reach_the_status(fields):
    with pytest.raises(ValueError, match=r"^spec: ") as refusal:
        workload_of(spec_of(fields), "shop")
    assert "marked7f3a" not in str(refusal.value)


def test_all_listeners_of_a_cluster_share_one_queue():
    by_address = targets_of({"bootstrapServers": "demo-bootstrap:9400"}, "shop")
    assert by_address == targets_of({"cluster": "demo"}, "shop")


async def test_a_run_waits_for_its_user_and_one_without_a_secret_fails_at_once():
    kube = MemoryKube()

    async def add(kind, name, **parts):
        await kube.create({"kind": kind, "metadata": {"name": name}, **parts})

    demo = cluster(APPS, brokers=3)
    demo["status"]["conditions"] = ready = [{"type": "Ready", "status": "True"}]
    await add("StreamCluster", "demo", **demo)
    await add("StreamUser", "bench", spec={"cluster": "demo"})
    await add("StreamBenchmark", "bare", spec={"cluster": "demo"})
    await add("StreamBenchmark", "secured", spec={"cluster": "demo"} | SECRET)
    (bare,) = await kube.passes("bare")
    assert (bare["phase"], "jobName" in bare) == ("Failed", False)
    (secured,) = await kube.passes("secured")
    assert (secured["message"], kube.released()) == ("StreamUser bench is not Ready: it is new", [])
    kube.objects["StreamUser", "bench"]["status"] = {"conditions": ready}
    await kube.passes("secured")
    assert kube.released() == ["secured"]
