"""Users in the register, and what their changes do to open connections."""

import random
import string

import msgspec
import pytest

from streamcluster_broker.metadata import acl_changes, dynamic_config, topic_rules
from streamcluster_broker.metadata.declared_users import DeclareUsers, stamps
from streamcluster_broker.metadata.encoding import encode_state
from streamcluster_broker.metadata.quota_changes import MAX_QUOTA_BYTES, AlterQuota
from streamcluster_broker.metadata.state import Acl, Partition, Quota, Topic, Verifier
from streamcluster_broker.metadata.user_changes import MAX_USER_BYTES, AlterCredentials, stored_size
from streamcluster_broker.status import (
    OPERATOR_USER,
    AclRule,
    DeclaredUser,
    Quotas,
    ScramVerifier,
    UserChanges,
)
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.sasl import (
    AlterUserScramCredentialsRequest,
    DescribeUserScramCredentialsRequest,
    SaslAuthenticateRequest,
    SaslHandshakeRequest,
    ScramCredentialDeletion,
    ScramCredentialUpsertion,
)
from streamcluster_wire.scram import SHA_256, SHA_512, ScramClient, salt_password
from tests.admin.states import draft_of
from tests.harness.requests import fetch_request
from tests.security.rig import MECHANISMS, PASSWORD, PLAIN, TOPIC, Rig, declared

ALICE = declared()
FIRST, SECOND = "aa" * 32, "bb" * 32
RULE = AclRule(
    resource_type="TransactionalId", name="x", pattern="Prefixed", operation="DescribeConfigs"
)


@pytest.fixture
def rig():
    return Rig(shards=2)


def upsertion(name, password=PASSWORD, **changes):
    salted = salt_password(SHA_512, password.encode(), b"salt", 4096)
    fields = {"mechanism": 2, "iterations": 4096, "salt": b"salt", "salted_password": salted}
    return ScramCredentialUpsertion(name=name, **fields | changes)


def alter(guest, *upsertions, deletions=()):
    request = AlterUserScramCredentialsRequest(upsertions=upsertions, deletions=deletions)
    return [result.error_code for result in guest.call(request).results]


def declare(draft, put=None, delete=()):
    return DeclareUsers(UserChanges(put=put or {}, delete=delete)).apply(draft).refused


def test_a_credential_is_made_described_and_deleted_by_an_admin_client(rig):
    admin = rig.guest()
    assert alter(admin, upsertion("carol")) == [0]
    (result,) = admin.call(DescribeUserScramCredentialsRequest(users=None)).results
    assert (result.user, result.credential_infos[0].iterations) == ("carol", 4096)
    members = [rig.member("carol"), rig.member("carol", PLAIN, shard=1)]
    deletions = [ScramCredentialDeletion(name="carol", mechanism=2)]
    assert alter(admin, deletions=deletions) == [0]
    assert [member.is_closed() for member in members] == [True, True]
    assert rig.store.state.users == {}
    assert alter(admin, deletions=deletions) == [ErrorCode.RESOURCE_NOT_FOUND]
    assert alter(admin, upsertion("carol"), deletions=deletions) == [ErrorCode.RESOURCE_NOT_FOUND]
    assert alter(admin, upsertion("carol"), upsertion("carol")) == [ErrorCode.DUPLICATE_RESOURCE]


def test_bad_credentials_are_refused_and_hold_up_no_other(rig):
    names = [OPERATOR_USER, "ANONYMOUS", "*", "", "a\nb", "x" * 256]
    bad = [upsertion(name) for name in names] + [
        upsertion("a", salt=b""),
        upsertion("b", salt=bytes(129)),
        upsertion("c", salted_password=bytes(32)),
        upsertion("d", iterations=16_385),
    ]
    codes = alter(rig.guest(), *bad, upsertion("good"))
    assert codes == [ErrorCode.UNACCEPTABLE_CREDENTIAL] * len(bad) + [0]
    assert list(rig.store.state.users) == ["good"]


def test_a_user_who_changes_its_own_password_is_answered_and_then_closed(rig):
    alter(rig.guest(), upsertion("carol"))
    carol = rig.member("carol")
    assert alter(carol, upsertion("carol", "new")) == [0]
    assert not carol.is_served()


@pytest.mark.parametrize("change", [{"delete": ("alice",)}, {"put": {"alice": declared("new")}}])
def test_revocation_ends_waiting_fetches_on_every_shard_and_only_that_users(rig, change):
    topic_id = rig.add_topic()
    rig.declare({"alice": ALICE, "bob": ALICE})
    alices = [rig.member("alice", how, shard=shard) for how in MECHANISMS for shard in (0, 1)]
    bob = rig.member("bob")
    alices[0].send(fetch_request(TOPIC, topic_id, {0: 0}, min_bytes=1, max_wait_ms=500_000))
    rig.declare({"alice": msgspec.structs.replace(ALICE, rules=(RULE,), stamp="2")})
    assert not any(alice.is_closed() for alice in alices)
    rig.declare(**change)
    assert all(alice.is_closed() and not alice.frames for alice in alices)
    assert bob.is_served()
    assert +rig.dispatcher.authenticator.endings == {"revoked": 3}


def test_an_exchange_that_began_before_a_revocation_fails(rig):
    rig.declare({"alice": ALICE})
    guest, scram = rig.guest(SHA_256), ScramClient(SHA_256, "alice", PASSWORD)
    guest.call(SaslHandshakeRequest(mechanism=SHA_256))
    challenge = guest.call(SaslAuthenticateRequest(auth_bytes=scram.first())).auth_bytes
    rig.declare(delete=("alice",))
    answer = guest.call(SaslAuthenticateRequest(auth_bytes=scram.final(challenge)))
    assert answer.error_code == ErrorCode.SASL_AUTHENTICATION_FAILED


def test_a_certificate_stands_for_its_subject_or_for_the_user_who_lists_it(rig):
    unlisted = rig.holder(FIRST)
    assert (unlisted.is_served(), unlisted.served.principal) == (True, "User:CN=orders")
    assert not rig.holder(FIRST, declared_only=True).is_served()
    assert not rig.holder(FIRST, subject="").is_served()
    rig.declare({"alice": DeclaredUser(certificates=(FIRST, SECOND.upper()))})
    assert unlisted.is_closed()
    old, new = (rig.holder(each, declared_only=True) for each in (FIRST, SECOND))
    assert (old.is_served(), old.served.principal) == (True, "User:alice")
    rig.declare({"alice": DeclaredUser(certificates=(SECOND,))})
    assert (old.is_closed(), new.is_served()) == (True, True)


def test_a_connection_ends_with_its_certificate(rig):
    holder = rig.holder(FIRST, seconds=3)
    rig.run(2.9)
    assert holder.is_served()
    rig.run(0.1)
    assert holder.is_closed()


def test_a_declaration_takes_a_name_over_and_its_deletion_leaves_nothing():
    draft, made = draft_of(), Verifier(b"salt", 4096, bytes(32), bytes(32))
    by_admin = AlterCredentials("alice", {SHA_256: made})
    own, narrower = (
        AlterQuota(user="alice", client_id=client, rates={"producer_byte_rate": 5})
        for client in (None, "c")
    )
    assert not any(change.apply(draft).error for change in (by_admin, own, narrower))
    assert not declare(draft, delete=("alice",))
    assert (list(draft.state.users), stamps(draft.state).stamps) == (["alice"], {})

    quotas = Quotas(consumer_byte_rate=7)
    alice = declared(mechanisms=[SHA_512], rules=(RULE,), quotas=quotas, stamp="1")
    assert not declare(draft, {"alice": alice})
    assert list(draft.state.users["alice"].verifiers) == [SHA_512]
    assert draft.state.acls == {"User:alice": (Acl(5, "x", 4, 10, 3),)}
    assert set(draft.state.quotas) == {Quota("alice", None, None, 7), Quota("alice", "c", 5)}
    assert stamps(draft.state).stamps == {"alice": "1"}

    before = draft.state
    assert not declare(draft, {"alice": alice}, delete=("nobody",))
    assert {by_admin.apply(draft).error, own.apply(draft).error} == {ErrorCode.POLICY_VIOLATION}
    assert draft.state == before
    assert not declare(draft, delete=("alice",))
    assert (draft.state.users, draft.state.acls, draft.state.quotas) == ({}, {}, ())


def test_a_bad_declaration_is_named_and_holds_up_no_other():
    weak = ScramVerifier(salt=b"s", iterations=1, stored_key=bytes(32), server_key=bytes(32))
    short = ScramVerifier(salt=b"s", iterations=4096, stored_key=b"", server_key=b"")
    bad = {
        OPERATOR_USER: (ALICE, "reserved"),
        "weak": (DeclaredUser(verifiers={SHA_256: weak}), "iterations"),
        "short": (DeclaredUser(verifiers={SHA_256: short}), "32 bytes"),
        "thief": (DeclaredUser(certificates=(FIRST,)), "belongs to good"),
        "garbled": (DeclaredUser(certificates=("zz",)), "hex"),
        "idle": (DeclaredUser(quotas=Quotas(producer_byte_rate=0)), "byte rate"),
        "wordy": (DeclaredUser(stamp="x" * 65), "stamp"),
        "nameless": (DeclaredUser(rules=(msgspec.structs.replace(RULE, name=""),)), "resource"),
    }
    draft, good = draft_of(), {"good": DeclaredUser(certificates=(FIRST,))}
    refused = declare(draft, good | {name: user for name, (user, _) in bad.items()})
    assert [name for name, (_, why) in bad.items() if why not in refused[name]] == []
    assert list(draft.state.users) == ["good"]


def random_text(chance, length):
    return "".join(chance.choices(string.ascii_letters + string.digits + "._-", k=length))


def fill_with_users(draft, chance):
    """Until there is no room for users, nor for their ACLs. Returns the refusals."""

    def user(number):
        salt, stored, server = (chance.randbytes(size) for size in (26, 64, 64))
        verifier = ScramVerifier(salt=salt, iterations=4096, stored_key=stored, server_key=server)
        rule = msgspec.structs.replace(RULE, name=random_text(chance, 900))
        rules = (rule,) if number < 200 else ()
        return DeclaredUser(
            verifiers={SHA_512: verifier}, rules=rules, stamp=random_text(chance, 32)
        )

    return declare(draft, {f"application-{number}": user(number) for number in range(2000)})


def test_users_have_a_budget_but_can_always_be_replaced_or_removed():
    draft = draft_of()
    assert len(set(fill_with_users(draft, random.Random(0)).values())) == 2
    assert len(draft.state.users) > 750
    assert MAX_USER_BYTES - 300 < stored_size(draft.state.users) <= MAX_USER_BYTES
    more = AlterCredentials("x" * 200, {SHA_512: Verifier(b"salt", 4096, bytes(64), bytes(64))})
    assert more.apply(draft).error == ErrorCode.POLICY_VIOLATION
    assert not declare(draft, {"application-0": declared("new", [SHA_512])})
    assert not declare(draft, {"newcomer": ALICE}, delete=("application-1", "application-2"))


def test_with_every_limit_reached_by_random_data_the_register_fits_a_secret():
    draft, chance = draft_of(), random.Random(0)

    def partition():
        nodes = tuple(chance.randrange(16) + 1000 * chance.randrange(64) for _ in range(3))
        counts = chance.getrandbits(16), chance.getrandbits(16)
        return Partition(nodes, nodes[0], nodes[:1], *counts, nodes[1:2], nodes[2:])

    limits = topic_rules
    for number in range(limits.MAX_TOPICS):
        name = random_text(chance, limits.MAX_TEXT_BYTES // limits.MAX_TOPICS)
        partitions = (partition() for _ in range(number, limits.MAX_PARTITIONS, limits.MAX_TOPICS))
        topic = Topic(id=chance.randbytes(16), name=name, partitions=tuple(partitions))
        draft.state.topics[name] = topic
    fill_with_users(draft, chance)
    assert stored_size(draft.state.acls) > acl_changes.MAX_ACL_BYTES - 1000
    settings = [{"name": random_text(chance, dynamic_config.MAX_TEXT_BYTES)} for _ in range(2)]
    quotas = tuple(Quota(random_text(chance, 250), None, 1) for _ in range(MAX_QUOTA_BYTES // 256))
    draft.set(quotas=quotas, dynamic_config={0: settings[0]}, group_config={"g": settings[1]})
    assert len(encode_state(draft.state)) < 920 * 1024
