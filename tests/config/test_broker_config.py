import pytest

from streamcluster_broker.config.broker import BROKER_SETTINGS, ConfigError, parse_broker_config
from streamcluster_broker.config.setting import LONG_MAX, spell


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("log.retention.ms", 604800000, 604800000),
        ("log.retention.ms", "604800000", 604800000),
        ("log.retention.ms", 6.048e8, 604800000),
        ("log.retention.ms", "6.048e+08", 604800000),
        ("log.retention.ms", " -1 ", -1),
        ("log.retention.bytes", 45097156608, 45097156608),
        ("log.retention.bytes", "9007199254740993", 9007199254740993),
        ("log.flush.interval.messages", float(LONG_MAX), LONG_MAX),
        ("log.cleaner.min.cleanable.ratio", 0.5, 0.5),
        ("log.cleaner.min.cleanable.ratio", "1", 1.0),
        ("auto.create.topics.enable", False, False),
        ("auto.create.topics.enable", "False", False),
        ("delete.topic.enable", "true", True),
        ("log.cleanup.policy", "compact, delete,compact", ("compact", "delete")),
    ],
)
def test_a_value_is_read_however_it_is_spelt(name, given, expected):
    value = parse_broker_config({name: given}).value_of(name)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"log.retention.hour": 1}, "did you mean log.retention.hours?"),
        ({"retention.ms": 1}, "did you mean log.retention.ms?"),
        ({"num.io.threads": 8}, "'num.io.threads' is not a broker setting"),
        ({"given": "x"}, "'given' is not a broker setting"),
        ({"num.partitions": 0}, "num.partitions: must be at least 1, not '0'"),
        ({"num.partitions": 1.5}, "must be a whole number, not '1.5'"),
        ({"num.partitions": True}, "must be a whole number, not 'true'"),
        ({"num.partitions": "1\n2"}, r"not '1\n2'"),
        ({"num.partitions": "9" * 5000}, "must be a whole number"),
        ({"num.partitions": 2**31}, "must be at most 2147483647"),
        ({"num.partitions": None}, "num.partitions: needs a value"),
        ({"log.segment.bytes": "1Gi"}, "must be a whole number, not '1Gi'"),
        ({"log.cleaner.min.cleanable.ratio": float("nan")}, "must be a number"),
        ({"delete.topic.enable": 1}, "must be true or false"),
        ({"log.cleanup.policy": "purge"}, "must be compact or delete, not 'purge'"),
        ({"log.retention.hours": 0}, "use -1 to keep them all"),
        ({"default.replication.factor": 4}, "4 is more than the 3 broker(s)"),
        ({"broker.heartbeat.interval.ms": 1500}, "less than twice"),
        ({"group.max.session.timeout.ms": 10}, "group.min.session.timeout.ms: 6000 is more"),
    ],
)
def test_a_fault_is_one_line_with_its_key_and_cause(values, message):
    with pytest.raises(ConfigError) as caught:
        parse_broker_config(values)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("values", "milliseconds"),
    [
        ({}, 604_800_000),
        ({"log.retention.hours": 1}, 3_600_000),
        ({"log.retention.hours": -1}, -1),
        ({"log.retention.hours": 1, "log.retention.minutes": 2}, 120_000),
        ({"log.retention.hours": 1, "log.retention.minutes": 2, "log.retention.ms": 3}, 3),
    ],
)
def test_the_finest_unit_of_retention_wins(values, milliseconds):
    assert parse_broker_config(values).log_retention_ms == milliseconds


@pytest.mark.parametrize(("brokers", "factor"), [(1, 1), (2, 2), (3, 3), (7, 3)])
def test_default_replication_fits_the_cluster(brokers, factor):
    config = parse_broker_config({}, brokers)
    assert config.default_replication_factor == config.offsets_topic_replication_factor == factor


def test_every_default_is_a_value_that_its_setting_accepts():
    for setting in BROKER_SETTINGS.values():
        if setting.default is not None:
            assert setting.parse(spell(setting.default)) == setting.default
