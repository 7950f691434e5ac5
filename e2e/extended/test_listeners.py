"""Listeners and certificates of one cluster, changed under load. Each test builds on the last."""

import base64
import ipaddress
import secrets
import socket
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka import KafkaError, Producer
from confluent_kafka.admin import (
    AdminClient,
    ConfigResource,
    NewTopic,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from e2e.demo import DEMO, settle
from e2e.kube import Manifest, Namespace, eventually, example
from e2e.nodes import DEDICATED, ON_KIND, PINNING_NODES, PLAIN_NODE, new_disk, offer
from e2e.nodes import PLAIN as PLAIN_TAINT
from streamcluster_operator.certificates import issue, new_authority
from tests.harness.load import Load

pytestmark = pytest.mark.skipif(ON_KIND, reason="kind's Services cannot be reached from outside")

PARTITIONS = 6
PASSWORD = secrets.token_hex(8)
SECURE = example("secure", tolerations=[DEDICATED, PLAIN_TAINT])["spec"]
APPS, OUTSIDE = SECURE["listeners"]
PLAIN = {"name": "plain"}
WORLD = {"name": "world", "type": "LoadBalancer", "annotations": {"example.com/of": "{broker}"}}
DELAY_SECONDS = 20
NODES = {0, 1, 2, 1000, 1001, 1002}


@pytest.fixture(scope="module")
def demo(shared: Namespace) -> Namespace:
    storage = offer(shared, [new_disk(node) for node in (*PINNING_NODES, PLAIN_NODE)])
    # A node has one CPU to pin, so two shards must share.
    shared.apply(example("cluster", storage=storage, cpus=2, isolation="None"))
    settle(shared)
    admin = AdminClient({"bootstrap.servers": servers(shared, "plain")})
    scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    users = [UserScramCredentialUpsertion(n, scram, PASSWORD.encode()) for n in ("admin", "guest")]
    for answer in admin.alter_user_scram_credentials(users).values():
        answer.result(60)
    return shared


def servers(demo: Namespace, listener: str) -> str:
    listed = demo.get(DEMO)["status"]["listeners"]
    return next(each["bootstrapServers"] for each in listed if each["name"] == listener)


def bundle(demo: Namespace) -> str:
    return demo.get("configmap/demo-ca")["data"]["ca.crt"]


def login(demo: Namespace, listener: str, user: str = "admin") -> Manifest:
    return {
        "bootstrap.servers": servers(demo, listener),
        "security.protocol": "SASL_SSL",
        "ssl.ca.pem": bundle(demo),
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": user,
        "sasl.password": PASSWORD,
        "log_level": 0,
    }


@contextmanager
def loaded(client: Manifest) -> Iterator[Load]:
    """Fails if a send fails, or a record is lost, repeated or out of order."""
    topic, admin = f"load-{secrets.token_hex(3)}", AdminClient(client)
    admin.create_topics([NewTopic(topic, PARTITIONS, 3)])[topic].result(60)
    patient = client | {"socket.connection.setup.timeout.ms": 10_000, "socket.timeout.ms": 10_000}
    options = {"rate": 100, "tick_seconds": 0.1, "client_config": patient}
    with Load(client["bootstrap.servers"], topic, PARTITIONS, **options) as load:
        load.wait_for_progress(20)
        yield load
        load.wait_for_progress(20)
        load.check()


def hurry_kubelets(demo: Namespace) -> None:
    """Any change to a pod makes its kubelet refresh the Secrets now, and not within a minute."""
    pods = ("pods", "--selector=streamcluster.io/cluster", "--overwrite")
    demo.kubectl("annotate", *pods, f"example.com/poke={secrets.token_hex(4)}")


def await_hurried(demo: Namespace, name: str, reason: str) -> None:
    def check() -> None:
        hurry_kubelets(demo)
        assert (found := demo.condition(DEMO, name))["reason"] == reason, found

    eventually(check, seconds=300)


def shown(namespace: str, trusted: str) -> set[str]:
    """The serial numbers of the certificates that all the shards of `apps` show."""
    context, found = ssl.create_default_context(cadata=trusted), set()
    for node in NODES:
        host, port = f"demo-{node % 1000}.{namespace}.svc", 9400 + node // 1000
        with (
            socket.create_connection((host, port), 30) as plain,
            context.wrap_socket(plain, server_hostname=host) as secured,
        ):
            found.add(secured.getpeercert()["serialNumber"])
    return found


@contextmanager
def newcomers(demo: Namespace) -> Iterator[set[str]]:
    """Open connections outlast any certificate, so this makes new ones all the time.

    It trusts the bundle of one round earlier, as a client does that is a little slow.
    """
    stop, serials = threading.Event(), set()

    def connect() -> None:
        trusted = bundle(demo)
        while not stop.is_set():
            trusted, earlier = bundle(demo), trusted
            serials.update(shown(demo.name, earlier))
            stop.wait(1)
        serials.update(shown(demo.name, trusted))

    with ThreadPoolExecutor(1) as threads:
        job = threads.submit(connect)
        try:
            eventually(lambda: bool(serials) or job.done())
            yield serials
        finally:
            stop.set()
        job.result()


def advertised(client: Manifest) -> dict[int, str]:
    brokers = AdminClient(client).list_topics(timeout=60).brokers
    return {node: f"{each.host}:{each.port}" for node, each in brokers.items()}


def test_secure_listeners_are_added_under_load(demo: Namespace) -> None:
    with loaded({"bootstrap.servers": servers(demo, "plain")}):
        demo.patch(DEMO, listeners=[PLAIN, APPS, OUTSIDE, WORLD])
        demo.await_condition(DEMO, "ListenersReady", "False", "AddressPending", "listener world")
        demo.await_condition(DEMO, "UpToDate", "False", "WaitingForAddress", "no load balancer yet")
    assert servers(demo, "apps") == f"demo-bootstrap.{demo.name}.svc:9400"


def test_a_load_balancer_is_advertised_once_it_has_an_address(demo: Namespace) -> None:
    pods = demo.broker_uids()
    # The testbed routes the Services' range to kube-proxy, which hands out its low end last.
    first = ipaddress.ip_address(
        Namespace("default").get("service/kubernetes")["spec"]["clusterIP"]
    )
    for offset, whose in enumerate((0, 1, 2, "bootstrap")):
        status = f"status: {{loadBalancer: {{ingress: [{{ip: {first + 100 + offset}}}]}}}}"
        service = f"service/demo-world-{whose}"
        demo.kubectl("patch", service, "--subresource=status", "--type=merge", "--patch", status)
        assert demo.get(service)["metadata"]["annotations"]["example.com/of"] == str(whose)
    await_hurried(demo, "ListenersReady", "Listening")
    assert servers(demo, "world") == f"{first + 103}:9600"
    with loaded(client := login(demo, "world")):
        addresses = {n: f"{first + 100 + n % 1000}:{9600 + n // 1000}" for n in NODES}
        assert advertised(client) == addresses
    assert demo.broker_uids() == pods


def test_a_client_outside_the_pod_network_reaches_every_shard_by_node_ports(
    demo: Namespace,
) -> None:
    expected = {}
    for broker, pod in enumerate(demo.brokers()):
        ports = demo.get(f"service/demo-outside-{broker}")["spec"]["ports"]
        for shard, port in enumerate(ports):
            expected[broker + 1000 * shard] = f"{pod['status']['hostIP']}:{port['nodePort']}"
    with loaded(client := login(demo, "outside")) as load:
        assert advertised(client) == expected
        topic = AdminClient(client).list_topics(load.topic, 60).topics[load.topic]
        assert {each.leader for each in topic.partitions.values()} == NODES


def test_acls_come_and_the_plain_listener_goes_under_load(demo: Namespace) -> None:
    with loaded(login(demo, "apps")) as load, loaded(login(demo, "outside")):
        demo.patch(DEMO, **SECURE)
        settle(demo)
    assert demo.get(DEMO)["status"]["bootstrapServers"].endswith(":9400")
    assert [each["port"] for each in demo.get("service/demo-bootstrap")["spec"]["ports"]] == [9400]
    assert not [name for name in demo.names("services") if "world" in name]
    guest, errors = Producer(login(demo, "apps", "guest")), []
    guest.produce(load.topic, b"", callback=lambda error, _: errors.append(error.code()))
    guest.flush(60)
    assert errors == [KafkaError.TOPIC_AUTHORIZATION_FAILED]


def test_the_operator_still_keeps_topics(demo: Namespace) -> None:
    demo.apply(topic := example("topic"))
    demo.await_condition(f"streamtopic/{topic['metadata']['name']}", "Ready")


def test_names_and_services_follow_scaling_under_load(demo: Namespace) -> None:
    pods = demo.broker_uids()
    with loaded(login(demo, "apps")), loaded(client := login(demo, "outside")) as load:
        demo.patch(DEMO, brokers=4)
        eventually(lambda: "pod/demo-3" in demo.names("pods"))
        await_hurried(demo, "UpToDate", "UpToDate")
        topic = AdminClient(client).list_topics(load.topic, 60).topics[load.topic]
        assert 3 in {node % 1000 for each in topic.partitions.values() for node in each.replicas}
        for listener in ("apps", "outside"):
            admin = AdminClient(login(demo, listener))
            (answer,) = admin.describe_configs([ConfigResource("broker", "1003")]).values()
            assert answer.result(60)
        demo.patch(DEMO, brokers=3)
        settle(demo)
    assert "service/demo-outside-3" not in demo.names("services")
    assert demo.broker_uids() == pods


def test_the_certificate_and_then_the_authority_change_under_load(demo: Namespace) -> None:
    pods, old = demo.broker_uids(), bundle(demo)
    demo.patch(DEMO, tls={"trustDelaySeconds": 3600})
    with newcomers(demo) as serials:
        with loaded(login(demo, "apps")):
            demo.kubectl("annotate", DEMO, "streamcluster.io/renew-certificate=1")
            demo.kubectl("annotate", DEMO, "streamcluster.io/replace-ca=1")
            demo.await_condition(DEMO, "CertificatesValid", reason="PublishingAuthority")
            eventually(lambda: len(serials) == 2)  # at the kubelets' own pace
        with loaded(login(demo, "outside")):
            demo.patch(DEMO, tls={"trustDelaySeconds": DELAY_SECONDS})
            await_hurried(demo, "CertificatesValid", "Valid")
    assert len(serials) == 3 and old not in bundle(demo)
    assert demo.broker_uids() == pods


def test_a_users_secret_takes_over_under_load(demo: Namespace) -> None:
    pods, now, year = demo.broker_uids(), datetime.now(UTC), timedelta(days=365)
    theirs = new_authority("theirs", now, year)
    hosts = [f"*.{demo.name}.svc", *(pod["status"]["hostIP"] for pod in demo.brokers())]
    pair = issue(theirs, "kafka", now, year, hosts)
    fields = {"tls.crt": pair.certificate, "tls.key": pair.key, "ca.crt": theirs.certificate}
    client = login(demo, "apps") | {"ssl.ca.pem": bundle(demo) + theirs.certificate}
    with newcomers(demo), loaded(client):
        demo.patch(DEMO, tls={"secretName": "demo-tls"})
        demo.await_condition(DEMO, "CertificatesValid", "False", "SecretMissing")
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "demo-tls"}}
        demo.apply(secret | {"type": "kubernetes.io/tls", "stringData": fields})
        await_hurried(demo, "CertificatesValid", "Valid")
    assert bundle(demo) == theirs.certificate
    given = base64.b64decode(demo.get("secret/demo-serving")["data"]["tls.crt"]).decode()
    assert (given, demo.broker_uids()) == (pair.certificate, pods)
    settle(demo)
