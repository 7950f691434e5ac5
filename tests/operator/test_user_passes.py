"""StreamUsers, judged by what the broker then lets a client do."""

import copy
import hashlib
import logging
import ssl
from datetime import timedelta
from pathlib import Path

import javaproperties
import pytest
import yaml

from streamcluster_broker.metadata.acl_changes import AclFilter, CreateAcls, DeleteAcls
from streamcluster_broker.metadata.state import Quota
from streamcluster_wire.acl_codes import Operation, Pattern, Resource
from tests.operator.user_rig import Rig, encoded, listener

EXAMPLE = yaml.safe_load((Path(__file__).parents[2] / "examples/user.yaml").read_text())["spec"]
READS = {"resource": "Topic", "name": "orders", "operations": ["Read"]}


@pytest.fixture
def rig(monkeypatch) -> Rig:
    return Rig(monkeypatch)


def log_in(rig: Rig, secret: dict):
    """The connection, or None."""
    if "user.crt" in secret:
        fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(secret["user.crt"])).hexdigest()
        guest = rig.broker.holder(fingerprint, declared_only=True)
        return guest if guest.is_served() else None
    guest = rig.broker.guest(mechanism := secret["sasl.mechanism"])
    answer = guest.log_in(mechanism, secret["username"], secret["password"])
    return None if answer.error_code else guest


async def test_the_example(rig: Rig) -> None:
    assert await rig.declare("ada", **EXAMPLE) == (
        "AsDeclared",
        "Secret ada works on listener apps",
    )
    secret = rig.secret("ada")
    assert log_in(rig, secret).is_served()
    assert (secret["bootstrap.servers"], secret["ca.crt"]) == ("apps:9400", rig.bundle)
    assert javaproperties.loads(secret["client.properties"]) == {
        "bootstrap.servers": "apps:9400",
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required "
        f'username="ada" password="{secret["password"]}";',
        "ssl.truststore.type": "PEM",
        "ssl.truststore.certificates": rig.bundle,
    }
    state = rig.broker.store.state
    assert {(a.resource, a.name, a.pattern, a.operation) for a in state.acls["User:ada"]} == {
        (Resource.TOPIC, "orders", Pattern.LITERAL, Operation.READ),
        (Resource.TOPIC, "orders", Pattern.LITERAL, Operation.WRITE),
        (Resource.GROUP, "orders-", Pattern.PREFIXED, Operation.READ),
    }
    assert state.quotas == (Quota("ada", None, 10 << 20, 20 << 20),)
    assert (rig.reasons("ada"), len(rig.sent)) == (["Issued"], 1)


@pytest.mark.parametrize(
    ("spec", "chosen"),
    [
        ({}, "apps"),
        ({"listener": "outside"}, "outside"),
        ({"listener": "simple"}, "simple"),
        ({"listener": "mutual"}, "mutual"),
        ({"credential": "Certificate"}, "mutual"),
    ],
)
async def test_the_listener(rig: Rig, spec: dict, chosen: str) -> None:
    await rig.declare("ada", **spec)
    assert rig.status("ada")["listener"] == chosen
    assert log_in(rig, rig.secret("ada")).served.principal == "User:ada"


@pytest.mark.parametrize(
    ("name", "spec", "reason", "says"),
    [
        ("ada", {"listener": "open"}, "NoSuitableListener", "it has open (none), outside"),
        ("ada", {"listener": "apps", "credential": "Certificate"}, "NoSuitableListener", "a cert"),
        ("ada", {"passwordFrom": {"name": "absent"}}, "PasswordUnusable", "not in this namespace"),
        ("ada", {"passwordFrom": {"name": "other/a"}}, "InvalidSpec", "passwordFrom.name"),
        ("ada", {"acls": [READS | {"host": "10.0.0.1/8"}]}, "InvalidSpec", "host bits"),
        ("ada", {"acls": [READS | {"name": "orders*"}]}, "InvalidSpec", "pattern: Prefixed"),
        ("ada", {"acls": [READS | {"resource": "Cluster"}]}, "InvalidSpec", "Cluster takes none"),
        ("ada", {"acls": [READS | {"resource": "TransactionalId"}]}, "InvalidSpec", "takes only"),
        ("ada", {"quotas": {"producerByteRate": 0}}, "InvalidSpec", "at least 1"),
        ("streamcluster-operator", {}, "InvalidSpec", "the operator's own"),
        ("demo-key", {}, "InvalidSpec", "kept for the Secrets"),
        ("later-register", {}, "InvalidSpec", "kept for the Secrets"),
        ("demo-tls", {}, "NameTaken", "demo expects a Secret demo-tls"),
    ],
)
async def test_a_refused_user_gets_nothing(rig: Rig, name, spec, reason, says) -> None:
    rig.cluster["spec"]["tls"] = {"secretName": "demo-tls"}
    found, message = await rig.declare(name, **spec)
    assert (found, says in message, rig.reasons(name)) == (reason, True, [reason]), message
    assert ("Secret", name) not in rig.objects
    assert rig.sent == []


async def test_a_secret_of_someone_elses_is_neither_written_nor_read(rig: Rig) -> None:
    labels = {"labels": {"streamcluster.io/user": "ada"}}
    theirs = copy.deepcopy(rig.put("Secret", "ada", metadata=labels, data=encoded(password="x")))
    assert (await rig.declare("ada"))[0] == "NameTaken"
    assert (rig.objects["Secret", "ada"], rig.sent) == (theirs, [])
    del rig.objects["Secret", "ada"]
    await rig.run()
    assert log_in(rig, rig.secret("ada"))


async def test_the_secret_follows_the_cluster_even_while_no_broker_answers(rig: Rig) -> None:
    await rig.declare("ada")
    before = rig.secret("ada")
    connection = log_in(rig, before)
    rig.objects["Secret", "ada"]["data"] |= encoded(extra="theirs")
    rig.answers = False
    rig.new_authorities()
    rig.listeners[2]["bootstrapServers"] = "moved:9400"
    rig.listeners.insert(0, listener("newer", "scram-sha-512"))
    assert await rig.run()
    after = rig.secret("ada")
    assert (after["bootstrap.servers"], after["ca.crt"]) == ("moved:9400", rig.bundle)
    assert (after["password"], after["extra"]) == (before["password"], "theirs")
    assert rig.ready("ada")[0] == "ClusterUnavailable"
    rig.answers = True
    await rig.declare("ada", acls=[READS])
    assert connection.is_served()


async def test_a_secret_moves_only_to_a_ready_listener_but_rights_shrink_at_once(rig: Rig) -> None:
    await rig.declare("ada", acls=[READS])
    by_password = log_in(rig, rig.secret("ada"))
    rig.listeners[4]["ready"] = False
    assert (await rig.declare("ada", listener="mutual"))[0] == "WaitingForListener"
    assert (by_password.is_served(), rig.broker.store.state.acls) == (True, {})
    rig.listeners[4]["ready"] = True
    await rig.run()
    assert by_password.is_closed()
    assert not rig.secret("ada").keys() & {"password", "sasl.mechanism"}
    assert log_in(rig, rig.secret("ada"))


@pytest.mark.parametrize("credential", ["Password", "Certificate"])
async def test_each_new_annotation_rotates_once(rig: Rig, credential: str) -> None:
    await rig.declare("ada", credential=credential)
    old = rig.secret("ada")
    connection = log_in(rig, old)
    rig.answers = False
    await rig.rotate("ada", "today")
    assert rig.secret("ada") == old
    rig.answers = True
    await rig.run()
    new = rig.secret("ada")
    assert (connection.is_closed(), log_in(rig, old), bool(log_in(rig, new))) == (True, None, True)
    for value in ("", "today"):
        await rig.rotate("ada", value)
    assert (rig.secret("ada"), rig.status("ada")["rotatedFor"]) == (new, "today")
    assert rig.reasons("ada") == ["Issued", "Rotated"]


async def test_a_certificate_is_renewed_and_the_old_one_stays_good(rig: Rig) -> None:
    await rig.declare("ada", credential="Certificate")
    old = rig.secret("ada")
    connection = log_in(rig, old)
    for days, answers in ((59, True), (2, False)):
        rig.now, rig.answers = rig.now + timedelta(days=days), answers
        await rig.run()
        assert rig.secret("ada") == old
    rig.answers = True
    await rig.run()
    assert rig.secret("ada")["user.key"] != old["user.key"]
    assert all((connection.is_served(), log_in(rig, old), log_in(rig, rig.secret("ada"))))
    assert rig.reasons("ada") == ["Issued", "Renewed"]


async def test_a_certificate_follows_its_authority(rig: Rig) -> None:
    await rig.declare("ada", credential="Certificate")
    old = rig.secret("ada")
    rig.new_authorities(timedelta(days=3))
    await rig.run()
    short = rig.secret("ada")
    assert short["user.crt"] != old["user.crt"]
    rig.now += timedelta(days=2.5)
    await rig.run()
    assert rig.secret("ada") == short
    rig.now += timedelta(days=1)
    await rig.run()
    assert rig.ready("ada")[0] == "WaitingForAuthority"


@pytest.mark.parametrize("credential", ["Password", "Certificate"])
async def test_deletion_revokes_with_no_memory_of_the_user(rig: Rig, credential: str) -> None:
    await rig.declare("ada", **EXAMPLE | {"listener": None, "credential": credential})
    await rig.declare("bob")
    secret = rig.secret("ada")
    connection, other = log_in(rig, secret), log_in(rig, rig.secret("bob"))
    rig.remove("ada")
    rig.answers = False
    assert await rig.run()
    rig.answers = True
    await rig.run()
    assert (connection.is_closed(), log_in(rig, secret), other.is_served()) == (True, None, True)
    state = rig.broker.store.state
    assert (state.acls, state.quotas, rig.reasons("demo")) == ({}, (), ["UsersRevoked"])
    rig.remove("bob")
    await rig.run()
    assert other.is_closed()


@pytest.mark.parametrize("spec", [{}, {"listener": "absent"}, {"acls": [{}]}])
@pytest.mark.parametrize("is_collected", [True, False])
async def test_a_successor_does_not_inherit_the_credential(rig: Rig, spec, is_collected) -> None:
    await rig.declare("ada")
    connection = log_in(rig, rig.secret("ada"))
    if is_collected:
        rig.remove("ada")
    rig.put("StreamUser", "ada")
    await rig.declare("ada", **spec)
    assert connection.is_closed()


@pytest.mark.parametrize("damage", [None, {}, {"password": "/w=="}, {"user.crt": "YQ=="}])
async def test_a_lost_secret_gets_a_new_password(rig: Rig, damage: dict | None) -> None:
    await rig.declare("ada")
    old = rig.secret("ada")
    rig.objects["Secret", "ada"]["data"] = damage
    if damage is None:
        del rig.objects["Secret", "ada"]
    await rig.run()
    assert rig.secret("ada").keys() == old.keys()
    assert (log_in(rig, old), bool(log_in(rig, rig.secret("ada")))) == (None, True)


async def test_acls_that_an_admin_client_changes_are_put_back(rig: Rig) -> None:
    await rig.declare("ada", acls=[READS])
    await rig.declare("bob", acls=[READS | {"name": "payments"}])
    connection, declared = log_in(rig, rig.secret("ada")), rig.broker.store.state.acls
    for change in (CreateAcls({"User:ada": declared["User:bob"]}), DeleteAcls((AclFilter(),))):
        rig.broker.commit(change)
        assert rig.broker.store.state.acls != declared
        await rig.run()
        assert rig.broker.store.state.acls == declared
    assert connection.is_served()


async def test_a_password_of_ones_own(rig: Rig) -> None:
    source = {"name": "mine", "key": "word"}
    rig.put("Secret", "mine", data=encoded(word='\ufeff a"b\\né𝄞\r\n'))
    await rig.declare("ada", passwordFrom=source)
    secret = rig.secret("ada")
    assert (secret["password"], secret["client.properties"].isascii()) == (' a"b\\né𝄞', True)
    login = javaproperties.loads(secret["client.properties"])["sasl.jaas.config"]
    assert r'password=" a\"b\\né𝄞";' in login
    connection = log_in(rig, secret)
    for fields in (
        {"data": encoded(word="two\nlines")},
        {"data": encoded(word=b"\xff")},
        {"data": encoded(word="x" * 513)},
        {"data": encoded(other="x")},
        {"data": encoded(word="x"), "type": "kubernetes.io/service-account-token"},
    ):
        rig.put("Secret", "mine", **fields)
        assert (await rig.declare("ada", passwordFrom=source))[0] == "PasswordUnusable"
    assert connection.is_served()
    rig.put("Secret", "mine", data=encoded(word="another"))
    await rig.run()
    assert (connection.is_closed(), rig.secret("ada")["password"]) == (True, "another")


async def test_users_with_no_room_hold_up_no_other(rig: Rig) -> None:
    def acls(letter: str) -> list[dict]:
        operations = ["Read", "Write", "Create", "Delete", "Alter"]
        return [
            READS | {"name": f"{n}{letter * 250}", "operations": operations} for n in range(200)
        ]

    for name, letter in (("big", "x"), ("large", "y"), ("huge", "€")):
        rig.put("StreamUser", name, spec={"cluster": "demo", "acls": acls(letter)})
    assert (await rig.declare("ada"))[0] == "AsDeclared"
    assert {rig.ready(name)[0] for name in ("big", "large", "huge")} == {"Refused"}


async def test_a_paused_or_missing_cluster_is_left_alone(rig: Rig) -> None:
    rig.cluster["spec"]["authorization"] = "none"
    assert (await rig.declare("ada", acls=[READS]))[0] == "AclsNotEnforced"
    rig.cluster["metadata"]["annotations"] = {"streamcluster.io/paused": "true"}
    assert (await rig.declare("bob"))[0] == "ClusterPaused"
    del rig.objects["StreamCluster", "demo"]
    assert (await rig.declare("bob"))[0] == "ClusterNotFound"
    assert (len(rig.sent), bool(log_in(rig, rig.secret("ada")))) == (1, True)


async def test_no_secret_goes_anywhere_but_into_the_secret(rig: Rig, caplog) -> None:
    caplog.set_level(logging.DEBUG, "streamcluster_operator")
    rig.put("Secret", "mine", data=encoded(password="marked-7f3a"))
    rig.takes_secrets = False
    refused = await rig.declare("ada", passwordFrom={"name": "mine"})
    assert refused[1] == "the API server refuses Secret ada with HTTP 403 (admission webhook)"
    assert rig.sent == []
    rig.takes_secrets = True
    await rig.declare("bob", credential="Certificate")
    shown = f"{caplog.text} {rig.events} {rig.sent} {rig.status('ada')} {rig.status('bob')}"
    assert "Issued" in caplog.text
    for secret in ("marked-7f3a", *encoded(it="marked-7f3a").values(), "PRIVATE KEY"):
        assert secret not in shown
