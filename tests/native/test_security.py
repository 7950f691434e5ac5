"""Users, quotas, ACLs and TLS hold on a native connection as on any other."""

import socket
import tempfile

import msgspec
import pytest

from streamcluster_broker.status import AclRule, Quotas, UserChanges
from streamcluster_wire import native
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.records import build_batch
from tests.harness.secure import SecureCluster
from tests.native.line import parse
from tests.security.rig import SHA_512, TOPIC, Rig, declared, log_in

OPEN = native.open_frame("c")
BIND = native.bind_frame(1, native.Bind(0, 1, TOPIC))
SUBSCRIBE = native.subscribe_frame(2, native.Subscribe(0, False, 0, 1 << 30, TOPIC))
RATE = 100_000


def append(size):
    return native.frame(native.APPEND, 1, bytes(build_batch([(None, bytes(size))], -1)))


def said(guest, kind):
    frames = [parse(memoryview(len(each).to_bytes(4) + each)) for each in guest.frames]
    return [what for found, _, what in frames if found == kind]


def rig_with(user, config=None):
    rig = Rig(config=config)
    rig.add_topic()
    assert not rig.declare({"ada": user})
    return rig


def test_it_does_not_open_before_authentication():
    guest = rig_with(declared()).guest(SHA_512)
    guest.end.write(OPEN + BIND + append(10))
    assert guest.is_closed()
    assert not guest.frames


@pytest.mark.parametrize("cause", ["deleted", "expired"])
def test_a_connection_ends_with_its_user_or_its_session(cause):
    rig = rig_with(declared(), {"connections.max.reauth.ms": 5000})
    guest = rig.member("ada")
    guest.end.write(OPEN + SUBSCRIBE)
    rig.run(1)
    assert not guest.is_closed()
    if cause == "deleted":
        rig.declare(delete=("ada",))
    else:
        rig.run(5)
    assert guest.is_closed()


def test_writes_keep_to_their_quota():
    rig = rig_with(declared(quotas=Quotas(producer_byte_rate=RATE)))
    guest = rig.member("ada")
    guest.end.write(OPEN + BIND + 40 * append(RATE // 2))
    rig.run(5)
    # Ten seconds' worth at once, and then five.
    assert sum(count for count, _ in said(guest, native.ACK)) == pytest.approx(30, abs=1)
    assert said(guest, native.THROTTLED)
    rig.run(6)
    assert sum(count for count, _ in said(guest, native.ACK)) == 40


def test_reads_keep_to_their_quota():
    rig = rig_with(declared(quotas=Quotas(consumer_byte_rate=RATE)))
    guest = rig.member("ada")
    guest.end.write(OPEN + BIND + 100 * append(RATE // 2) + SUBSCRIBE)
    rig.run(10)
    assert 20 * RATE <= sum(map(len, said(guest, native.RECORDS))) <= 21 * RATE
    rig.run(40)
    assert sum(map(len, said(guest, native.RECORDS))) > 50 * RATE


def next_frame(client):
    body = client.receive_frame()
    return parse(memoryview(len(body).to_bytes(4) + body))


def test_acls_hold_over_tls_on_the_unix_socket_and_a_change_ends_open_streams(tmp_path):
    listeners = {"apps": {"authentication": "scram-sha-512"}}
    # A short path, as a socket needs.
    with (
        tempfile.TemporaryDirectory() as sockets,
        SecureCluster(tmp_path, listeners, brokers=1) as cluster,
    ):
        cluster.reconfigure(
            0, authorization="acl", super_users=("User:ANONYMOUS",), socket_dir=sockets
        )
        cluster.start_all().create_topic(TOPIC, 1, 1)

        def allow(*operations):
            rules = [AclRule(resource_type="Topic", name=TOPIC, operation=o) for o in operations]
            changes = UserChanges(put={"ada": declared(rules=tuple(rules))})
            assert cluster.admin(0, "PATCH", "/users", msgspec.json.encode(changes))[0] == 200

        def open_native(client):
            assert not log_in(client.call, SHA_512, "ada").error_code
            client.send_bytes(OPEN)
            return next_frame(client)[2]

        allow("Write")
        with cluster.connect_to("apps") as client:
            opened = open_native(client)
            client.close()
            local = socket.socket(socket.AF_UNIX)
            local.settimeout(30)
            local.connect(opened.socket_path)
            client.socket = cluster.client_context().wrap_socket(local, server_hostname="localhost")
            assert open_native(client) == opened

            denied = native.End(ErrorCode.TOPIC_AUTHORIZATION_FAILED)
            client.send_bytes(SUBSCRIBE + native.bind_frame(3, native.Bind(0, 1, "absent")))
            assert [next_frame(client) for _ in "23"] == [(native.END, n, denied) for n in (2, 3)]
            client.send_bytes(BIND + append(10))
            assert next_frame(client) == (native.ACK, 1, (1, 0))
            allow("Read")
            assert next_frame(client) == (native.END, 1, denied)
            client.send_bytes(SUBSCRIBE)
            assert next_frame(client)[:2] == (native.RECORDS, 2)
            allow()
            assert next_frame(client) == (native.END, 2, denied)
