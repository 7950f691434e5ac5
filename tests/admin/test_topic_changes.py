import msgspec
import pytest
from msgspec import structs

from streamcluster_broker.config.broker import parse_broker_config
from streamcluster_broker.metadata import topic_rules as limits
from streamcluster_broker.metadata.draft import DONE, Draft
from streamcluster_broker.metadata.internal_topics import offsets_topic
from streamcluster_broker.metadata.state import OFFSETS_TOPIC, Partition, Topic
from streamcluster_broker.metadata.topic_changes import (
    AlterTopicConfig,
    ConfigEdit,
    DeleteTopic,
    GrowTopic,
    Operation,
    TopicChange,
)
from streamcluster_wire.errors import ErrorCode
from tests.admin.states import create, creation, draft_of

CREATE_OFFSETS = offsets_topic(parse_broker_config({}), b"o" * 16)


def edit(key, value="", operation=Operation.SET, name="a.b", **fields):
    return AlterTopicConfig(name=name, edits=(ConfigEdit(key, operation, value),), **fields)


@pytest.fixture
def draft():
    start = draft_of(shards=2, fenced=[2])
    create(start, "a.b", 2, default_min_isr=2, config={"retention.ms": "5"})
    assert CREATE_OFFSETS.apply(start) == DONE
    return Draft(start.state)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (creation("a.b", topic_id=b"x" * 16), "TOPIC_ALREADY_EXISTS"),
        *((creation(name), "INVALID_TOPIC_EXCEPTION") for name in ("", "..", "a/b", "é", "a\n")),
        (creation("x" * 250), "INVALID_TOPIC_EXCEPTION"),
        (creation("a_b"), "INVALID_TOPIC_EXCEPTION"),
        (creation(partitions=0), "INVALID_PARTITIONS"),
        (creation(partitions=2**31 - 1), "POLICY_VIOLATION"),
        (creation(factor=0), "INVALID_REPLICATION_FACTOR"),
        (creation(factor=4), "INVALID_REPLICATION_FACTOR"),
        (creation(config={"retention.ms": "soon"}), "INVALID_CONFIG"),
        *(
            (creation(assignments=nodes), "INVALID_REPLICA_ASSIGNMENT")
            for nodes in [
                ((),),
                ((0, 0),),
                ((0, 1000),),
                ((2000,),),
                ((-1,),),
                ((2,),),
                ((0,), (0, 1)),
            ]
        ),
        (DeleteTopic(name="absent"), "UNKNOWN_TOPIC_OR_PARTITION"),
        (DeleteTopic(name="a.b", topic_id=b"x" * 16), "UNKNOWN_TOPIC_OR_PARTITION"),
        (DeleteTopic(name="", topic_id=b"x" * 16), "UNKNOWN_TOPIC_ID"),
        (DeleteTopic(name="", topic_id=CREATE_OFFSETS.topic_id), "INVALID_REQUEST"),
        (GrowTopic(name="absent", count=3), "UNKNOWN_TOPIC_OR_PARTITION"),
        (GrowTopic(name="a.b", count=2), "INVALID_PARTITIONS"),
        (GrowTopic(name="a.b", count=10**6), "POLICY_VIOLATION"),
        (GrowTopic(name="a.b", count=4, assignments=((0, 1, 2),)), "INVALID_REPLICA_ASSIGNMENT"),
        (GrowTopic(name="a.b", count=3, assignments=((0, 1),)), "INVALID_REPLICA_ASSIGNMENT"),
        (GrowTopic(name=OFFSETS_TOPIC, count=50), "INVALID_REQUEST"),
        (edit("retention.ms", "1", name="absent"), "UNKNOWN_TOPIC_OR_PARTITION"),
        (edit("retention.ms", "1", Operation.APPEND), "INVALID_CONFIG"),
        (edit("retension.ms", "", Operation.DELETE), "INVALID_CONFIG"),
        (edit("cleanup.policy", "delete", name=OFFSETS_TOPIC), "INVALID_REQUEST"),
    ],
)
def test_a_refusal_has_kafkas_code_and_changes_nothing(draft, change, error):
    outcome = change.apply(draft)
    assert ErrorCode(outcome.error).name == error
    assert outcome.message
    assert not draft.changed


@pytest.mark.parametrize(
    "change",
    [
        creation("x" * 249, assignments=((1000, 2), (1, 0))),
        DeleteTopic(name="a.b"),
        GrowTopic(name="a.b", count=3),
        edit("min.insync.replicas", "1"),
    ],
)
def test_a_change_can_be_sent_and_validated_without_effect(draft, change):
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(change), type=TopicChange) == change
    assert structs.replace(change, validate_only=True).apply(draft) == DONE
    assert not draft.changed
    assert change.apply(draft) == DONE
    assert draft.changed


def test_a_creation_delivered_twice_succeeds_once(draft):
    assert CREATE_OFFSETS.apply(draft) == DONE
    assert not draft.changed


@pytest.mark.parametrize(
    ("change", "config"),
    [
        (edit("retention.ms", "6.048e8"), {"retention.ms": "604800000"}),
        (edit("retention.ms", "", Operation.DELETE), {}),
        (edit("segment.ms", "7", replace=True), {"segment.ms": "7"}),
        (
            edit("cleanup.policy", "compact,delete", Operation.APPEND),
            {"retention.ms": "5", "cleanup.policy": "delete,compact"},
        ),
        (
            edit("cleanup.policy", "delete", Operation.SUBTRACT),
            {"retention.ms": "5", "cleanup.policy": ""},
        ),
    ],
)
def test_edits_of_settings(draft, change, config):
    assert change.apply(draft) == DONE
    assert draft.state.topics["a.b"].config == config


def test_the_minimum_isr_follows_the_topic_then_the_broker(draft):
    def after(change):
        change.apply(draft)
        return draft.state.topics["a.b"].min_isr

    assert after(edit("segment.ms", "1", default_min_isr=1)) == 2
    assert after(edit("min.insync.replicas", "3")) == 3
    assert after(edit("min.insync.replicas", "", Operation.DELETE, default_min_isr=2)) == 2


def test_settings_have_a_budget_but_can_always_be_removed(draft):
    name = "leader.replication.throttled.replicas"
    outcomes = [creation(f"t{n}", config={name: "0:" + "0" * 7998}).apply(draft) for n in range(40)]
    assert outcomes[-1].error == ErrorCode.POLICY_VIOLATION
    assert f"its limit is {limits.MAX_TEXT_BYTES}" in outcomes[-1].message
    assert edit(name, "0:" + "0" * 7998).apply(draft).error == ErrorCode.POLICY_VIOLATION
    assert edit(name, "", Operation.DELETE, name="t0").apply(draft) == DONE


def test_the_fullest_register_fits_a_secret_even_uncompressed():
    draft = draft_of()
    nodes = (63_000, 63_001, 63_002)
    worn = Partition(nodes, nodes[0], nodes[:1], 2**31 - 1, 2**31 - 1, nodes[1:2], nodes[2:])
    width = limits.MAX_TEXT_BYTES // limits.MAX_TOPICS // 2
    for number in range(limits.MAX_TOPICS):
        name = str(number).zfill(width)
        count = len(range(number, limits.MAX_PARTITIONS, limits.MAX_TOPICS))
        draft.state.topics[name] = Topic(id=b"x" * 16, name=name, partitions=(worn,) * count)
    assert creation().apply(draft).error == ErrorCode.POLICY_VIOLATION
    assert GrowTopic(name=name, count=count + 1).apply(draft).error == ErrorCode.POLICY_VIOLATION
    assert CREATE_OFFSETS.apply(draft) == DONE
    assert len(msgspec.msgpack.encode(draft.state)) < 900 * 1024
