"""Authentication and quotas on a real broker: its sockets, shards, admin port, metrics and log."""

import base64
import hashlib
import ssl
from contextlib import suppress

import pytest

from streamcluster_broker.status import (
    OPERATOR_USER,
    DeclaredUser,
    Quotas,
    operator_password,
)
from streamcluster_wire.messages.cluster import MetadataRequest
from streamcluster_wire.scram import SHA_512
from tests.harness.cluster import wait_until
from tests.harness.requests import batch_of, list_offsets_request, produce_request
from tests.harness.secure import SecureCluster
from tests.security.rig import PASSWORD, PLAIN, change_users, declared, log_in

LISTENERS = {
    "scram": {"authentication": "scram-sha-512", "tls": False},
    "password": {"authentication": "plain"},
    "certs": {"authentication": "tls", "declared_only": True},
}


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("logins"), {"broker.session.timeout.ms": 20_000}
    with SecureCluster(folder, LISTENERS, brokers=1, shards=2, config=config) as cluster:
        yield cluster.start_all()


def member(cluster, name, node=0):
    def attempt():
        client = cluster.connect_to("scram", node)
        return client.close() if log_in(client.call, SHA_512, name).error_code else client

    return wait_until(attempt, f"node {node} to know {name}")


def counted(cluster, name, **labels):
    series = ",".join(f'{key}="{value}"' for key, value in sorted({"shard": 0, **labels}.items()))
    return cluster.metrics(0)[f"streamcluster_{name}_total{{{series}}}"]


def test_the_operator_gets_in_with_nothing_in_the_register(secure):
    for listener, mechanism in (("scram", SHA_512), ("password", PLAIN)):
        with secure.connect_to(listener, 1000) as client:
            password = operator_password(secure.key)
            assert not log_in(client.call, mechanism, OPERATOR_USER, password).error_code
            assert client.call(MetadataRequest()).brokers
    assert OPERATOR_USER not in secure.register().users


def test_a_declared_user_is_put_listed_and_revoked_on_every_shard(secure):
    change_users(secure, put={"alice": declared(stamp="one")})
    assert '"alice":"one"' in secure.admin(0, "GET", "/users")[1]
    revision = secure.register().revision
    change_users(secure, put={"alice": declared(stamp="one")})
    assert secure.register().revision == revision
    with member(secure, "alice") as first, member(secure, "alice", 1000) as second:
        change_users(secure, delete=("alice",))
        assert first.is_hung_up_on()
        assert second.is_hung_up_on()
    wait_until(lambda: counted(secure, "logins_ended", reason="revoked"), "the metric")


def test_the_admin_port_says_what_is_wrong_with_a_body(secure):
    code, why = secure.admin(0, "PATCH", "/users", b'{"put": {"a": {"password": "secret"}}}')
    assert (code, "password" in why, "secret" in why) == (400, True, False)
    code, body = secure.admin(0, "PATCH", "/users", b'{"put": {"ANONYMOUS": {}}}')
    assert (code, "reserved" in body) == (200, True)


def test_a_failure_is_counted_and_logged_without_any_secret(secure):
    bob = declared()
    change_users(secure, put={"bob": bob})

    def is_logged():
        with secure.connect_to("password") as client:
            assert log_in(client.call, PLAIN, "bob", PASSWORD + "!").error_code
        return "the password for User:bob is wrong" in secure.log(0)

    wait_until(is_logged, "the log to name the user")
    wait_until(lambda: counted(secure, "authentication_failures", reason="credentials"), "a count")
    assert PASSWORD not in secure.log(0)
    assert base64.b64encode(bob.verifiers[SHA_512].stored_key).decode() not in secure.log(0)


def test_only_a_listed_certificate_gets_in(secure):
    def is_served(certificate):
        with suppress(OSError), secure.connect_to("certs", 0, certificate) as client:
            return bool(client.call(MetadataRequest()).brokers)
        return False

    files = secure.authority.client("orders")
    assert not is_served(files)
    assert not is_served(None)
    wait_until(
        lambda: counted(secure, "authentication_failures", reason="certificate") == 2, "both"
    )
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(files[0].read_text())).hexdigest()
    change_users(secure, put={"orders": DeclaredUser(certificates=(fingerprint,))})
    wait_until(lambda: is_served(files), "the listed certificate to get in")


def test_what_a_muted_client_sent_before_it_left_is_still_written(secure, topic):
    secure.create_topic(topic, 1)
    node, topic_id = secure.leader(topic), secure.register().topics[topic].id
    change_users(secure, put={"hasty": declared(quotas=Quotas(producer_byte_rate=100_000))})
    with member(secure, "hasty", node) as client:
        for size in (1_010_000, *[100] * 20):
            request = produce_request(topic, topic_id, {0: batch_of(bytes(size))}, acks=0)
            client.send(request, answered=False)

    def written():
        answer = secure.call(list_offsets_request(topic, 0, -1), node=node)
        return answer.topics[0].partitions[0].offset

    wait_until(lambda: written() == 21, "every record")
    shard = node // 1000
    wait_until(lambda: counted(secure, "throttled_seconds", api="Produce", shard=shard), "a count")
