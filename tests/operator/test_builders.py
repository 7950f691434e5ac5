from pathlib import Path
from typing import get_args

import pytest

from streamcluster_bench.spec import PresetName
from streamcluster_bench.specfile import read_spec
from streamcluster_broker.config.file import load_settings
from streamcluster_operator.benchmark.companions import companions
from streamcluster_operator.benchmark.job import job
from streamcluster_operator.benchmark.workload import Workload, workload_of
from streamcluster_operator.cluster import access
from streamcluster_operator.cluster.layout import Layout
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.services import services
from streamcluster_operator.cluster.settings import Setup, config_map
from streamcluster_operator.cluster.statefulset import shape_of, stateful_set
from streamcluster_operator.kinds import BENCHMARK, CLUSTER, Owner
from streamcluster_operator.options import Defaults
from streamcluster_operator.resources.benchmark import StreamBenchmarkSpec
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.crds import MAX_CLUSTER_NAME
from tests.operator.samples import broker, observed

OWNER = Owner(CLUSTER, "shop", "demo", "uid")
QUICK = Owner(BENCHMARK, "shop", "quick", "uid")
NAMED = Names("shop", "demo")
DEFAULTS = Defaults("image:1", image_pull_secrets=("from-chart",))


def built(live=None, restart="", founded=True, defaults=DEFAULTS, **given: object) -> dict:
    spec = ClusterSpec.model_validate(given)
    seen = observed(*map(broker, range(spec.brokers)), founded=founded)
    shape = shape_of(spec, seen, live, "local", restart)
    return stateful_set(OWNER, NAMED, spec, defaults, shape, Setup())


def broker_pod(**spec: object) -> dict:
    return built(**spec)["spec"]["template"]


def workload(**spec: object) -> Workload:
    return workload_of(StreamBenchmarkSpec.model_validate({"cluster": "demo"} | spec), "shop")


def benchmark_job(storage_class: str | None = None, **spec: object) -> dict:
    return job(QUICK, workload(**spec), DEFAULTS, "token", storage_class)["spec"]


def benchmark_pod(**spec: object) -> dict:
    return benchmark_job(**spec)["template"]


def test_the_broker_reads_the_settings_that_the_operator_writes(tmp_path: Path) -> None:
    spec = ClusterSpec(cpus=2, config={"log.retention.bytes": 4.5097156608e10})
    file = tmp_path / "settings.json"
    brokers = [broker(n) for n in range(3)]
    file.write_text(config_map(OWNER, NAMED, spec, Setup(), brokers)["data"]["demo-1.json"])
    settings = load_settings(file)
    assert (settings.broker_id, settings.shards) == (1, 2)
    assert settings.advertised_host == "demo-1.shop.svc"
    assert settings.seeds[2] == "demo-2.demo-peers.shop.svc:9192"
    assert settings.config["log.retention.bytes"] == 45097156608


def test_each_broker_service_has_every_shard_and_the_metrics() -> None:
    last = services(OWNER, NAMED, brokers=3, shards=2, doors=Layout().doors)[-1]["spec"]
    assert [port["port"] for port in last["ports"]] == [9092, 9093, 9300, 9301, 9293]
    assert last["selector"]["statefulset.kubernetes.io/pod-name"] == "demo-2"
    assert last["publishNotReadyAddresses"]


def test_the_longest_name_leaves_room_for_every_service() -> None:
    named = Names("shop", "a" * MAX_CLUSTER_NAME)
    made = services(OWNER, named, brokers=1000, shards=1, doors=())
    assert max(len(each["metadata"]["name"]) for each in made) <= 63


def test_brokers_are_guaranteed_and_apart_unless_isolation_is_none() -> None:
    apart = broker_pod(cpus=2)["spec"]
    amounts = {"cpu": "2", "memory": "1Gi"}
    assert [each["resources"] for each in apart["containers"]] == [
        {"requests": amounts, "limits": amounts}
    ]
    assert "requiredDuringSchedulingIgnoredDuringExecution" in apart["affinity"]["podAntiAffinity"]
    laptop = broker_pod(isolation="None")["spec"]
    assert "affinity" not in laptop
    assert laptop["containers"][0]["resources"]["requests"]["cpu"] == "100m"


def test_only_a_real_change_alters_the_template() -> None:
    template = broker_pod(config={"broker.session.timeout.ms": 6000})
    same = {"broker.session.timeout.ms": "6000", "log.retention.ms": 1}
    assert broker_pod(config=same, isolation="Required", deletionPolicy="Delete") == template
    assert broker_pod(config={"broker.session.timeout.ms": 7000}) != template


def test_scaling_restarts_only_brokers_that_still_wait_to_found_the_cluster() -> None:
    live = built()
    assert broker_pod(live=live, brokers=5) == live["spec"]["template"]
    assert broker_pod(live=live, brokers=5, founded=False) != live["spec"]["template"]


def test_a_new_operator_image_leaves_a_pinned_cluster_alone() -> None:
    newer = DEFAULTS._replace(image="image:2")
    assert broker_pod(image="mine", defaults=newer) == broker_pod(image="mine")
    assert broker_pod(defaults=newer) != broker_pod()


def test_only_a_new_value_of_the_restart_annotation_restarts() -> None:
    live = built(restart="monday")
    template = live["spec"]["template"]
    assert broker_pod(live=live, restart="monday") == broker_pod(live=live) == template
    assert broker_pod(live=live, restart="tuesday") != template


def test_no_pod_is_born_asking_for_a_restart() -> None:
    template = broker_pod(annotations={"streamcluster.io/restart": "now"})
    assert "streamcluster.io/restart" not in template["metadata"]["annotations"]


def test_new_brokers_wait_for_the_claim_template_of_the_new_size() -> None:
    live, larger = built(), {"brokers": 4, "storage": {"size": "20Gi"}}
    assert built(live=live, **larger) == live
    renewed = built(**larger)["spec"]
    assert renewed["replicas"] == 4
    assert renewed["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"] == "20Gi"


@pytest.mark.parametrize("build", [broker_pod, benchmark_pod])
def test_placement_reaches_the_pod(build) -> None:
    placed = {
        "nodeSelector": {"disk": "nvme"},
        "tolerations": [{"key": "nvme", "operator": "Exists", "tolerationSeconds": 0}],
        "priorityClassName": "high",
        "imagePullSecrets": [{"name": "mine"}],
    }
    managed_by = "app.kubernetes.io/managed-by"
    labels = {"team": "data", managed_by: "me"}
    template = build(**placed, image="image:2", labels=labels, annotations={"note": "$(x) é"})
    assert template["spec"].items() >= placed.items()
    assert template["spec"]["containers"][0]["image"] == "image:2"
    assert template["metadata"]["labels"]["team"] == "data"
    assert template["metadata"]["labels"][managed_by] == "streamcluster-operator"
    assert template["metadata"]["annotations"]["note"] == "$(x) é"
    assert build()["spec"]["imagePullSecrets"] == [{"name": "from-chart"}]


def test_a_users_anti_affinity_is_added_to_ours() -> None:
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    given = {"podAntiAffinity": {required: [{"topologyKey": "rack"}]}, "nodeAffinity": {"a": 1}}
    affinity = broker_pod(affinity=given)["spec"]["affinity"]
    keys = [term["topologyKey"] for term in affinity["podAntiAffinity"][required]]
    assert keys == ["rack", "kubernetes.io/hostname"]
    assert affinity["nodeAffinity"] == {"a": 1}


def test_the_secrets_have_no_owner_and_the_register_no_data() -> None:
    register, key = access.register(OWNER, NAMED), access.key_secret(OWNER, NAMED, "key")
    assert set(register) == {"apiVersion", "kind", "metadata"}
    assert "ownerReferences" not in register["metadata"] | key["metadata"]


def test_the_benchmark_reads_the_manifest_that_the_operator_writes(tmp_path: Path) -> None:
    template = benchmark_pod(rate=7, acks=-1, topicConfig={"retention.ms": 604800000})
    file = tmp_path / "benchmark.json"
    file.write_text(template["metadata"]["annotations"]["streamcluster.io/spec"])
    spec = read_spec(file)
    assert (spec.rate, spec.acks, spec.topic_config) == (7, "all", {"retention.ms": "604800000"})
    assert spec.bootstrap_servers == "demo-bootstrap.shop.svc:9092"


def test_a_long_run_gets_a_longer_deadline() -> None:
    assert benchmark_job()["activeDeadlineSeconds"] < 3600
    assert benchmark_job(duration="2h", rounds=3)["activeDeadlineSeconds"] > 6 * 3600


@pytest.mark.parametrize(
    ("spec", "seconds"),
    [
        ({"rates": [1000, 2000, 3000, 4000], "duration": "1h"}, 4 * 3600),
        ({"rate": "search", "searchTrial": "10m"}, 20 * 600),
        ({"rate": 100, "records": 1_000_000}, 10_000),
        ({"rate": "max", "records": 100_000_000}, 10_000),
        ({"rate": 1000, "recordSize": 1000, "backlog": 10**10}, 2 * 10_000),
    ],
)
def test_the_deadline_leaves_room_for_a_run_of_unknown_length(spec: dict, seconds: int) -> None:
    assert benchmark_job(**spec)["activeDeadlineSeconds"] > seconds


@pytest.mark.parametrize("preset", get_args(PresetName))
def test_every_preset_becomes_a_job(preset: str) -> None:
    workers = workload(preset=preset).plan.workers
    assert benchmark_job(preset=preset).get("completions", 1) == workers


def test_workers_find_their_leader_and_keep_apart() -> None:
    spec = {"workers": 3, "producers": 3, "consumers": 3}
    made = benchmark_job(**spec)
    assert (made["completionMode"], made["parallelism"]) == ("Indexed", 3)
    assert (made["backoffLimitPerIndex"], "backoffLimit" in made) == (0, False)
    pod = made["template"]["spec"]
    (service,) = (each for each in companions(QUICK, workload(**spec)) if each["kind"] == "Service")
    assert pod["subdomain"] == service["metadata"]["name"]
    assert f"quick-0.{pod['subdomain']}.shop.svc:9400" in pod["containers"][0]["args"]
    terms = pod["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    avoided = [each["podAffinityTerm"]["labelSelector"]["matchLabels"] for each in terms]
    assert avoided == [OWNER.selector(), QUICK.selector()]
    assert terms[0]["weight"] > terms[1]["weight"]


def test_a_run_may_touch_only_its_result_and_the_broker_of_its_fault() -> None:
    def rights(**spec: object) -> list:
        (role,) = (each for each in companions(QUICK, workload(**spec)) if each["kind"] == "Role")
        return [(r["verbs"], r["resources"], r["resourceNames"]) for r in role["rules"]]

    result = (["patch"], ["configmaps"], ["quick-result"])
    assert rights() == [result]
    assert rights(fault={"broker": 1, "at": "5s"}) == [result, (["delete"], ["pods"], ["demo-1"])]


def test_a_disk_run_gets_a_volume_and_no_brokers() -> None:
    pod = benchmark_pod(storage_class="nvme", preset="disk", storage={"size": "2Gi"})["spec"]
    claim = pod["volumes"][-1]["ephemeral"]["volumeClaimTemplate"]["spec"]
    assert (claim["storageClassName"], claim["resources"]["requests"]["storage"]) == ("nvme", "2Gi")
    (container,) = pod["containers"]
    options = dict(zip(container["args"][::2], container["args"][1::2], strict=True))
    assert options["--folder"] == container["volumeMounts"][-1]["mountPath"]
    assert "--credentials" not in options
