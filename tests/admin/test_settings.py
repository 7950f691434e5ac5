"""The settings of brokers, groups and loggers, through the admin APIs."""

import logging

import pytest

from streamcluster_broker.api.configs import Resource
from streamcluster_broker.config.broker import parse_broker_config
from streamcluster_broker.config.describe import Source
from streamcluster_broker.config.group_settings import group_value
from streamcluster_broker.config.live import LiveConfig
from streamcluster_broker.metadata.intent import SetIntent
from streamcluster_broker.metadata.topic_changes import Operation
from streamcluster_broker.status import Intent
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import configs
from tests.admin.states import create
from tests.admin.test_handlers import Node

SET, DELETE, APPEND, SUBTRACT = Operation
ALL, THIS_NODE = (Resource.BROKER, ""), (Resource.BROKER, "1001")
GROUP, LOGGERS = (Resource.GROUP, "g"), (Resource.BROKER_LOGGER, "1001")
SESSION, RETENTION = "consumer.session.timeout.ms", "log.retention.ms"
STORAGE = "streamcluster_broker.storage"


def alter(node, resource, *edits, **options):
    entries = [
        configs.IncrementalAlterableConfig(name=name, config_operation=operation, value=value)
        for name, operation, value in edits
    ]
    asked = configs.IncrementalAlterConfigsResource(*resource, entries)
    response = node.ask(configs.IncrementalAlterConfigsRequest(resources=[asked], **options))
    return ErrorCode(response.responses[0].error_code).name, response.responses[0].error_message


def described(node, resource):
    asked = configs.DescribeConfigsResource(*resource, None)
    request = configs.DescribeConfigsRequest(resources=[asked], include_synonyms=True)
    return {entry.name: entry for entry in node.ask(request).results[0].configs}


def synonyms(entry):
    return [(each.name, each.value, each.source) for each in entry.synonyms]


def test_a_nodes_setting_lies_over_the_default_over_the_file():
    node = Node({RETENTION: 1000})
    live, other = (LiveConfig(parse_broker_config({RETENTION: 1000}), n) for n in (1001, 1))

    def in_force():
        assert live.follow(node.state) | other.follow(node.state)
        return live.config.log_retention_ms, other.config.log_retention_ms

    alter(node, ALL, (RETENTION, SET, "2000"))
    alter(node, THIS_NODE, (RETENTION, SET, "3000"))
    assert in_force() == (3000, 2000)
    entry = described(node, THIS_NODE)[RETENTION]
    assert (entry.value, entry.config_source, entry.read_only) == ("3000", Source.NODE, False)
    assert synonyms(entry) == [
        (RETENTION, "3000", Source.NODE),
        (RETENTION, "2000", Source.CLUSTER),
        (RETENTION, "1000", Source.BROKER_FILE),
        ("log.retention.hours", "168", Source.DEFAULT),
    ]
    assert {name: e.value for name, e in described(node, ALL).items()} == {RETENTION: "2000"}

    SetIntent(Intent(settings={RETENTION: "4000"})).apply(node.draft)
    alter(node, ALL, (RETENTION, DELETE, None))
    assert in_force() == (3000, 4000)
    node.ask(configs.AlterConfigsRequest(resources=[configs.AlterConfigsResource(*THIS_NODE)]))
    assert (in_force(), node.state.dynamic_config) == ((4000, 4000), {})


def test_a_list_is_appended_to_and_subtracted_from():
    node = Node()
    for operation, item, result in (
        (APPEND, "compact", "delete,compact"),
        (SUBTRACT, "delete", "compact"),
    ):
        alter(node, ALL, ("log.cleanup.policy", operation, item))
        assert described(node, ALL)["log.cleanup.policy"].value == result


def test_the_default_minimum_isr_reaches_topics_and_outlasts_the_owners():
    node = Node()

    def minimums():
        return [topic.min_isr for topic in node.state.topics.values()]

    create(node.draft, "own", config={"min.insync.replicas": "1"})
    create(node.draft, "old")
    alter(node, ALL, ("min.insync.replicas", SET, "3"))
    create(node.draft, "new")
    SetIntent(Intent(settings={})).apply(node.draft)
    assert minimums() == [1, 3, 3]
    alter(node, ALL, ("min.insync.replicas", DELETE, None))
    assert minimums() == [1, 2, 2]


@pytest.mark.parametrize(
    ("resource", "edit", "error", "cause"),
    [
        (ALL, ("num.io.threads", SET, "8"), "INVALID_CONFIG", "not a broker setting"),
        (ALL, ("num.partitions", SET, "8"), "INVALID_REQUEST", "spec.config"),
        (ALL, ("log.retention.hours", SET, "8"), "INVALID_REQUEST", "use log.retention.ms"),
        (ALL, (RETENTION, SET, "soon"), "INVALID_REQUEST", "a whole number"),
        (ALL, (RETENTION, SET, "0"), "INVALID_REQUEST", "would delete every record"),
        (ALL, (RETENTION, APPEND, "1"), "INVALID_CONFIG", "only a list"),
        (THIS_NODE, ("min.insync.replicas", SET, "1"), "INVALID_CONFIG", "same on all nodes"),
        (GROUP, (SESSION, SET, "5"), "INVALID_CONFIG", "at least 45000"),
        (GROUP, ("share.isolation.level", SET, "x"), "INVALID_CONFIG", "no share groups"),
        ((Resource.GROUP, ""), (SESSION, SET, "50000"), "INVALID_REQUEST", "empty"),
        ((Resource.GROUP, "g" * 32_750), (SESSION, SET, "50000"), "POLICY_VIOLATION", "32768"),
        ((Resource.TOPIC, "a b"), ("flush.ms", SET, "1"), "INVALID_TOPIC_EXCEPTION", "ASCII"),
        ((Resource.TOPIC, "t"), ("max.compaction.lag.ms", SET, "9"), "INVALID_CONFIG", "is over"),
        (LOGGERS, ("root", DELETE, None), "INVALID_REQUEST", "must have a level"),
        (LOGGERS, ("root", SET, "LOUD"), "INVALID_CONFIG", "DEBUG or INFO"),
        (LOGGERS, ("kafka.server", SET, "INFO"), "INVALID_CONFIG", "no logger"),
        ((Resource.BROKER_LOGGER, "1"), ("root", SET, "INFO"), "INVALID_REQUEST", "this is 1001"),
        ((Resource.CLIENT_METRICS, "m"), ("metrics", SET, "*"), "INVALID_REQUEST", "type 16"),
    ],
)
def test_what_would_not_be_honoured_is_refused(resource, edit, error, cause):
    node = Node()
    create(node.draft, "t", config={"min.compaction.lag.ms": "10"})
    before = node.state, dict(node.state.topics)
    code, message = alter(node, resource, edit)
    assert (code, cause in message) == (error, True), message
    assert (node.state, node.state.topics) == before


def test_a_group_has_its_own_settings_within_the_brokers_bounds():
    node = Node()
    assert alter(node, GROUP, (SESSION, SET, "50000"), validate_only=True)[0] == "NONE"
    assert described(node, GROUP)[SESSION].config_source == Source.DEFAULT
    alter(node, GROUP, (SESSION, SET, "50000"))
    assert synonyms(described(node, GROUP)[SESSION]) == [
        (SESSION, "50000", Source.GROUP),
        (f"group.{SESSION}", "45000", Source.DEFAULT),
    ]
    narrower = parse_broker_config({"group.consumer.max.session.timeout.ms": 48_000})
    assert group_value(narrower, node.state.group_config["g"], SESSION) == 48_000
    alter(node, GROUP, (SESSION, DELETE, None))
    assert node.state.group_config == {}


def test_a_log_level_covers_a_package_until_it_is_deleted():
    node, logger = Node(), logging.getLogger(f"{STORAGE}.log")
    before = logger.getEffectiveLevel()
    assert alter(node, LOGGERS, (STORAGE, SET, "FATAL"))[0] == "NONE"
    level, entry = logger.getEffectiveLevel(), described(node, LOGGERS)[logger.name]
    alter(node, LOGGERS, (STORAGE, DELETE, None))
    assert (level, entry.value, entry.config_source) == (logging.CRITICAL, "FATAL", Source.LOGGER)
    assert logger.getEffectiveLevel() == before


def test_resources_are_listed_by_type():
    node = Node(fenced=[2])
    create(node.draft, "t")
    alter(node, GROUP, (SESSION, SET, "50000"))

    def listed(*kinds, version=1):
        response = node.ask(configs.ListConfigResourcesRequest(list(kinds)), version)
        return response.error_code or [each.resource_name for each in response.config_resources]

    assert listed(Resource.TOPIC, Resource.GROUP) == ["t", "g"]
    assert listed() == ["t", *["0", "1000", "1", "1001"] * 2, "g"]
    assert (listed(version=0), listed(3)) == ([], ErrorCode.UNSUPPORTED_VERSION)
