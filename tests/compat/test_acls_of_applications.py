"""The ACLs that docs/acls.md lists are enough, on a cluster whose shards must call each other."""

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from streamcluster_wire.scram import SHA_256
from tests.acl.grants import GROUP, ID, TOPIC, allow
from tests.acl.sites import our_site
from tests.compat import builds
from tests.compat.inspection import settings_for
from tests.compat.programs import Service
from tests.harness.cluster import PATIENCE_SECONDS, wait_until
from tests.security.rig import PASSWORD

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("streamcluster_only")]

STREAMS = [
    allow("read", TOPIC, "words"),
    allow("write", TOPIC, "counts"),
    *(
        allow(operation, TOPIC, "word-counts-...")
        for operation in ("create", "read", "write", "delete", "describe_configs")
    ),
    allow("read", GROUP, "word-counts"),
    allow("write", ID, "word-counts-..."),
]
LOGIN = (
    *("security.protocol", "SASL_PLAINTEXT", "sasl.mechanism", SHA_256, "sasl.jaas.config"),
    "org.apache.kafka.common.security.scram.ScramLoginModule required "
    f'username="streams" password="{PASSWORD}";',
)


def test_kafka_streams_with_exactly_once(tmp_path):
    with our_site(tmp_path, brokers=3, shards=2) as site:
        site.add_users({"streams": STREAMS})
        for name in ("words", "counts"):
            site.brokers.create_topic(name, 1)
        producer = Producer(settings_for(site.open_address))
        for _ in range(3):
            producer.produce("words", "word")
        assert producer.flush(PATIENCE_SECONDS) == 0

        arguments = site.guarded_address, str(tmp_path / "state"), *LOGIN
        command = builds.java("WordCounts", *arguments, bundle=builds.STREAMS)
        reading = settings_for(site.open_address) | {"group.id": "test"}
        with Service(command, tmp_path / "streams.log") as streams, Consumer(reading) as consumer:
            consumer.assign([TopicPartition("counts", 0, 0)])
            streams.wait_until(lambda: (m := consumer.poll(0.1)) and m.value() == b"3", "counting")
            shuffled = TopicPartition("word-counts-store-repartition", 0)
            wait_until(
                lambda: consumer.get_watermark_offsets(shuffled, PATIENCE_SECONDS)[0], "a purge"
            )
        assert not any("denied:" in site.brokers.log(broker) for broker in range(3))
