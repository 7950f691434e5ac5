from dataclasses import replace

import pytest

from streamcluster_broker.status import PartitionCounts
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.decide import Action, Observed, decide, why_none_may_stop
from streamcluster_operator.cluster.storage_class import choose_class
from tests.operator.samples import UNPULLABLE, broker, unschedulable_pod


def old(broker_id: int, **fields: object) -> Broker:
    return broker(broker_id, revision="old", **fields)


def step(*brokers: Broker, revision: str | None = "new") -> tuple[Action, int | None]:
    decided = decide(Observed(brokers, revision))
    return decided.action, decided.broker.id if decided.broker else None


def test_nothing_restarts_once_every_pod_has_the_revision() -> None:
    brokers = (broker(0), broker(1), broker(2))
    assert step(*brokers) == (Action.NONE, None)
    assert why_none_may_stop(brokers) is None


def test_no_pod_is_judged_by_a_revision_that_is_out_of_date() -> None:
    assert step(old(0), old(1), old(2), revision=None) == (Action.WAIT, None)


def test_the_controller_restarts_last() -> None:
    assert step(old(0), old(1), old(2)) == (Action.EVICT, 1)
    assert step(old(0), broker(1), old(2)) == (Action.EVICT, 0)
    assert step(broker(0), broker(1), old(2)) == (Action.EVICT, 2)


@pytest.mark.parametrize(
    ("second", "says"),
    [
        (old(1, terminating=True), "demo-1 is stopping"),
        (Broker(1, "demo-1"), "demo-1 has no pod yet"),
        (broker(1, ready=False), "demo-1 is not ready yet"),
        (broker(1, ready=False, state=UNPULLABLE), "demo-1 cannot pull image:1"),
        (broker(1, {"ready": False, "reason": "recovering"}), "demo-1 is not ready: recovering"),
        (replace(broker(1), report=None, silence="does not answer"), "demo-1 does not answer"),
        (broker(1, {"partitions": PartitionCounts(catching_up=4)}), "demo-1 is catching up on 4"),
        (
            broker(1, {"partitions": PartitionCounts(under_replicated=2)}),
            "2 partition(s) are under",
        ),
        (broker(1, {"live_brokers": (0, 1)}), "demo-1 does not count demo-2 as live"),
        (old(1, says={}, ready=False), "demo-1 is not ready yet"),
    ],
)
def test_a_roll_and_a_drain_wait_for_a_broker_that_is_not_in_sync(
    second: Broker, says: str
) -> None:
    brokers = (old(0), second, old(2))
    decided = decide(Observed(brokers, "new"))
    assert decided.action is Action.WAIT
    assert says in decided.message
    assert says in why_none_may_stop(brokers)


@pytest.mark.parametrize(
    "idle",
    [
        old(0, ready=False, state=UNPULLABLE),
        Broker(0, "demo-0", unschedulable_pod(revision="old")),
    ],
)
def test_a_stale_pod_that_is_not_running_goes_first(idle: Broker) -> None:
    assert step(idle, old(1), broker(2, ready=False)) == (Action.DELETE, 0)


def test_stale_brokers_that_never_got_ready_are_evicted_one_at_a_time() -> None:
    assert step(old(0, ready=False), old(1, ready=False), old(2)) == (Action.EVICT, 0)
    assert step(old(0, terminating=True), old(1, ready=False), old(2)) == (Action.WAIT, None)


def test_a_roll_has_not_ended_while_its_last_pod_is_stopping() -> None:
    assert step(broker(0), broker(1), old(2, terminating=True)) == (Action.WAIT, None)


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
    name, finding = choose_class(wanted, classes)
    assert (name, finding.reason) == (chosen, reason)
    assert f"StorageClass {wanted or chosen} " in finding.message


def test_no_class_is_guessed() -> None:
    name, finding = choose_class(None, [storage_class("local")])
    assert (name, finding.reason) == (None, "NoDefaultStorageClass")
