"""Replacing, growing and owning the brokers' volumes."""

from dataclasses import replace
from datetime import timedelta

import pytest

from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.claim import is_smaller, node_queries, proof_of_loss
from streamcluster_operator.cluster.observed import Action
from streamcluster_operator.cluster.ownership import doomed, ownership_patch, policy_in_force
from streamcluster_operator.kinds import CLUSTER, Owner
from tests.operator.samples import (
    NOW,
    blind,
    broker,
    claim,
    does,
    observed,
    obstacles,
    unschedulable_pod,
    waits,
)

OTHERS = (broker(1), broker(2))
ASKS = {"streamcluster.io/replace": "true"}
SOLE = {"sole_copies": obstacles("no other broker is in sync")}
ON_NODE = {"matchExpressions": [{"key": "host", "operator": "In", "values": ["a"]}]}


def pending(broker_id: int, seen: dict | None = None, **of_claim: object) -> Broker:
    down = broker(broker_id, seen=seen, ready=False)
    return replace(down, pod=unschedulable_pod(down.name), claim=claim(broker_id, **of_claim))


def lost(broker_id: int, seen: dict | None = None, **of_claim: object) -> Broker:
    return pending(broker_id, seen, lost="its node is gone", **of_claim)


def volume(*terms: dict) -> dict:
    spec = {"nodeAffinity": {"required": {"nodeSelectorTerms": list(terms)}}} if terms else {}
    return {"metadata": {"name": "disk"}, "spec": spec}


def node(*taints: str) -> dict:
    keys = [{"key": f"node.kubernetes.io/{taint}"} for taint in taints]
    return {"metadata": {"name": "a"}, "spec": {"taints": keys}}


@pytest.mark.parametrize(
    ("nodes", "proof"),
    [
        ([], "volume disk needs a node with host in (a), and there is none"),
        ([node("out-of-service")], "volume disk is on a, which is out of service"),
        ([node("out-of-service"), node()], ""),
        ([node("unschedulable", "unreachable", "not-ready")], ""),
    ],
)
def test_what_proves_that_a_node_is_lost(nodes: list, proof: str) -> None:
    assert proof_of_loss(volume(ON_NODE), nodes) == proof


def test_a_volume_that_any_node_can_reach_is_never_lost() -> None:
    assert proof_of_loss(volume(), []) == ""


def test_each_term_of_an_affinity_is_one_query() -> None:
    term = {
        "matchExpressions": [
            {"key": "zone", "operator": "NotIn", "values": ["x", "y"]},
            {"key": "spot", "operator": "DoesNotExist"},
        ],
        "matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}],
    }
    assert node_queries(volume(ON_NODE, term)) == [
        {"labelSelector": "host in (a)", "fieldSelector": ""},
        {"labelSelector": "zone notin (x,y),!spot", "fieldSelector": "metadata.name=a"},
    ]


def test_a_lost_volume_is_replaced_unless_that_is_turned_off() -> None:
    seen = observed(lost(0), *OTHERS)
    assert does(seen) == (Action.DELETE_CLAIM, 0)
    assert "demo-0 is lost" in waits(seen, storage={"replaceLost": False})


@pytest.mark.parametrize(
    ("brokers", "says"),
    [
        ((pending(0), *OTHERS), "demo-0 cannot be scheduled"),
        ((lost(0, {"live": True}), *OTHERS), "demo-0 cannot be scheduled"),
        ((lost(0, SOLE), *OTHERS), "orders-4 may be whole only there"),
        ((pending(0, SOLE, annotations=ASKS), *OTHERS), "orders-4 may be whole only there"),
        ((lost(0), lost(1, {"live": True}), broker(2)), "demo-1 is counted as live, but does not"),
        ((lost(0), pending(1, capacity=""), broker(2)), "demo-1 cannot be scheduled"),
        ((lost(0), broker(1, seen={"catching_up": 2}), broker(2)), "demo-1 is catching up"),
        ((lost(0), lost(1, terminating=True), broker(2)), "for the claim data-demo-1 to go"),
    ],
    ids=[
        "only pending",
        "still live",
        "the only copy",
        "the only copy, on request",
        "a stale view",
        "the previous one has no volume yet",
        "the previous one is refilling",
        "the previous one is losing its claim",
    ],
)
def test_a_claim_is_left_alone(brokers: tuple, says: str) -> None:
    assert says in waits(observed(*brokers))


def test_no_claim_is_deleted_when_every_node_is_lost() -> None:
    assert "nothing shows that others hold" in waits(blind(observed(lost(0), lost(1), lost(2))))


def test_two_lost_brokers_do_not_wait_for_each_other() -> None:
    assert does(observed(lost(0), lost(1), broker(2))) == (Action.DELETE_CLAIM, 0)
    assert does(observed(lost(0, SOLE), lost(1), broker(2))) == (Action.DELETE_CLAIM, 1)


def test_a_lost_broker_that_is_leaving_gets_no_new_volume() -> None:
    assert "waiting to remove demo-3" in waits(observed(broker(0), *OTHERS, lost(3)))


def test_a_pod_on_a_lost_node_is_made_to_let_go_of_its_claim() -> None:
    going = claim(0, lost="its node is gone", terminating=True)
    stuck = replace(broker(0, ready=False, terminating=True), claim=going)
    assert does(observed(stuck, *OTHERS)) == (Action.FORCE_DELETE_POD, 0)


def test_a_pod_that_outran_its_claims_deletion_is_made_again() -> None:
    assert does(observed(replace(pending(0), claim=None), *OTHERS)) == (Action.DELETE_POD, 0)


def test_a_running_broker_is_replaced_on_request_as_safely_as_it_is_restarted() -> None:
    asked = replace(broker(0), claim=claim(0, annotations=ASKS))
    begun = replace(asked, claim=claim(0, annotations=ASKS, terminating=True))
    for first, action in ((asked, Action.DELETE_CLAIM), (begun, Action.EVICT_POD)):
        assert does(observed(first, *OTHERS)) == (action, 0)
        assert does(observed(first, lost(1, SOLE), broker(2))) == (Action.WAIT, None)


def test_a_pod_that_is_stopping_is_forced_only_after_its_time() -> None:
    stopping = broker(0, ready=False, terminating=True)
    seen = observed(replace(stopping, claim=claim(0, terminating=True)), *OTHERS)
    assert does(seen) == (Action.WAIT, None)
    assert does(replace(seen, now=NOW + timedelta(minutes=1))) == (Action.FORCE_DELETE_POD, 0)


def test_no_restart_takes_the_only_copy_with_a_claim_that_was_deleted_by_hand() -> None:
    doomed_broker = replace(broker(0, seen=SOLE, revision="old"), claim=claim(0, terminating=True))
    assert "may be whole only there" in waits(observed(doomed_broker, *OTHERS))


def test_claims_grow_where_they_can_and_need_to() -> None:
    larger = {"storage": {"size": "20Gi"}}
    asked, roomy = claim(0, size="20Gi"), claim(1, capacity="1Ti")
    seen = observed(replace(broker(0), claim=asked), replace(broker(1), claim=roomy), broker(2))
    assert does(seen, **larger) == (Action.RENEW_STATEFUL_SET, None)
    seen = replace(seen, claimed_size="20Gi")
    assert does(seen, **larger) == (Action.NONE, None)
    assert does(replace(seen, may_expand=True), **larger) == (Action.GROW_CLAIM, 2)


@pytest.mark.parametrize(
    ("one", "same"), [("1181116006400m", "1.1Gi"), ("10e9", "10G"), ("1Ei", "1024Pi")]
)
def test_sizes_as_kubernetes_spells_them(one: str, same: str) -> None:
    assert not is_smaller(one, same)
    assert not is_smaller(same, one)
    assert is_smaller("1Gi", one)


def test_the_deletion_policy_touches_only_its_own_reference() -> None:
    owner, backup = Owner(CLUSTER, "shop", "demo", "uid"), {"kind": "Backup", "uid": "other"}
    kept = {"metadata": {"ownerReferences": [backup]}}
    assert ownership_patch(owner, kept, "Retain") == {}
    owned = {"metadata": ownership_patch(owner, kept, "Delete")}
    assert [policy_in_force(owner, data) for data in ([kept], [kept, owned])] == [
        "Retain",
        "Delete",
    ]
    assert ownership_patch(owner, owned, "Retain") == kept["metadata"]
    assert doomed(owner, [kept, owned]) is None
    assert doomed(owner._replace(uid="successor"), [kept, owned]) is owned
