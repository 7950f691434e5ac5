import pytest
from msgspec.structs import replace

from streamcluster_broker.config.broker import (
    LIVE_SETTINGS,
    live_settings,
    parse_broker_config,
)
from streamcluster_broker.config.live import LiveConfig
from streamcluster_broker.metadata.draft import Draft
from streamcluster_broker.metadata.intent import SetIntent, recorded_intent
from streamcluster_broker.status import Intent
from tests.admin.states import create, draft_of


def intend(draft, **parts):
    return SetIntent(Intent(**parts)).apply(draft).message


def test_what_is_recorded_is_what_the_operator_sent_and_a_repeat_writes_nothing():
    config = {"log.retention.ms": 6.048e8, "delete.topic.enable": "FALSE", "log.roll.hours": 2}
    settings = live_settings({**config, "broker.session.timeout.ms": 5000})
    assert settings == {
        "delete.topic.enable": "false",
        "log.retention.ms": "604800000",
        "log.roll.hours": "2",
    }
    draft, parts = draft_of(), {"brokers": 4, "racks": {0: "a"}, "settings": settings, "format": 1}
    assert intend(draft, **parts) is None
    assert recorded_intent(draft.state) == Intent(**parts, addresses={})
    again = Draft(draft.state)
    assert (intend(again, **parts), intend(again), again.changed) == (None, None, False)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"brokers": 0}, "brokers: must be from 1 to 1000, not 0"),
        ({"racks": {-1: "a"}}, "racks: -1 is not a broker's id"),
        ({"racks": {0: "a\nb"}}, "racks: 'a\\nb' is not 1 to 255 printable characters"),
        ({"racks": dict.fromkeys(range(100), "r" * 255)}, "racks: they take 25803 bytes"),
        ({"addresses": {"a": dict.fromkeys(range(400), ("h" * 253, 1))}}, "the limit is 98304"),
        ({"settings": {"num.partition": "1"}}, "did you mean num.partitions?"),
        ({"settings": {"num.partitions": "x"}}, "num.partitions: must be a whole number"),
        ({"settings": {"log.retention.hours": "0"}}, "0 would delete every record"),
        ({"settings": {"broker.session.timeout.ms": "900"}}, "is read at the start"),
        ({"settings": {"default.replication.factor": "4"}}, "4 is more than the 3 broker(s)"),
        ({"settings": {"group.max.session.timeout.ms": "5"}}, "is more than group.max.session"),
        ({"format": 0}, "has format 1, which cannot be lowered"),
        ({"format": 2}, "broker 0 last ran a build that supports formats up to 1, not 2"),
    ],
)
def test_a_refusal_names_the_cause_and_records_no_part(parts, cause):
    draft = draft_of()
    assert cause in intend(draft, **{"racks": {1: "b"}, **parts})
    assert not draft.changed


def test_a_broker_that_is_down_holds_the_format_too():
    draft = draft_of(fenced=[2])
    for number in (0, 1):
        draft.state.brokers[number] = replace(draft.state.brokers[number], max_format=2)
    assert "broker 2" in intend(draft, format=2)


def test_the_minimum_isr_reaches_every_topic_without_its_own():
    draft = draft_of()
    create(draft, "follows", default_min_isr=2)
    create(draft, "own", config={"min.insync.replicas": "1"})
    intend(draft, settings={"min.insync.replicas": "3"})
    create(draft, "raced", default_min_isr=2)
    minimums = {name: topic.min_isr for name, topic in draft.state.topics.items()}
    assert minimums == {"follows": 3, "own": 1, "raced": 3}
    intend(draft, settings={})
    assert [topic.min_isr for topic in draft.state.topics.values()] == [2, 1, 2]


def test_recorded_settings_replace_the_live_ones_of_the_file():
    from_file = {"log.retention.ms": 5, "num.partitions": 7, "broker.session.timeout.ms": 900}
    live, draft = LiveConfig(parse_broker_config(from_file)), draft_of()
    config = live.config
    assert (live.follow(draft.state), config.num_partitions) == (False, 7)
    intend(draft, settings={"log.retention.hours": "1"})
    assert (live.follow(draft.state), live.follow(draft.state)) == (True, False)
    assert (config.log_retention_ms, config.num_partitions) == (3_600_000, 1)
    assert config.broker_session_timeout_ms == 900
    assert "broker.session.timeout.ms" not in LIVE_SETTINGS


def test_the_default_factor_follows_the_wanted_brokers():
    live, draft = LiveConfig(parse_broker_config({}, brokers=1)), draft_of(brokers=1)
    for brokers, factor in ((1, 1), (5, 3), (2, 2)):
        intend(draft, brokers=brokers, settings={})
        live.follow(draft.state)
        assert live.config.default_replication_factor == factor


def test_a_newer_builds_settings_are_kept_but_ignored(caplog):
    newer = {"brand.new": "1", "log.cleanup.policy": "archive", "num.partitions": "4"}
    live, draft = LiveConfig(parse_broker_config({})), draft_of()
    draft.set(settings=newer)
    assert intend(draft, brokers=3, settings=newer) is None
    assert draft.state.settings == newer
    live.follow(draft.state)
    assert (live.config.num_partitions, live.config.log_cleanup_policy) == (4, ("delete",))
    assert "does not know: brand.new, log.cleanup.policy" in caplog.text
