"""The moves that a cluster plans for itself, with every copy taken as made at once."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from streamcluster_broker.metadata.broker_changes import ForgetBroker, RegisterBroker
from streamcluster_broker.metadata.draft import Draft
from streamcluster_broker.metadata.move_changes import MovePartition
from streamcluster_broker.metadata.partitions import revise, with_isr, with_leader
from streamcluster_broker.metadata.rebalancing import Rebalance, is_balanced, stranded
from streamcluster_broker.metadata.state import broker_of
from streamcluster_wire.errors import ErrorCode
from tests.admin.states import create, creation, draft_of

AT_ONCE = 4


def partitions(draft, name=None):
    topics = draft.state.topics.values()
    return [each for topic in topics if name in (None, topic.name) for each in topic.partitions]


def join(draft, broker, rack=None):
    new = replace(draft.state.brokers[0], id=broker, rack=rack, fenced=False)
    return RegisterBroker(new, False, None).apply(draft).value


def fence(draft, broker):
    draft.state.brokers[broker] = replace(draft.state.brokers[broker], fenced=True)


def end_moves(draft):
    """Returns how many replicas were copied."""
    copied = 0
    for name in draft.state.topics:
        for index, partition in enumerate(partitions(draft, name)):
            if partition.target:
                copied += len(partition.adding)
                whole = with_leader(
                    with_isr(partition, partition.replicas, 1), partition.goal[0], 1
                )
                revise(draft, draft.state.topics[name], index, whole)
    return copied


def rebalance(draft):
    copied = 0
    for _ in range(1000):
        step = Draft(draft.state)
        Rebalance(AT_ONCE).apply(step)
        if not step.changed:
            return copied
        draft.state = step.state
        assert sum(bool(partition.target) for partition in partitions(draft)) <= AT_ONCE
        copied += end_moves(draft)
    raise AssertionError("the rebalancing does not end")


def spread(nodes, places, place_of=broker_of):
    counts = Counter(map(place_of, nodes))
    return max(counts[place] for place in places) - min(counts[place] for place in places)


def replicas(draft, name=None):
    return [node for partition in partitions(draft, name) for node in partition.replicas]


def leaders(draft, name=None):
    return [partition.replicas[0] for partition in partitions(draft, name)]


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("brokers", [4, 6])
@pytest.mark.parametrize("topics", [[24], [1] * 24, [12, 7, 3, 1, 1]], ids=str)
def test_new_brokers_get_even_shares_and_nothing_else_is_copied(topics, brokers, shards):
    draft = draft_of(3, shards)
    for number, count in enumerate(topics):
        create(draft, f"t{number}", count)
    for broker in range(3, brokers):
        join(draft, broker)
    assert not is_balanced(draft.state)

    copied = rebalance(draft)
    assert is_balanced(draft.state)
    assert copied == sum(broker_of(node) >= 3 for node in replicas(draft))
    for name in (None, *draft.state.topics):
        assert spread(replicas(draft, name), range(brokers)) <= 1
        assert spread(leaders(draft, name), range(brokers)) <= 1
    for broker in draft.state.brokers.values():
        assert spread(replicas(draft), broker.nodes(), int) <= 1
        assert spread(leaders(draft), broker.nodes(), int) <= 1


def test_a_leaving_broker_is_emptied_and_nothing_else_is_copied():
    draft = draft_of(5, 2)
    create(draft, "t", 20)
    draft.set(wanted_brokers=4)
    assert 4 not in map(broker_of, create(draft, "late", 4).partitions[0].replicas)
    assert rebalance(draft) == 12
    assert 4 not in map(broker_of, replicas(draft))
    assert spread(leaders(draft), range(4)) <= 1
    assert spread(replicas(draft), range(4)) <= 2
    assert is_balanced(draft.state)


def test_recorded_racks_win_and_every_partition_spans_them():
    draft = draft_of(3, racks="xxx")
    draft.set(racks=dict(enumerate("aabcbc")))
    create(draft, "t", 12)
    for broker in range(3, 6):
        join(draft, broker, "x")
    rebalance(draft)
    create(draft, "late", 6)
    for partition in partitions(draft):
        assert sorted(map(draft.state.rack_of, partition.replicas)) == list("abc")
    assert spread(replicas(draft, "t"), range(6)) == 0


@pytest.mark.parametrize("seed", range(30))
def test_it_ends_from_any_layout(seed):
    chance = random.Random(seed)
    draft = draft_of(4, chance.randint(1, 3))
    draft.set(racks={broker: chance.choice("abc") for broker in range(chance.choice([0, 3, 7]))})
    for number in range(chance.randint(1, 6)):
        factor = chance.randint(1, 3)
        placed = [tuple(chance.sample(range(4), factor)) for _ in range(chance.randint(1, 12))]
        create(draft, f"t{number}", assignments=tuple(placed))
    factors = [len(partition.replicas) for partition in partitions(draft)]
    for broker in range(4, 7):
        join(draft, broker)
    for wanted in (7, 3, 5):
        draft.set(wanted_brokers=wanted)
        rebalance(draft)
        assert is_balanced(draft.state)
        assert max(map(broker_of, replicas(draft))) < wanted
        assert [len(set(map(broker_of, p.replicas))) for p in partitions(draft)] == factors


def test_a_reassignment_after_the_rebalancing_stays():
    draft = draft_of(3)
    create(draft, "t", 8)
    join(draft, 3)
    rebalance(draft)
    for index in range(8):
        assert not MovePartition("t", index, (0, 1, 2)).apply(draft).error
    end_moves(draft)
    join(draft, 3)  # a restart
    assert rebalance(draft) == 0
    assert 3 not in replicas(draft)


def test_a_partition_with_too_many_replicas_is_stranded_and_left_alone():
    draft = draft_of(4)
    wide = create(draft, "wide", 1, 4)
    create(draft, "narrow", 4, 3)
    draft.set(wanted_brokers=3)
    rebalance(draft)
    assert stranded(draft.state) == [("wide", 0, "it has 4 replicas, and only 3 broker(s) remain")]
    assert draft.state.topics["wide"] == wide
    assert 3 not in replicas(draft, "narrow")
    assert not is_balanced(draft.state)
    assert creation("another", 1, 4).apply(draft).error == ErrorCode.INVALID_REPLICATION_FACTOR

    assert not MovePartition("wide", 0, (0, 1, 2)).apply(draft).error
    assert is_balanced(draft.state)


def test_only_an_unwanted_empty_fenced_broker_is_forgotten():
    draft = draft_of(4)
    draft.set(founders=4, controller=3)
    create(draft, "t", 4)

    def refusal():
        return ForgetBroker(3).apply(draft).message

    assert refusal() == "broker 3 is still wanted"
    draft.set(wanted_brokers=3)
    assert refusal() == "broker 3 still holds 3 replica(s)"
    rebalance(draft)
    assert refusal() == "broker 3 is still live"
    fence(draft, 3)
    assert [refusal(), refusal()] == [None, None]
    assert (list(draft.state.brokers), draft.state.founders) == ([0, 1, 2], 3)
    assert draft.state.controller == 0
    assert join(draft, 3) == 2


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (MovePartition("u", 0, (0,)), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, "does not exist"),
        (MovePartition("t", -1, (0,)), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, "no partition -1"),
        (MovePartition("t", 0, ()), ErrorCode.INVALID_REPLICA_ASSIGNMENT, "no node"),
        (MovePartition("t", 0, (0, 9)), ErrorCode.INVALID_REPLICA_ASSIGNMENT, "not registered"),
        (MovePartition("t", 0, (0, 1000)), ErrorCode.INVALID_REPLICA_ASSIGNMENT, "one broker"),
        (MovePartition("t", 0, (0, 3)), ErrorCode.INVALID_REPLICA_ASSIGNMENT, "is leaving"),
        (MovePartition("t", 0, (0,), False), ErrorCode.INVALID_REPLICATION_FACTOR, "from 3 to 1"),
    ],
)
def test_a_bad_reassignment_is_refused(change, code, words):
    draft = draft_of(4, 2)
    draft.set(wanted_brokers=3)
    create(draft)
    trial = Draft(draft.state)
    outcome = change.apply(trial)
    assert (outcome.error, trial.changed) == (code, False)
    assert words in outcome.message
