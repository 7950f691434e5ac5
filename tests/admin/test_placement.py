from collections import Counter

import pytest

from streamcluster_broker.metadata.state import broker_of
from streamcluster_broker.metadata.topic_changes import GrowTopic
from tests.admin.states import create, draft_of


def partitions_of(draft):
    return [partition for topic in draft.state.topics.values() for partition in topic.partitions]


def spread(items, places):
    """The gap between the fullest and the emptiest of this many places."""
    counts = sorted(Counter(items).values())
    return counts[-1] - (counts[0] if len(counts) == places else 0)


@pytest.mark.parametrize(("brokers", "factor"), [(1, 1), (3, 1), (3, 2), (3, 3), (4, 3), (7, 3)])
@pytest.mark.parametrize("shards", [1, 2, 3])
@pytest.mark.parametrize("sizes", [[12], [32], [1] * 25, [5, 1, 16, 3], [601]], ids=str)
def test_leaders_and_replicas_are_even(brokers, factor, shards, sizes):
    draft = draft_of(brokers, shards)
    for number, size in enumerate(sizes):
        create(draft, f"t{number}", size, factor)
    partitions = partitions_of(draft)
    assert all(len({broker_of(node) for node in each.replicas}) == factor for each in partitions)
    leaders = [partition.leader for partition in partitions]
    replicas = [node for partition in partitions for node in partition.replicas]
    assert spread(map(broker_of, leaders), brokers) <= 1
    assert spread(leaders, brokers * shards) <= 1
    # A very large topic repeats a cycle, and with it that cycle's small unevenness.
    slack = 2 + len(replicas) // brokers // 100
    assert spread(map(broker_of, replicas), brokers) <= slack
    assert spread(replicas, brokers * shards) <= slack


def test_a_failed_brokers_leaderships_would_be_shared():
    topic = create(draft_of(), partitions=12)
    successors = Counter(partition.replicas[:2] for partition in topic.partitions)
    assert sorted(successors.values()) == [2] * 6


@pytest.mark.parametrize("racks", ["abcabc", "aabbcc", "aaabc"])
def test_every_partition_spans_the_racks(racks):
    topic = create(draft_of(len(racks), racks=racks), partitions=30)
    for partition in topic.partitions:
        assert {racks[node] for node in partition.replicas} == set("abc")


def test_growth_evens_out_a_lopsided_topic():
    draft = draft_of()
    create(draft, assignments=((0,), (0,)))
    GrowTopic(name="t", count=6).apply(draft)
    assert Counter(partition.leader for partition in partitions_of(draft)) == {0: 2, 1: 2, 2: 2}


def test_a_fenced_broker_gets_its_share_but_no_duty():
    topic = create(draft_of(fenced=[1]), partitions=6)
    assert Counter(partition.replicas[0] for partition in topic.partitions) == {0: 2, 1: 2, 2: 2}
    for partition in topic.partitions:
        assert sorted(partition.isr) == [0, 2]
        assert partition.leader == partition.isr[0]


@pytest.mark.parametrize("factor", [1, 2])
def test_every_partition_has_a_live_replica(factor):
    topic = create(draft_of(4, fenced=[0, 1, 3]), partitions=8, factor=factor)
    assert {partition.isr for partition in topic.partitions} == {(2,)}
