"""Consumers of both protocols and faults in a random order: no partition ever has two readers."""

import random

import pytest

from streamcluster_wire.errors import ErrorCode
from tests.groups.models import ClassicConsumer, Consumer, describe, kind_of, settle
from tests.groups.rig import Rig

TOPICS = ["orders", "refunds"]
OUTCOMES = [ErrorCode.NONE] * 16 + [ErrorCode.NOT_ENOUGH_REPLICAS, ErrorCode.REQUEST_TIMED_OUT]
EVENTS = {
    "step": 60,
    "settle": 25,
    "wait": 6,
    "lose reply": 3,
    "leave": 1.2,
    "crash": 0.4,
    "subscribe": 0.6,
    "grow": 0.3,
    "recreate": 0.1,
    "fail over": 0.5,
}
NEVER = 10**6


def check_ownership(consumers):
    for consumer in consumers:
        consumer.watch_session()
    owned = [place for consumer in consumers for place in consumer.owned]
    assert len(owned) == len(set(owned))


@pytest.mark.parametrize("seed", range(12))
def test_no_partition_has_two_owners_and_all_get_one_in_the_end(seed, monkeypatch):
    dice = random.Random(seed)
    is_mixed = seed % 3 > 0
    if seed % 4 == 0:  # Members then come and go in the middle of an assignment.
        monkeypatch.setattr("streamcluster_broker.groups.consumer.jobs.WORK_PER_SLICE", 5)
    rig = Rig(group_consumer_assignment_interval_ms=seed % 2 * 1000)
    rig.journal.slow = True

    def newcomer(slot):
        options = {"instance": f"pod-{slot}" if slot < 2 else None, "rebalance": NEVER}
        topics = dice.sample(TOPICS, dice.randint(1, 2))
        if is_mixed and dice.random() < 0.7:
            return ClassicConsumer(rig, topics, eager=dice.random() < 0.5, **options)
        return Consumer(rig, topics, server_assignor=dice.choice([None, "range"]), **options)

    consumers = [newcomer(slot) for slot in range(4)]
    for event in dice.choices(list(EVENTS), list(EVENTS.values()), k=1200):
        slot = dice.randrange(len(consumers))
        consumer = consumers[slot]
        match event:
            case "step":
                consumer.step()
            case "settle" if rig.journal.waiting:
                rig.journal.settle(dice.choice(OUTCOMES))
            case "wait":
                rig.runtime.advance(dice.choice([0, 0.5, 1, 1, 7]))
            case "lose reply":
                consumer.lose_reply()
            case "leave" | "crash":
                if event == "leave":
                    consumer.leave()
                consumers[slot] = newcomer(slot)
            case "subscribe" if isinstance(consumer, Consumer):
                consumer.topics = dice.sample(TOPICS, dice.randint(0, 2))
                consumer.fields["subscribed_topic_regex"] = dice.choice(["", "ord.*"])
            case "grow":
                rig.grow_topic("orders", len(rig.cluster.state.topics["orders"].partitions) + 1)
            # The classic protocol knows a topic only by its name.
            case "recreate" if not is_mixed:
                rig.make_topic("refunds")
            case "fail over":
                rig.journal.waiting.clear()
                rig.fail_over()
        check_ownership(consumers)

    rig.journal.slow = False
    while rig.journal.waiting:
        rig.journal.settle()
    # Its arrival stands in for a classic leader's noticing that a topic has changed.
    consumers.append(Consumer(rig, TOPICS))
    for _ in range(15):
        settle(rig, *consumers)
        check_ownership(consumers)
    assert kind_of(rig) == ("consumer", "Stable")
    topics = [rig.cluster.state.topics[name] for name in TOPICS]
    everything = {(topic.id, index) for topic in topics for index in range(len(topic.partitions))}
    assert set().union(*(consumer.owned for consumer in consumers)) == everything

    def view():
        group = describe(rig)
        return group.group_epoch, sorted(group.members, key=lambda member: member.member_id)

    before = view()
    rig.fail_over()
    settle(rig, *consumers)
    assert view() == before

    rig.runtime.advance(3600)
    assert (rig.coordinator.group_count, rig.journal.compacted()) == (0, {})
    assert rig.coordinator._budget.used == 0
