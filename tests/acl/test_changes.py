"""Creating, finding and deleting ACLs in the register."""

import pytest
from msgspec.structs import replace

from streamcluster_broker.metadata import acl_changes as limits
from streamcluster_broker.metadata.acl_changes import (
    AclFilter,
    CreateAcls,
    DeleteAcls,
    replace_acls,
)
from streamcluster_broker.metadata.draft import DONE, Draft
from streamcluster_wire.acl_codes import Operation, Pattern, Permission
from streamcluster_wire.errors import ErrorCode
from tests.acl.grants import CLUSTER, GROUP, TOPIC, allow, deny
from tests.admin.states import draft_of

ALICE, BOB = "User:alice", "User:bob"
OWN = (
    allow("read", TOPIC, "orders"),
    allow("write", TOPIC, "or...", "10.0.0.1"),
    deny("all", TOPIC, "*"),
    allow("read", GROUP, "orders"),
)


@pytest.fixture
def draft():
    draft = draft_of()
    assert CreateAcls({ALICE: OWN, BOB: OWN[:1]}).apply(draft) == DONE
    return Draft(draft.state)


def test_what_is_there_already_changes_nothing(draft):
    assert CreateAcls({ALICE: OWN[::-1] * 2}).apply(draft) == DONE
    assert replace_acls(draft, {ALICE: OWN[::-1], "User:nobody": []}) == DONE
    assert not draft.changed


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [0, 1, 2, 3]),
        ({"name": "orders"}, [0, 3]),
        ({"name": "orders", "resource": TOPIC, "pattern": Pattern.MATCH}, [0, 1, 2]),
        ({"name": "o", "pattern": Pattern.MATCH}, [2]),
        ({"name": "or", "pattern": Pattern.LITERAL}, []),
        ({"pattern": Pattern.PREFIXED}, [1]),
        ({"host": "*"}, [0, 2, 3]),
        ({"operation": Operation.ALL}, [2]),
        ({"operation": Operation.DESCRIBE}, []),
        ({"permission": Permission.DENY}, [2]),
    ],
)
def test_a_filter_deletes_what_it_finds(draft, fields, expected):
    wanted, found = AclFilter(principal=ALICE, **fields), tuple(OWN[index] for index in expected)
    assert wanted.select(draft.state.acls) == ({ALICE: found} if found else {})
    assert DeleteAcls((wanted, wanted)).apply(draft).deleted_acls.get(ALICE, ()) == found
    left = tuple(acl for acl in OWN if acl not in found)
    assert draft.state.acls == {BOB: OWN[:1]} | ({ALICE: left} if left else {})


@pytest.mark.parametrize(
    ("principal", "change", "cause"),
    [
        ("alice", {}, "a type and a name"),
        (ALICE, {"name": ""}, "name of a resource"),
        (ALICE, {"host": ""}, "a host"),
        (ALICE, {"host": "10.0.0.0/33"}, "range of hosts"),
        (ALICE, {"resource": CLUSTER}, "kafka-cluster"),
        (ALICE, {"resource": 0}, "No resource has the code 0"),
        (ALICE, {"operation": 99}, "No operation has the code 99"),
        (ALICE, {"permission": Permission.ANY}, "Only a filter"),
        (ALICE, {"pattern": Pattern.MATCH}, "Only a filter"),
    ],
)
def test_a_bad_acl_is_refused_with_its_cause(draft, principal, change, cause):
    outcome = replace_acls(draft, {BOB: [], principal: [replace(OWN[0], **change)]})
    assert (outcome.error, draft.changed) == (ErrorCode.INVALID_REQUEST, False)
    assert cause in outcome.message


@pytest.mark.parametrize(("count", "width"), [(limits.MAX_ACLS, 1), (1000, 130)])
def test_acls_are_bounded_in_number_and_size(draft, count, width):
    many = tuple(allow("read", TOPIC, str(number).zfill(width)) for number in range(count))
    assert CreateAcls({BOB: many}).apply(draft).error == ErrorCode.POLICY_VIOLATION
    assert not draft.changed
    assert CreateAcls({BOB: many[: count * 9 // 10]}).apply(draft) == DONE


def test_a_deletion_that_would_take_too_long_deletes_nothing(draft, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COMPARISONS", 9)
    assert DeleteAcls((AclFilter(),) * 2).apply(draft).error == ErrorCode.POLICY_VIOLATION
    assert not draft.changed
