from dataclasses import replace

import pytest

from streamcluster_broker.status import Intent
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.decide import may_disrupt
from streamcluster_operator.cluster.observed import Action
from streamcluster_operator.cluster.plans.scaling import brokers_to_run
from tests.operator.samples import blind, broker, claim, decided, does, observed, obstacles, waits

THREE = (broker(0), broker(1), broker(2))
EMPTY = broker(3, seen={"replicas": 0})
EMPTIED = {"streamcluster.io/emptied": "true"}


def only_claim(**fields: object) -> Broker:
    return Broker(3, "demo-3", claim=claim(3, **fields))


@pytest.mark.parametrize(
    ("replicas", "fourth", "count"),
    [
        (4, EMPTY, 4),
        (3, EMPTY, 3),
        (3, broker(3), 4),
        (None, only_claim(), 4),
        (None, only_claim(annotations=EMPTIED), 3),
    ],
    ids=["only a step lowers it", "lowered", "lowered by hand", "applied again", "scaled away"],
)
def test_a_broker_that_may_hold_data_is_run(replicas, fourth: Broker, count: int) -> None:
    assert brokers_to_run(3, replicas, (*THREE, fourth)) == count


def test_scaling_out_tells_the_brokers_and_waits_for_the_moves() -> None:
    assert decided(observed(*THREE, EMPTY), brokers=4).intent == Intent(brokers=4, racks={})
    moving = {"balanced": False, "moves": obstacles("broker 3 is copying")}
    assert waits(observed(*THREE, EMPTY, wanted=4, view=moving), brokers=4) == (
        "partition orders-4 is moving: broker 3 is copying"
    )


def test_an_empty_broker_stays_until_the_others_know_that_it_is_unwanted() -> None:
    untold = observed(*THREE, EMPTY, wanted=4)
    told = decided(untold)
    assert told.intent.brokers == 3
    assert does(replace(untold, refusals={told.message: "no"})) == (Action.WAIT, None)


@pytest.mark.parametrize("leaving", [broker(3), broker(3, ready=False)])
@pytest.mark.parametrize(
    ("why", "reason"), [("moves", "EmptyingBroker"), ("stranded", "CannotEmptyBroker")]
)
def test_a_broker_stays_until_it_is_empty(leaving: Broker, why: str, reason: str) -> None:
    step = decided(observed(*THREE, leaving, view={why: obstacles("the cause")}))
    assert (step.action, step.reason) == (Action.WAIT, reason)
    assert "demo-3: it holds 5 replica(s); partition orders-4" in step.message


def test_a_stalled_move_holds_up_no_roll() -> None:
    seen = observed(broker(0, revision="old"), *THREE[1:], broker(3), view={"balanced": False})
    assert does(seen) == (Action.EVICT_POD, 0)


def test_the_budget_is_shut_while_an_empty_broker_is_stopped() -> None:
    seen = observed(*THREE, EMPTY)
    assert does(seen) == (Action.SHRINK, 3)
    assert may_disrupt(seen, decided(seen)) == 0
    assert may_disrupt(observed(*THREE, departed=(EMPTY,)), None) == 0


def test_no_broker_is_removed_blindly_or_while_another_is_down() -> None:
    assert does(blind(observed(*THREE, EMPTY))) == (Action.WAIT, None)
    assert does(observed(*THREE[:2], broker(2, ready=False), EMPTY)) == (Action.WAIT, None)


def test_a_cluster_too_large_to_form_can_be_made_smaller() -> None:
    def unformed(fourth: Broker):
        return blind(observed(*THREE, fourth, founded=False))

    assert does(unformed(only_claim(capacity=""))) == (Action.SHRINK, 3)
    assert does(unformed(only_claim())) == (Action.WAIT, None)


def test_what_is_left_of_a_broker_goes_in_order() -> None:
    left = replace(broker(3, seen={"replicas": 0, "live": False}), service={"kind": "Service"})
    for change, action in [
        ({}, Action.WAIT),
        ({"pod": None}, Action.FORGET),
        ({"view": None}, Action.DELETE_SERVICE),
        ({"service": None}, Action.MARK_CLAIM_EMPTIED),
        ({"claim": claim(3, annotations=EMPTIED)}, Action.NONE),
        ({"claim": claim(3, recycled=True)}, Action.DELETE_CLAIM),
    ]:
        left = replace(left, **change)
        assert decided(observed(*THREE, departed=(left,))).action is action
    assert does(blind(observed(*THREE, departed=(left,)))) == (Action.WAIT, None)
