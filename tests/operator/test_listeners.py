"""Listeners, their Services and their addresses, through whole passes."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from streamcluster_broker.config.file import load_settings
from streamcluster_operator.certificates import issue, new_authority
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.tls import pem
from streamcluster_operator.kinds import secret_field
from streamcluster_operator.resources.crds import MAX_CLUSTER_NAME
from tests.operator.cluster_rig import Rig
from tests.operator.samples import secret

PLAIN = {"name": "plain"}
APPS = {"name": "apps", "tls": True, "authentication": "scram-sha-512"}
NODES = {"name": "nodes", "type": "NodePort"}
WORLD = {"name": "world", "type": "LoadBalancer"}
FROM_SHOP = [{"podSelector": {"matchLabels": {"app": "shop"}}}]
INSIDE = [f"demo-{n}.shop.svc" for n in (0, 1, 2, "bootstrap")]
THEIRS = new_authority("theirs", datetime.now(UTC), timedelta(days=99))


@pytest.fixture
def rig(monkeypatch) -> Rig:
    return Rig(monkeypatch)


def ports(rig: Rig) -> dict[str, int]:
    return {each["name"]: each["port"] for each in rig.resource["status"]["listeners"]}


def hosts(rig: Rig, listener: str) -> dict[int, str]:
    nodes = (rig.intent.addresses or {}).get(listener, {})
    return {node: host for node, (host, _) in nodes.items()}


def admitted(rig: Rig) -> dict[int, list | None]:
    ingress = rig.objects["NetworkPolicy", "demo"]["spec"]["ingress"]
    return {port["port"]: rule.get("from") for rule in ingress for port in rule["ports"]}


def supply(rig: Rig, names: list[str]) -> str:
    pair = issue(THEIRS, "kafka", datetime.now(UTC), timedelta(days=9), names)
    fields = {"tls.crt": pair.certificate, "tls.key": pair.key, "ca.crt": THEIRS.certificate}
    rig.put("Secret", "mine", **secret(**fields))
    return pair.certificate


def serving(rig: Rig) -> str:
    return secret_field(rig.objects["Secret", "demo-serving"], "tls.crt").decode()


async def test_an_empty_spec_has_the_plain_listener_and_no_certificate(rig: Rig) -> None:
    await rig.want()
    assert rig.resource["status"]["bootstrapServers"] == "demo-bootstrap.shop.svc:9092"
    assert rig.names("Secret") == {"demo-key", "demo-register"}
    listeners = [(each.name, each.port, each.protocol) for each in rig.settings("demo-0").listeners]
    assert listeners == [("operator", 9300, "SASL_PLAINTEXT"), ("plain", 9092, "PLAINTEXT")]
    assert rig.condition("ListenersReady")[0] == "Listening"


async def test_a_port_stays_whatever_becomes_of_the_others_or_the_resource(rig: Rig) -> None:
    a, b, c = ({"name": name} for name in "abc")
    await rig.want(listeners=[a, b])
    await rig.want(listeners=[b, a])
    assert (ports(rig), rig.restarted) == ({"a": 9400, "b": 9500}, [])
    assert rig.resource["status"]["bootstrapServers"].endswith(":9500")
    await rig.want(listeners=[c, PLAIN, b])
    assert ports(rig) == {"c": 9600, "plain": 9092, "b": 9500}

    for key, each in list(rig.objects.items()):
        if key[0] in ("Pod", "StreamCluster") or each["metadata"].get("ownerReferences"):
            del rig.objects[key]
    rig.create_resource()
    await rig.want(listeners=[c, b])
    assert ports(rig) == {"c": 9600, "b": 9500}
    await rig.want(listeners=[c | {"port": 9500}, b])
    reason, message = rig.condition("UpToDate")
    assert reason == "InvalidSpec" and "c asks for port 9500, which b has" in message


async def test_until_it_restarts_a_pod_keeps_its_ports_peers_and_settings(rig: Rig) -> None:
    await rig.want(listeners=[PLAIN | {"allowFrom": FROM_SHOP}])
    before = rig.settings("demo-0")
    rig.may_evict = False
    await rig.want(listeners=[APPS])
    assert rig.settings("demo-0") == before
    assert rig.ports("demo-bootstrap") == [9092, 9400]
    assert rig.ports("demo-0") == [9092, 9400, 9300, 9293]
    assert (admitted(rig)[9092], admitted(rig)[9400]) == (FROM_SHOP, None)
    assert rig.condition("ListenersReady")[0] == "NotListening"

    rig.may_evict = True
    await rig.settle()
    assert rig.restarted == ["demo-1", "demo-0", "demo-2"]
    assert (rig.ports("demo-bootstrap"), 9092 in admitted(rig)) == ([9400], False)
    assert [each.protocol for each in rig.settings("demo-0").listeners] == ["SASL_SSL"] * 2
    assert rig.condition("UpToDate")[0] == "UpToDate"


@pytest.mark.parametrize(
    "change", [{"authorization": "acl"}, {"superUsers": ["User:a"]}, {"tls": {}}]
)
async def test_what_a_broker_reads_once_is_rolled_out(rig: Rig, change: dict) -> None:
    await rig.want()
    before = rig.settings("demo-0")
    await rig.want(**change)
    assert len(rig.restarted) == 3 and rig.settings("demo-0") != before


async def test_the_broker_accepts_the_fullest_settings(rig: Rig, tmp_path: Path) -> None:
    kinds = ["none", "plain", "tls", "scram-sha-256", "scram-sha-512"]
    listeners = [{"name": f"l{n}", "authentication": kind} for n, kind in enumerate(kinds)]
    await rig.want(cpus=64, memory="64Gi", listeners=[*listeners, PLAIN, NODES])
    (file := tmp_path / "settings.json").write_text(rig.settings_text("demo-1"))
    read = {each.name: each for each in load_settings(file).listeners}
    assert [name for name, each in read.items() if each.declared_only] == ["l2"]
    assert [name for name, each in read.items() if each.await_addresses] == ["nodes"]
    assert (read["nodes"].protocol, read["l1"].protocol) == ("SASL_SSL", "SASL_SSL")
    named = [
        each["name"] for each in rig.objects["Pod", "demo-1"]["spec"]["containers"][0]["ports"]
    ]
    assert len(set(named)) == len(named) and max(map(len, named)) <= 15


async def test_no_pod_mounts_an_authoritys_key(rig: Rig) -> None:
    await rig.want(listeners=[APPS], deletionPolicy="Delete")
    volumes = rig.objects["Pod", "demo-0"]["spec"]["volumes"]
    mounted = {each["secret"]["secretName"] for each in volumes if "secret" in each}
    assert mounted == {"demo-key", "demo-serving"}
    given, kept = rig.objects["Secret", "demo-serving"], rig.objects["Secret", "demo-authority"]
    keys = [name for name in given["data"] if b"PRIVATE" in secret_field(given, name)]
    assert keys == ["tls.key"] and not pem.lacking(serving(rig), INSIDE)
    assert kept["metadata"]["ownerReferences"]
    await rig.want(listeners=[APPS])
    assert not kept["metadata"]["ownerReferences"]


async def test_a_node_port_is_advertised_once_the_broker_has_the_name(rig: Rig) -> None:
    await rig.want(cpus=2, listeners=[NODES | {"brokers": [{"id": 1, "nodePort": 31000}]}])
    assert hosts(rig, "nodes") == {}
    assert "waits for its kubelet" in rig.condition("ListenersReady")[1]
    rig.refresh_mounts()
    await rig.settle()
    told = rig.intent.addresses["nodes"]
    assert (len(told), told[1], told[1001]) == (6, ("10.0.0.1", 31000), ("10.0.0.1", 31001))
    port = rig.objects["Service", "demo-nodes-bootstrap"]["spec"]["ports"][0]["nodePort"]
    servers = rig.resource["status"]["bootstrapServers"]
    assert servers == ",".join(f"10.0.0.{n}:{port}" for n in range(3))

    rig.address_node(1, InternalIP="10.0.0.1", ExternalIP="203.0.113.1")
    await rig.settle()
    assert hosts(rig, "nodes")[1] == "10.0.0.1"
    assert not pem.lacking(serving(rig), ["10.0.0.1", "203.0.113.1"])
    rig.refresh_mounts()
    await rig.settle()
    assert (hosts(rig, "nodes")[1001], rig.restarted) == ("203.0.113.1", [])
    assert rig.condition("UpToDate")[0] == "UpToDate"


async def test_a_certificate_that_arrives_within_its_pass_is_accepted(rig: Rig) -> None:
    await rig.want(listeners=[APPS])
    before, rig.has_prompt_kubelets = serving(rig), True
    rig.resource["metadata"]["annotations"] = {"streamcluster.io/renew-certificate": "now"}
    await rig.want(listeners=[APPS], config={"log.retention.ms": 5})
    assert rig.mounted["demo-0"] == serving(rig) != before


async def test_a_new_broker_gets_no_partitions_before_its_load_balancer(rig: Rig) -> None:
    listeners = [WORLD | {"tls": False}]
    await rig.want(listeners=listeners)
    assert "bootstrapServers" not in rig.resource["status"]
    for whose in (0, 1, 2, "bootstrap"):
        rig.balance(f"demo-world-{whose}", hostname=f"lb-{whose}.example.com")
    await rig.settle()
    await rig.want(listeners=listeners, brokers=4)
    waiting = "listener world: the Service demo-world-3 has no load balancer yet"
    assert (rig.intent.brokers, rig.condition("UpToDate")) == (3, ("WaitingForAddress", waiting))
    rig.balance("demo-world-3", ip="203.0.113.3")
    await rig.settle()
    assert (rig.intent.brokers, rig.intent.addresses["world"][3]) == (4, ("203.0.113.3", 9400))
    assert rig.resource["status"]["bootstrapServers"] == "lb-bootstrap.example.com:9400"


async def test_overrides_reach_the_services_and_the_addresses(rig: Rig) -> None:
    world = WORLD | {
        "host": "kafka-{broker}.example.com",
        "annotations": {"dns": "kafka-{broker}.example.com", "tier": "a"},
        "sourceRanges": ["203.0.113.0/24"],
        "bootstrap": {"host": "kafka.example.com", "annotations": {"dns": "kafka.example.com"}},
        "brokers": [{"id": 2, "host": "odd.example.com", "annotations": {"tier": "b"}}],
    }
    await rig.want(listeners=[world])
    last, first = (rig.objects["Service", f"demo-world-{each}"] for each in (2, "bootstrap"))
    assert last["metadata"]["annotations"] == {"dns": "kafka-2.example.com", "tier": "b"}
    assert first["metadata"]["annotations"] == {"dns": "kafka.example.com", "tier": "a"}
    assert last["spec"]["loadBalancerSourceRanges"] == ["203.0.113.0/24"]
    for whose in (0, 1, 2, "bootstrap"):
        rig.balance(f"demo-world-{whose}", ip="203.0.113.9")
    await rig.settle()
    names = ["kafka-0.example.com", "kafka-1.example.com", "odd.example.com"]
    assert list(hosts(rig, "world").values()) == names  # with no wait for a kubelet
    assert rig.resource["status"]["bootstrapServers"] == "kafka.example.com:9400"


@pytest.mark.parametrize("after", [PLAIN, {"name": "nodes"}])
async def test_the_way_from_outside_goes_with_the_last_pod_that_has_it(rig: Rig, after) -> None:
    await rig.want(listeners=[NODES | {"tls": False}])
    services, told = rig.names("Service"), rig.intent.addresses
    rig.may_evict = False
    await rig.want(listeners=[after])
    assert (rig.names("Service"), rig.intent.addresses) == (services, told)
    rig.may_evict = True
    await rig.settle()
    assert not [name for name in rig.names("Service") if "nodes" in name]
    assert rig.intent.addresses == {}


async def test_a_port_that_was_opened_for_the_inside_is_not_reached_from_outside(rig: Rig) -> None:
    await rig.want()
    rig.may_evict = False
    await rig.want(listeners=[PLAIN | {"type": "NodePort"}])
    (port,) = rig.objects["Service", "demo-plain-0"]["spec"]["ports"]
    offered = rig.objects["Pod", "demo-0"]["spec"]["containers"][0]["ports"]
    assert isinstance(port["targetPort"], str)
    assert port["targetPort"] not in [each["name"] for each in offered]
    assert hosts(rig, "plain") == {}


async def test_the_policy_admits_to_each_port_only_who_must_come(rig: Rig) -> None:
    await rig.want(cpus=2, networkPolicy={"metricsFrom": FROM_SHOP})
    brokers, rules = (
        {"podSelector": {"matchLabels": {"streamcluster.io/cluster": "demo"}}},
        admitted(rig),
    )
    (operator,) = rules[9292]
    assert operator["namespaceSelector"]["matchLabels"] == {"kubernetes.io/metadata.name": "system"}
    assert sorted(rules) == [9092, 9093, 9192, 9193, 9292, 9293, 9300, 9301]
    assert (rules[9193], rules[9301], rules[9093]) == ([brokers], [operator, brokers], None)
    assert (rules[9293][0], rules[9293][-1]) == (brokers, FROM_SHOP[0])
    await rig.want(cpus=2, networkPolicy={"enabled": False})
    assert (rig.names("NetworkPolicy"), rig.restarted) == (set(), [])


async def test_a_users_secret_is_awaited_and_never_replaced_by_a_worse_one(rig: Rig) -> None:
    spec = {"listeners": [APPS], "tls": {"secretName": "mine"}}
    await rig.want(**spec)
    assert rig.condition("Ready") == ("SecretMissing", "there is no Secret mine in this namespace")
    supply(rig, INSIDE[1:])
    await rig.settle()
    assert "Secret mine lacks demo-0.shop.svc" in rig.condition("UpToDate")[1]
    assert not rig.names("StatefulSet")
    good = supply(rig, INSIDE)
    await rig.settle()
    assert (serving(rig), rig.condition("UpToDate")[0]) == (good, "UpToDate")
    assert rig.objects["ConfigMap", "demo-ca"]["data"] == {"ca.crt": THEIRS.certificate}

    supply(rig, INSIDE[1:])
    await rig.settle()
    assert (serving(rig), rig.condition("CertificatesValid")[0]) == (good, "NameMissing")
    del rig.objects["Secret", "mine"]
    await rig.want(**spec, memory="2Gi")
    assert (rig.condition("CertificatesValid")[0], len(rig.restarted)) == ("SecretMissing", 3)
    await rig.want(**spec, memory="2Gi", brokers=4)
    assert (rig.condition("UpToDate")[0], len(rig.names("Pod"))) == ("NameMissing", 3)
    await rig.want(**spec | {"listeners": [APPS | {"host": "k{broker}.example.com"}]})
    assert (rig.condition("UpToDate")[0], len(rig.restarted)) == ("NameMissing", 3)


async def test_an_authority_that_is_damaged_or_not_ours_is_left_alone(rig: Rig) -> None:
    foreign = rig.put("Secret", "demo-authority", **secret(theirs="x"))
    before = json.dumps(foreign)
    await rig.want(listeners=[APPS], deletionPolicy="Delete")
    assert (rig.condition("UpToDate")[0], json.dumps(foreign)) == ("ApplyRefused", before)
    foreign["metadata"]["labels"] = {"streamcluster.io/cluster": "demo"}
    await rig.settle()
    assert rig.condition("UpToDate")[0] == "AuthorityUnreadable"
    assert list(foreign["data"]) == ["theirs"]


async def test_with_etcd_the_brokers_get_its_secret_and_no_register(rig: Rig) -> None:
    await rig.want(etcd={"endpoints": ["https://etcd:2379"], "secretName": "etcd"})
    assert rig.condition("Ready") == ("EtcdSecretUnusable", "Secret etcd is not there")
    rig.put("Secret", "etcd", **secret(username="kafka\n"))
    await rig.settle()
    assert "both username and password" in rig.condition("Ready")[1]
    rig.put("Secret", "etcd", **secret(username="kafka\n", password="hunter2", **{"ca.crt": "x"}))
    await rig.settle()
    store = rig.settings("demo-0").store
    assert (store.prefix, store.username, store.cert_file) == (
        "/streamcluster/shop/demo",
        "kafka",
        None,
    )
    mount = rig.objects["Pod", "demo-0"]["spec"]["containers"][0]["volumeMounts"][-1]
    assert store.password_file == f"{mount['mountPath']}/password"
    assert "hunter2" not in rig.settings_text("demo-0")
    assert (rig.names("Secret"), rig.names("Role")) == ({"etcd", "demo-key"}, set())


def test_the_longest_names_give_distinct_services_that_fit() -> None:
    clusters = [Names("shop", "a" * (MAX_CLUSTER_NAME - 1) + end) for end in "bc"]
    made = [each.external("l" * 11, whose) for each in clusters for whose in (None, 0, 999)]
    assert len(set(made)) == 6 and max(map(len, made)) == 63
