"""What ACLs allow, and what is remembered of it."""

import logging
from types import SimpleNamespace

import pytest

from streamcluster_broker.acl import authorizer as limits
from streamcluster_broker.acl.authorizer import Authorizer
from streamcluster_broker.acl.guards import guarded
from streamcluster_broker.acl.rules import Rules
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.metadata.state import ClusterState, Topic
from streamcluster_broker.status import OPERATOR_USER
from streamcluster_wire.acl_codes import Operation
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import Message
from streamcluster_wire.messages.groups import HeartbeatRequest
from streamcluster_wire.messages.produce import ProduceRequest
from tests.acl import requests
from tests.acl.grants import GROUP, TOPIC, allow, deny
from tests.harness.fake_runtime import FakeRuntime

ALICE, HOME, ID = "User:alice", "/10.1.2.3", b"the id of orders"
EVERYTHING = "read write create delete alter describe describe_configs alter_configs"


def state_with(own=(), shared=()):
    orders = Topic(id=ID, name="orders", partitions=())
    return ClusterState(
        acls={ALICE: tuple(own), "User:*": tuple(shared)}, topics={"orders": orders}
    )


def authorizer_with(*acls, **more):
    authorizer = Authorizer(FakeRuntime(), BrokerConfig(), ["User:root"])
    authorizer.follow(state_with(acls, **more))
    return authorizer


def on_orders(authorizer, principal=ALICE, host=HOME, key="orders"):
    rights = authorizer.rights_of(principal, host)
    names = EVERYTHING.split()
    return " ".join(name for name in names if rights.allows(Operation[name.upper()], TOPIC, key))


def call_of(principal=ALICE, is_peer=False):
    replies = []
    return SimpleNamespace(
        principal=principal,
        client_host=HOME,
        is_peer=is_peer,
        reply=replies.append,
        replies=replies,
    )


@pytest.mark.parametrize(
    ("acls", "allowed"),
    [
        ([], ""),
        ([allow("all", TOPIC, "orders")], EVERYTHING),
        ([allow("read", TOPIC, "orders")], "read describe"),
        ([allow("write", TOPIC, "or...")], "write describe"),
        ([allow("delete", TOPIC, "orders...")], "delete describe"),
        ([allow("alter", TOPIC, "*")], "alter describe"),
        ([allow("create", TOPIC, "orders")], "create"),
        ([allow("alter_configs", TOPIC, "orders")], "describe_configs alter_configs"),
        ([allow("all", TOPIC, name) for name in ("order", "orders2...", "*...", "Orders")], ""),
        ([allow("all", GROUP, "orders")], ""),
        ([allow("read", TOPIC, "orders"), deny("all", TOPIC, "*")], ""),
        ([allow("read", TOPIC, "*"), deny("read", TOPIC, "o...")], "describe"),
        ([allow("read", TOPIC, "*"), deny("describe", TOPIC, "orders")], "read"),
    ],
)
def test_what_is_allowed(acls, allowed):
    assert on_orders(authorizer_with(*acls)) == allowed
    assert on_orders(authorizer_with(*acls), key=ID) == allowed
    assert on_orders(authorizer_with(*acls), "User:bob") == ""
    assert on_orders(authorizer_with(shared=acls), "User:bob") == allowed


def test_a_denial_for_everyone_binds_all_but_super_users():
    authorizer = authorizer_with(allow("all", TOPIC, "orders"), shared=[deny("all", TOPIC, "*")])
    assert on_orders(authorizer) == ""
    for principal in ("User:root", f"User:{OPERATOR_USER}"):
        assert on_orders(authorizer, principal) == EVERYTHING


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("10.1.2.3", "10.1.2.3", "10.1.2.30"),
        ("10.1.2.3", "::ffff:10.1.2.3", "::1"),
        ("10.1.0.9/16", "10.1.255.255", "10.2.0.0"),
        ("0.0.0.0/0", "10.1.2.3", "::1"),
        ("0:0:0:0:0:0:0:1", "::1", "::2"),
        ("fd00::/8", "fd12::1", "10.1.2.3"),
    ],
)
def test_hosts(pattern, inside, outside):
    authorizer = authorizer_with(allow("create", TOPIC, "orders", pattern))
    assert [on_orders(authorizer, host=f"/{host}") for host in (inside, outside)] == ["create", ""]


@pytest.mark.parametrize(
    ("allowed", "denied", "expected"),
    [
        ("a", "b", True),
        ("a...", "a", True),
        ("a...", "ab...", True),
        ("*", "a...", True),
        ("a", "a", False),
        ("ab...", "a...", False),
        ("*", "*", False),
    ],
)
def test_whether_some_topic_may_be_written(allowed, denied, expected):
    authorizer = authorizer_with(allow("write", TOPIC, allowed), deny("write", TOPIC, denied))
    assert authorizer.rights_of(ALICE, HOME).may_write_somewhere() == expected


def test_a_write_consults_the_acls_once_until_they_change(monkeypatch):
    asked, verdict, served = [], Rules.verdict, []
    monkeypatch.setattr(Rules, "verdict", lambda *a: asked.append(a) or verdict(*a))
    authorizer = authorizer_with(allow("write", TOPIC, "orders"))
    handlers = {ProduceRequest: lambda call, request: served.append(len(request.topic_data))}
    handle = guarded(handlers, authorizer)[ProduceRequest]
    for acls in ([allow("write", TOPIC, "orders")], []):
        asked.clear()
        for _ in range(3):
            authorizer.follow(state_with(acls))
            handle(call_of(), requests.write({"orders": ID}, ["orders"]))
        assert len(asked) == 2, "one's own rules and everyone's"
    assert served == [1, 1, 1, 0, 0, 0]


def test_what_is_remembered_is_bounded(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLIENTS", 5)
    monkeypatch.setattr(limits, "MAX_DECISIONS", 20)
    authorizer = authorizer_with(allow("read", TOPIC, "t..."))
    first = authorizer.rights_of(ALICE, HOME)
    assert first.may_read("t" * 1000)
    assert not first.may_read(b"an unknown uuid!")
    assert not first.topics
    assert all(first.may_read(f"t{number}") for number in range(100))
    assert (first.is_outdated, len(first.topics)) == (False, 20)
    assert all(authorizer.rights_of(ALICE, f"/10.0.0.{n}").may_read("t") for n in range(100))
    assert len(authorizer.clients) <= 5
    assert (first.is_outdated, first.may_read("t"), first.topics) == (True, True, {})


def test_denials_are_all_counted_but_seldom_logged(caplog):
    authorizer = authorizer_with()
    rights = authorizer.rights_of(ALICE, HOME)
    with caplog.at_level(logging.WARNING):
        assert not rights.may_read("orders")
        for _ in range(50):
            assert rights.read_refusal(ID) == ErrorCode.TOPIC_AUTHORIZATION_FAILED
    assert authorizer.denials == {"topic": 50}
    assert caplog.messages == ["denied: 'User:alice' at 10.1.2.3 lacks READ on topic 'orders'"]


def test_a_request_without_a_guard_is_not_served(caplog):
    class NovelRequest(Message):
        pass

    handlers = guarded({NovelRequest: print, HeartbeatRequest: print}, authorizer_with())
    assert list(handlers) == [HeartbeatRequest]
    assert "not serving NovelRequest" in caplog.text


def test_peers_and_super_users_pass():
    handlers = {HeartbeatRequest: lambda call, _: call.reply("served")}
    handle = guarded(handlers, authorizer_with())[HeartbeatRequest]
    calls = call_of(is_peer=True), call_of("User:root"), call_of()
    for call in calls:
        handle(call, HeartbeatRequest())
    assert [call.replies == ["served"] for call in calls] == [True, True, False]
