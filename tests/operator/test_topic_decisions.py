from collections import Counter

import pytest

from streamcluster_broker.metadata import topic_rules
from streamcluster_broker.metadata.state import OFFSETS_TOPIC, node_id
from streamcluster_operator.resources import topic as resource
from streamcluster_operator.topic.decide import objections, plans
from streamcluster_operator.topic.facts import (
    Broker,
    Declared,
    Observed,
    Partition,
    Topic,
    broker_of,
)


def declared(name="orders", status=None, **spec):
    metadata = {"name": name, "creationTimestamp": "2026-01-01T00:00:00Z"}
    return Declared.of(
        {"metadata": metadata, "spec": {"cluster": "demo", **spec}, "status": status or {}}
    )


def plan(partitions, factor, racks="aaa", wanted=None):
    """A broker for each letter of `racks`."""
    brokers = tuple(Broker(n, (n, n + 1000), rack) for n, rack in enumerate(racks))
    held = tuple(p if isinstance(p, Partition) else Partition(p, p) for p in partitions)
    observed = Observed(brokers, {"orders": Topic("id", held, {})})
    return plans([declared(replicationFactor=factor)], observed, wanted or len(racks))["orders"]


def test_the_operator_knows_the_brokers_rules():
    assert resource.MAX_PARTITIONS == topic_rules.MAX_PARTITIONS
    assert resource.MAX_TOPIC_NAME == topic_rules.MAX_NAME_LENGTH
    assert broker_of(node_id(7, 3)) == 7
    assert objections([declared(topicName=OFFSETS_TOPIC)])["orders"].reason == "InternalTopic"


def test_of_two_as_old_the_one_in_charge_stays_so():
    rivals = [declared("a", topicName="t"), declared("b", {"topicId": "id"}, topicName="t")]
    assert list(objections(rivals)) == ["a"]


def test_new_replicas_go_to_other_racks_and_spread_evenly():
    racks = "aabbcc"
    old = [(n % 6,) for n in range(24)]
    moves = plan(old, 3, racks).moves
    for index, nodes in moves.items():
        assert nodes[0] == old[index][0]
        assert {racks[broker_of(node)] for node in nodes} == set("abc")
    held = Counter(broker_of(node) for nodes in moves.values() for node in nodes)
    assert max(held.values()) - min(held.values()) <= 2
    assert any(node >= 1000 for nodes in moves.values() for node in nodes)


@pytest.mark.parametrize(
    ("partition", "racks", "kept"),
    [
        (Partition((0, 1, 2), (1, 2)), "abc", (1, 2)),  # out of sync, though preferred
        ((3, 1, 2), "abc", (1, 2)),  # on a broker that is leaving
        ((0, 1001, 2), "aab", (0, 2)),
        ((0, 1001, 2), "aba", (0, 1001)),
    ],
)
def test_the_least_needed_replica_is_dropped(partition, racks, kept):
    assert plan([partition], 2, racks).moves == {0: kept}


def test_a_move_under_way_is_awaited_and_named():
    found = plan([(0, 1), Partition((1, 2), (1,), adding=(2,))], 2)
    assert not found.has_changes
    assert found.finding.reason == "ChangingReplication"
    assert found.finding.message.endswith("partition 1 waits for node 2 to catch up")


def test_a_rebalance_is_no_drift():
    found = plan([Partition((0, 1, 2), (0, 1), adding=(2,), removing=(1,))], 2)
    assert found.finding.holds
    assert not found.has_changes


def test_brokers_that_have_not_joined_are_awaited():
    found = plan([(0,)], 4, wanted=4)
    assert (found.finding.reason, found.has_changes) == ("WaitingForBrokers", False)
