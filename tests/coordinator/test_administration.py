"""Finding a coordinator, and describing and listing its transactions."""

import pytest

from streamcluster_broker.metadata.draft import Draft
from streamcluster_broker.metadata.state import TRANSACTIONS_TOPIC
from streamcluster_broker.metadata.topic_changes import DeleteTopic, GrowTopic
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import FindCoordinatorRequest
from streamcluster_wire.messages.transactions import ListTransactionsRequest
from tests.coordinator.rig import BUMPING, ORDERS, TIMEOUT
from tests.groups.rig import Rig as GroupRig


def test_the_first_search_makes_a_topic_that_clients_cannot_spoil():
    rig = GroupRig(transaction_state_log_num_partitions=5, transaction_state_log_min_isr=3)
    call = rig.send(FindCoordinatorRequest(key="a", key_type=1), 3)
    ((change, done),) = rig.cluster.proposals
    draft = Draft(rig.cluster.state)
    outcome = change.apply(draft)
    rig.cluster.state = draft.state
    done(outcome)
    topic = draft.state.topics[TRANSACTIONS_TOPIC]
    assert (topic.config["cleanup.policy"], topic.min_isr) == ("compact", 3)
    assert call.response.node_id == topic.partitions[ord("a") % 5].leader
    for spoiler in (DeleteTopic(name=topic.name), GrowTopic(name=topic.name, count=6)):
        assert spoiler.apply(draft).error == ErrorCode.INVALID_REQUEST


def test_a_description(rig, producer):
    producer.add(*ORDERS)
    found = rig.describe()
    assert (found.producer_id, found.producer_epoch) == (producer.id, 0)
    assert found.transaction_timeout_ms == 1000 * TIMEOUT
    assert found.transaction_start_time_ms == rig.runtime.wall_ms()
    assert [(topic.topic, topic.partitions) for topic in found.topics] == [("orders", [0, 1, 2])]
    assert rig.state("") == ErrorCode.INVALID_REQUEST


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({}, "done old young"),
        ({"state_filters": ["Ongoing", "Dead"]}, "old young"),
        ({"state_filters": ["ongoing"]}, ""),
        ({"producer_id_filters": [0, 2, 9]}, "old young"),
        ({"duration_filter": 5000}, "old"),
        ({"transactional_id_pattern": ".o.*"}, "done young"),
        ({"transactional_id_pattern": "o"}, ""),
        ({"transactional_id_pattern": ""}, "done old young"),
        ({"transactional_id_pattern": ".o.*", "state_filters": ["CompleteCommit"]}, "done"),
    ],
)
def test_a_listing(rig, filters, names):
    rig.producer("old").add()
    rig.runtime.advance(10)
    done = rig.producer("done")
    done.add()
    done.end(True, BUMPING)
    rig.producer("young").add()
    response = rig.send(ListTransactionsRequest(**filters)).response
    assert sorted(each.transactional_id for each in response.transaction_states) == names.split()
    assert response.unknown_state_filters == ["ongoing"] * ("ongoing" in str(filters))


def test_a_pattern_can_be_wrong_but_cannot_hang_the_broker(rig):
    rig.producer("a" * 200)
    wrong = rig.send(ListTransactionsRequest(transactional_id_pattern="(a"))
    assert wrong.error == ErrorCode.INVALID_REGULAR_EXPRESSION
    explosive = rig.send(ListTransactionsRequest(transactional_id_pattern="(a+)+b"))
    assert (explosive.error, explosive.response.transaction_states) == (0, [])


def test_there_is_no_partial_listing_during_a_load(rig, producer):
    rig.fail_over(load=False)
    assert rig.send(ListTransactionsRequest()).error == ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
