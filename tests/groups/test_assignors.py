"""The uniform and range assignors, on their own."""

import random

import pytest

from streamcluster_broker.groups.consumer.assignors import Cohort, assign_ranges, assign_uniformly
from streamcluster_broker.groups.consumer.catalog import Listing


def topic(name, partitions):
    return Listing(name, name.encode(), partitions)


def run(assign, subscriptions, last=()):
    cohorts = {}
    for member, topics in enumerate(subscriptions):
        cohorts.setdefault(tuple(topics), Cohort([], topics)).members.append(member)
    last = [*last, *[[]] * (len(subscriptions) - len(last))]
    steps = assign(list(cohorts.values()), last)
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        shares = stop.value
    wanted = {(t.id, i) for topics in cohorts for t in topics for i in range(t.partitions)}
    assert sorted(place for share in shares for place in share) == sorted(wanted)
    for topics, share in zip(subscriptions, shares, strict=True):
        assert {topic_id for topic_id, _ in share} <= {t.id for t in topics}
    return [set(share) for share in shares]


def moves(before, after):
    return sum(len(old - new) for old, new in zip(before, after, strict=False))


def test_ranges_keep_equal_topics_together():
    topics = [topic("a", 5), topic("b", 5)]
    shares = run(assign_ranges, [topics] * 3)
    assert shares == [
        {(name, index) for name in (b"a", b"b") for index in indexes}
        for indexes in ([0, 1], [2, 3], [4])
    ]


def test_a_range_is_split_among_its_own_subscribers():
    a, b = topic("a", 2), topic("b", 1)
    assert run(assign_ranges, [[a], [a, b], [b], []]) == [
        {(b"a", 0)},
        {(b"a", 1), (b"b", 0)},
        set(),
        set(),
    ]


def test_a_newcomer_takes_only_its_share_and_some_of_each_topic():
    topics = [topic("a", 6), topic("b", 6)]
    before = run(assign_uniformly, [topics])
    after = run(assign_uniformly, [topics] * 2, before)
    assert sorted(name for name, _ in after[1]) == [b"a"] * 3 + [b"b"] * 3
    assert moves(after, run(assign_uniformly, [topics] * 3, after)) == 4


def test_thousands_of_members_move_as_little_as_can_be():
    topics = [topic(f"t{number}", 100) for number in range(100)]
    before = run(assign_uniformly, [topics] * 999)
    after = run(assign_uniformly, [topics] * 1000, before)
    assert ({len(share) for share in after}, moves(before, after)) == ({10}, 10)
    assert moves(after, run(assign_uniformly, [topics] * 900, after[:900])) == 0


@pytest.mark.parametrize("seed", range(40))
def test_differing_subscriptions_are_balanced_and_then_left_alone(seed):
    dice = random.Random(seed)
    shares = []
    for _ in range(4):
        topics = [topic(name, dice.randint(1, 20)) for name in "abcde"]
        subscriptions = [sorted(dice.sample(topics, dice.randint(0, 3))) for _ in range(9)]
        shares = run(assign_uniformly, subscriptions, shares)
        for share in shares:
            held = {topic_id for topic_id, _ in share}
            for others, other in zip(subscriptions, shares, strict=True):
                if held & {t.id for t in others}:
                    assert len(share) <= len(other) + 1
        assert run(assign_uniformly, subscriptions, shares) == shares
