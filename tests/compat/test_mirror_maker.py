"""The steps of docs/migration.md: from Apache Kafka to three brokers, back, and as a standby."""

from fnmatch import fnmatch
from pathlib import Path

import javaproperties
import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from tests.compat import builds
from tests.compat.inspection import read_all, settings_for, values_in
from tests.compat.programs import Service
from tests.compat.target import apache_kafka, target_cluster
from tests.groups.admin import Admin
from tests.harness.cluster import PATIENCE_SECONDS, wait_until

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]

EXAMPLE = Path(__file__).parents[2] / "examples/mirror-maker.properties"
PARTITIONS = 3
TOPICS = {
    "orders": {"retention.ms": "86400000", "unclean.leader.election.enable": "true"},
    "prices": {"cleanup.policy": "compact", "compression.type": "lz4"},
}


class Side:
    def __init__(self, alias, bootstrap):
        self.alias = alias
        self.bootstrap = bootstrap
        self.client = AdminClient(settings_for(bootstrap))

    def topics(self):
        return set(self.client.list_topics(timeout=PATIENCE_SECONDS).topics)

    def delete(self, *patterns):
        names = [name for name in self.topics() if any(fnmatch(name, p) for p in patterns)]
        for deletion in self.client.delete_topics(names).values():
            deletion.result()
        wait_until(lambda: self.topics().isdisjoint(names), f"{names} to go")

    def setting(self, topic, name):
        (described,) = self.client.describe_configs([ConfigResource("topic", topic)]).values()
        return described.result()[name].value

    def write(self, prefix):
        """An aborted transaction, a committed one and plain records, so a copy's offsets differ."""

        def send(producer, kind):
            for topic in TOPICS:
                for number in range(30):
                    text = f"{prefix}-{kind}-{number}"
                    producer.produce(topic, text, text, number % PARTITIONS, headers={"by": kind})
            assert producer.flush(PATIENCE_SECONDS) == 0

        producer = Producer({**settings_for(self.bootstrap), "transactional.id": "shop"})
        producer.init_transactions(PATIENCE_SECONDS)
        for kind in ("abort", "commit"):
            producer.begin_transaction()
            send(producer, kind)
            getattr(producer, f"{kind}_transaction")(PATIENCE_SECONDS)
        send(Producer({**settings_for(self.bootstrap), "enable.idempotence": True}), "plain")
        last = f"{prefix}-plain-29"
        wait_until(lambda: all(last in values_in(self.bootstrap, t) for t in TOPICS), "the markers")

    def contents(self):
        return {
            topic: [
                [(m.key(), m.value(), m.timestamp(), m.headers()) for m in messages]
                for messages in read_all(self.bootstrap, topic)
            ]
            for topic in sorted(self.topics() & set(TOPICS))
        }

    def commit(self, group, behind=0):
        """As if the group had read all orders but the last few of each partition."""
        read = [messages[-1 - behind] for messages in read_all(self.bootstrap, "orders")]
        places = [TopicPartition("orders", m.partition(), m.offset() + 1) for m in read]
        wanted = ConsumerGroupTopicPartitions(group, places)
        self.client.alter_consumer_group_offsets([wanted])[group].result()

    def unread(self, group):
        """None until it has an offset in each partition."""
        if len(Admin(self.bootstrap).committed(group)) < PARTITIONS:
            return None
        return set(values_in(self.bootstrap, "orders", group=group))


def mirror_maker(source, target, log, exactly_once=False):
    """The example, changed only as the guide says."""
    settings = javaproperties.loads(EXAMPLE.read_text())
    changes = {
        f"{source.alias}.bootstrap.servers": source.bootstrap,
        f"{target.alias}.bootstrap.servers": target.bootstrap,
        f"{source.alias}->{target.alias}.enabled": "true",
        f"{target.alias}->{source.alias}.enabled": "false",
    }
    if exactly_once:
        changes[f"{target.alias}.exactly.once.source.support"] = "enabled"
    assert changes.keys() <= settings.keys()
    file = log.with_suffix(".properties")
    file.write_text(javaproperties.dumps(settings | changes))
    main = "org.apache.kafka.connect.mirror.MirrorMaker"
    return Service(builds.java(main, str(file), bundle=builds.CONNECT), log)


def wait_for_records(mirror, source, target):
    expected = source.contents()
    mirror.wait_until(lambda: target.contents() == expected, f"the records on {target.alias}")
    assert target.setting("orders", "retention.ms") == "86400000"
    assert target.setting("prices", "cleanup.policy") == "compact"


def wait_for_offsets(mirror, source, target):
    """A group that lags may read some records again, and misses none."""
    source.commit("billing")
    source.commit("audit", behind=5)
    for group in ("billing", "audit"):
        mirror.wait_until(lambda g=group: target.unread(g) is not None, f"the offsets of {group}")
    assert len(source.unread("audit")) == 5 * PARTITIONS
    assert source.unread("audit") <= target.unread("audit")


def move(source, target, log):
    with mirror_maker(source, target, log) as mirror:
        wait_for_records(mirror, source, target)
        source.write(f"last_on_{source.alias}")
        wait_for_records(mirror, source, target)
        wait_for_offsets(mirror, source, target)
        mirror.wait_until(lambda: target.unread("billing") == set(), "billing to have no lag")
    target.write(f"first_on_{target.alias}")
    unread = [value.split("-")[0] for value in target.unread("billing")]
    assert unread == [f"first_on_{target.alias}"] * 60


def test_moving_in_going_back_and_standing_by(tmp_path):
    with apache_kafka(tmp_path / "kafka") as theirs, target_cluster(tmp_path / "ours") as address:
        kafka, ours = Side("kafka", theirs.bootstrap), Side("streamcluster", address)
        wanted = [NewTopic(name, PARTITIONS, config=config) for name, config in TOPICS.items()]
        for creation in kafka.client.create_topics(wanted).values():
            creation.result()
        kafka.write("old")

        move(kafka, ours, tmp_path / "in.log")
        assert {name for name in kafka.topics() if not name.startswith("__")} == set(TOPICS)

        kafka.delete(*TOPICS)
        move(ours, kafka, tmp_path / "back.log")

        ours.delete(*TOPICS, "mm2-*", "*.checkpoints.internal")
        with mirror_maker(kafka, ours, tmp_path / "standby.log", exactly_once=True) as mirror:
            wait_for_records(mirror, kafka, ours)
            kafka.write("before_the_kill")
        with mirror_maker(kafka, ours, tmp_path / "restarted.log", exactly_once=True) as mirror:
            kafka.write("after_the_kill")
            wait_for_records(mirror, kafka, ours)
            wait_for_offsets(mirror, kafka, ours)
