"""Rolls, the disruption budget, the intent and the choice of a class."""

from dataclasses import replace
from datetime import timedelta

import pytest
from msgspec import structs

from streamcluster_broker.status import Intent
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.decide import may_disrupt
from streamcluster_operator.cluster.observed import Action
from streamcluster_operator.cluster.storage_class import choose_class
from tests.operator.samples import (
    NOW,
    UNPULLABLE,
    blind,
    broker,
    decided,
    does,
    observed,
    obstacles,
    unschedulable_pod,
    waits,
)

HEALTHY = observed(broker(0), broker(1), broker(2))
NEEDED = {"stop_blockers": obstacles("broker 1 is out of sync", 3)}


def old(broker_id: int, **fields: object) -> Broker:
    return broker(broker_id, revision="old", **fields)


def step(*brokers: Broker, **fields: object) -> tuple[Action, int | None]:
    return does(observed(*brokers, **fields))


def test_nothing_restarts_once_every_pod_has_the_revision() -> None:
    assert does(HEALTHY) == (Action.NONE, None)
    assert may_disrupt(HEALTHY, None) == 1


def test_no_pod_is_judged_by_a_revision_that_is_out_of_date() -> None:
    assert step(old(0), old(1), old(2), revision=None) == (Action.WAIT, None)


def test_the_controller_restarts_last() -> None:
    assert step(old(0), old(1), old(2)) == (Action.EVICT_POD, 1)
    assert step(old(0), broker(1), old(2)) == (Action.EVICT_POD, 0)
    assert step(broker(0), broker(1), old(2)) == (Action.EVICT_POD, 2)


def test_a_pod_may_ask_for_its_own_restart() -> None:
    asks = broker(0, annotations={"streamcluster.io/restart": ""})
    assert step(asks, broker(1), broker(2)) == (Action.EVICT_POD, 0)
    assert step(asks, broker(1, ready=False), broker(2)) == (Action.WAIT, None)


@pytest.mark.parametrize(
    ("second", "says"),
    [
        (old(1, terminating=True), "demo-1 is stopping"),
        (Broker(1, "demo-1"), "demo-1 has no pod yet"),
        (broker(1, ready=False), "demo-1 is not ready yet"),
        (broker(1, ready=False, state=UNPULLABLE), "demo-1 cannot pull image:1"),
        (broker(1, {"ready": False, "reason": "recovering"}), "demo-1 is not ready: recovering"),
        (replace(broker(1), report=None, silence="does not answer"), "demo-1 does not answer"),
        (broker(1, seen={"catching_up": 4}), "demo-1 is catching up on 4"),
        (broker(1, seen={"live": False}), "does not count demo-1 as live"),
        (old(1, says={}, ready=False), "demo-1 is not ready yet"),
    ],
)
def test_a_roll_and_a_drain_wait_for_a_broker_that_is_not_in_sync(
    second: Broker, says: str
) -> None:
    seen = observed(old(0), second, old(2))
    assert says in waits(seen)
    assert may_disrupt(seen, None) == 0


def test_nothing_stops_without_a_view() -> None:
    seen = replace(blind(observed(old(0), old(1), old(2))), no_view="demo-0 has no lease")
    assert waits(seen).endswith("demo-0 has no lease")
    assert may_disrupt(seen, None) == 0


def test_a_roll_names_the_partition_that_it_waits_for() -> None:
    seen = observed(old(0, seen=NEEDED), broker(1, seen={"catching_up": 3}), old(2, seen=NEEDED))
    assert waits(seen) == (
        "waiting to restart demo-0: demo-1 is catching up on 3 partition(s); partition orders-4 "
        "(and 2 more) would fall below the minimum ISR without demo-0: broker 1 is out of sync"
    )


def test_a_partition_that_no_restart_can_spare_gives_a_warning() -> None:
    costly = old(1, seen={"stop_warnings": obstacles("it has 2 replicas and needs 2")})
    taken = decided(observed(old(0), costly, old(2)))
    assert (taken.action, taken.broker) == (Action.EVICT_POD, costly)
    assert "orders-4 cannot take acks=all writes while demo-1 is down" in taken.warning


def test_leadership_is_awaited_but_not_for_ever() -> None:
    seen = observed(old(0), broker(1, seen={"awaited_leaderships": 2}), old(2))
    assert waits(seen).endswith("demo-1 has yet to lead 2 partition(s) again")
    assert does(replace(seen, now=NOW + timedelta(seconds=31))) == (Action.EVICT_POD, 0)


@pytest.mark.parametrize(
    "idle",
    [
        old(0, ready=False, state=UNPULLABLE),
        replace(old(0, ready=False), pod=unschedulable_pod(revision="old")),
    ],
)
def test_a_stale_pod_that_is_not_running_goes_first(idle: Broker) -> None:
    assert step(idle, old(1), broker(2, ready=False)) == (Action.DELETE_POD, 0)


def test_stale_brokers_that_never_got_ready_are_evicted_one_at_a_time() -> None:
    assert step(old(0, ready=False), old(1, ready=False), old(2)) == (Action.EVICT_POD, 0)
    assert step(old(0, terminating=True), old(1, ready=False), old(2)) == (Action.WAIT, None)


def test_an_unready_broker_stays_while_a_partition_needs_it() -> None:
    starting = old(0, says={"ready": False}, seen=NEEDED, ready=False)
    assert step(starting, broker(1, ready=False), broker(2)) == (Action.WAIT, None)


def test_a_broker_that_lags_can_be_given_the_change_that_mends_it() -> None:
    lags = old(0, seen={"catching_up": 1})
    assert step(lags, old(1, seen=NEEDED), old(2)) == (Action.DELETE_POD, 0)
    assert step(lags, broker(1, ready=False), old(2)) == (Action.WAIT, None)


@pytest.mark.parametrize("last", [old(2, terminating=True), broker(2, ready=False)])
def test_a_roll_has_not_ended_until_its_last_broker_is_back(last: Broker) -> None:
    assert "demo-2 is " in waits(observed(broker(0), broker(1), last))


def test_a_live_setting_goes_by_the_intent() -> None:
    taken = decided(HEALTHY, config={"log.retention.ms": 6.048e08})
    assert taken.intent.settings["log.retention.ms"] == "604800000"
    assert (taken.intent.brokers, taken.intent.format) == (None, None)
    assert taken.message == "setting log.retention.ms without a restart"


def test_a_setting_that_the_old_build_refuses_does_not_hold_up_the_upgrade() -> None:
    spec = {"config": {"log.retention.ms": 1000}}
    refusals = {decided(HEALTHY, **spec).message: "no such setting"}
    upgrading = observed(old(0), old(1), old(2), refusals=refusals)
    assert does(upgrading, **spec) == (Action.EVICT_POD, 1)
    assert waits(replace(HEALTHY, refusals=refusals), **spec).endswith("failed: no such setting")


def test_racks_follow_the_zones_and_outlast_a_restart() -> None:
    zoned = [replace(broker(n), zone=zone) for n, zone in enumerate("abc")]
    racks = decided(observed(*zoned)).intent.racks
    assert racks == {0: "a", 1: "b", 2: "c"}
    told = {"intent": structs.replace(HEALTHY.view.intent, racks=racks)}
    assert step(*zoned, view=told) == (Action.NONE, None)
    assert step(*zoned[:2], Broker(2, "demo-2"), view=told) == (Action.WAIT, None)


def test_the_format_rises_only_when_every_broker_runs_a_build_that_knows_it() -> None:
    newer = [broker(n, seen={"max_format": 2}) for n in range(3)]
    assert does(observed(*newer)) == (Action.NONE, None)
    assert decided(observed(*newer), metadataFormat=2).intent == Intent(format=2)
    assert does(observed(*newer, view={"format": 2}), metadataFormat=1) == (Action.NONE, None)
    assert "demo-2 supports at most 1" in waits(observed(*newer[:2], broker(2)), metadataFormat=2)
    rolling_back = observed(*newer[:2], old(2, seen={"max_format": 2}))
    assert does(rolling_back, metadataFormat=2) == (Action.EVICT_POD, 2)


def storage_class(name: str, mode: str = "WaitForFirstConsumer", default_since: str = "") -> dict:
    annotations = {"storageclass.kubernetes.io/is-default-class": str(bool(default_since)).lower()}
    metadata = {"name": name, "annotations": annotations, "creationTimestamp": default_since}
    return {"metadata": metadata, "volumeBindingMode": mode}


@pytest.mark.parametrize(
    ("wanted", "chosen", "reason"),
    [
        ("local", "local", "WaitsForFirstConsumer"),
        ("eager", "eager", "BindsImmediately"),
        ("locol", None, "StorageClassNotFound"),
        (None, "newer", "WaitsForFirstConsumer"),
    ],
)
def test_the_choice_of_class(wanted: str | None, chosen: str | None, reason: str) -> None:
    classes = [
        storage_class("local"),
        storage_class("eager", "Immediate"),
        storage_class("newer", default_since="2026"),
        storage_class("older", default_since="2025"),
    ]
    name, finding, _ = choose_class(wanted, classes)
    assert (name, finding.reason) == (chosen, reason)
    assert f"StorageClass {wanted or chosen} " in finding.message


def test_no_class_is_guessed() -> None:
    name, finding, _ = choose_class(None, [storage_class("local")])
    assert (name, finding.reason) == (None, "NoDefaultStorageClass")
