"""Listeners and TLS on real brokers."""

import socket
import ssl
import subprocess
import sys
from contextlib import suppress

import pytest

from streamcluster_broker.metadata.state import NO_NODE
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import (
    ApiVersionsRequest,
    DescribeClusterRequest,
    FindCoordinatorRequest,
    MetadataRequest,
    MetadataRequestTopic,
)
from tests.harness.cluster import wait_until
from tests.harness.load import Load
from tests.harness.pki import Authority
from tests.harness.raw import RawClient
from tests.harness.replicas import start_load, wait_for_equal_logs
from tests.harness.secure import SecureCluster

LISTENERS = {"apps": {}, "certs": {"authentication": "tls"}, "outside": {"await_addresses": True}}
CALM = {"broker.session.timeout.ms": 20_000}


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    with SecureCluster(folder, LISTENERS, shards=2, config=CALM) as cluster:
        yield cluster.start_all()


def tls_load(cluster, topic, trusted, **options):
    cluster.create_topic(topic, 6)
    config = {"security.protocol": "SSL", "ssl.ca.location": str(trusted)}
    return Load(cluster.bootstrap_of("apps"), topic, 6, client_config=config, **options)


@pytest.mark.parametrize(("rate", "size"), [(2000, 100), (50, 700_000)], ids=["small", "large"])
def test_records_come_back_whole(secure, topic, rate, size):
    with tls_load(secure, topic, secure.authority.ca_file, rate=rate, record_bytes=size) as load:
        load.wait_for_progress(rate // 4)
        load.check()
    wait_for_equal_logs(secure, topic)


def test_requests_that_share_one_record_are_all_answered(secure):
    """They pass the smallest input buffer, so some wait inside OpenSSL, where no poll sees them."""
    with secure.connect_to("apps") as client:
        wire, sent = client.socket, bytearray()
        client.socket = type("Held", (), {"sendall": staticmethod(sent.extend)})
        for _ in range(700):
            client.send(ApiVersionsRequest(), 0)
        client.socket = wire
        wire.sendall(sent)
        assert all(client.receive().api_keys for _ in range(700))


def test_each_listener_names_its_own_addresses(secure):
    nodes = [broker + 1000 * shard for broker in range(3) for shard in range(2)]
    expected = {(node, "127.0.0.1", secure.port("apps", node)) for node in nodes}
    with secure.connect_to("apps", 1001) as client:
        brokers = client.call(MetadataRequest(topics=[])).brokers
        assert {(each.node_id, each.host, each.port) for each in brokers} == expected
        brokers = client.call(DescribeClusterRequest()).brokers
        assert {(each.broker_id, each.host, each.port) for each in brokers} == expected

        def coordinator():
            (found,) = client.call(FindCoordinatorRequest(coordinator_keys=["g"])).coordinators
            return not found.error_code and (found.node_id, found.host, found.port)

        assert wait_until(coordinator, "a coordinator") in expected


def test_addresses_can_be_given_and_changed_while_brokers_run(secure, topic):
    secure.create_topic(topic, 1)
    leader = secure.register().topics[topic].partitions[0].leader
    request = MetadataRequest(topics=[MetadataRequestTopic(name=topic)])
    with secure.connect_to("outside") as client:

        def shown():
            return [(each.node_id, each.host, each.port) for each in client.call(request).brokers]

        (partition,) = client.call(request).topics[0].partitions
        assert shown() == []
        assert (partition.error_code, partition.leader_id) == (
            ErrorCode.LISTENER_NOT_FOUND,
            NO_NODE,
        )
        for address in (("lb.example", 9094), ("192.0.2.7", 31000)):
            assert secure.intend(addresses={"outside": {leader: address}})[0] == 200
            wait_until(lambda address=address: shown() == [(leader, *address)], "the address")
        assert client.call(request).topics[0].partitions[0].leader_id == leader
    code, refusal = secure.intend(addresses={"outside": {0: ("two words", 1)}})
    assert (code, "is no address for node 0" in refusal) == (409, True)


def test_a_plain_client_is_hung_up_on_and_the_log_says_why(secure):
    with RawClient(secure.bootstrap_of("apps")) as client, pytest.raises((OSError, ValueError)):
        client.socket.settimeout(10)
        client.call(ApiVersionsRequest())
    wait_until(lambda: "listener apps: it does not speak TLS" in secure.log(0), "the complaint")


def test_a_client_certificate_must_come_from_the_listeners_authority(secure, tmp_path):
    with secure.connect_to("certs", certificate=secure.authority.client("alice")) as client:
        assert client.call(ApiVersionsRequest()).api_keys
    for certificate in (None, Authority(tmp_path).client("alice")):
        with pytest.raises(OSError), secure.connect_to("certs", certificate=certificate) as client:
            client.call(ApiVersionsRequest())


def test_silent_connections_keep_no_client_out(secure):
    silent = [socket.create_connection(("127.0.0.1", secure.port("apps"))) for _ in range(200)]
    with secure.connect_to("apps") as client:
        assert client.call(ApiVersionsRequest()).api_keys
    for connection in silent:
        connection.close()


def test_the_admin_port_speaks_only_tls(secure):
    command = [sys.executable, "-m", "streamcluster_cli", "admin", "status", "--config"]
    assert b'"ready": true' in subprocess.check_output([*command, secure.folder.settings_file(0)])
    with socket.create_connection(("127.0.0.1", secure.settings[0].admin_port), 30) as plain:
        plain.sendall(b"GET /status HTTP/1.1\r\nHost: broker\r\n\r\n")
        with suppress(ConnectionResetError):
            assert not plain.recv(100).startswith(b"HTTP")


def served(cluster, node):
    return ssl.get_server_certificate(("127.0.0.1", cluster.port("apps", node)))


@pytest.mark.long
def test_tls_comes_on_in_a_roll_and_its_authority_changes_under_load(tmp_path):
    with SecureCluster(tmp_path, {"apps": {}}, at_once=False, config=CALM) as cluster:
        with start_load(cluster.start_all()) as plain:
            for broker in range(3):
                assert cluster.stop(broker) == 0
                cluster.secure(broker)
                cluster.start_all().wait_in_sync()
                plain.wait_for_progress()
            plain.check()

        successor, bundle = Authority(tmp_path / "next"), tmp_path / "bundle.crt"
        bundle.write_text(cluster.authority.pair.certificate + successor.pair.certificate)
        with tls_load(cluster, "secured", bundle) as load:
            load.wait_for_progress()
            before, (certificate, key) = served(cluster, 0), successor.server()
            renewed = certificate.read_text()
            key.replace(cluster.key_file)
            wait_until(lambda: "is not the key of" in cluster.log(0), "a word on the half change")
            assert served(cluster, 0) == before
            certificate.replace(cluster.cert_file)
            wait_until(lambda: all(served(cluster, n) == renewed for n in range(3)), "the renewal")
            # Its clients and its peers now meet the new certificate.
            assert cluster.stop(0) == 0
            cluster.start_all().wait_in_sync()
            load.wait_for_progress()
            load.check()
