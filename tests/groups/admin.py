"""Sets up and inspects topics in any Kafka-protocol cluster."""

import uuid

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic

from streamcluster_broker.metadata.keys import partition_for
from streamcluster_broker.metadata.state import OFFSETS_TOPIC
from streamcluster_wire.messages.cluster import MetadataRequest, MetadataRequestTopic
from streamcluster_wire.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from tests.harness.cluster import PATIENCE_SECONDS, wait_until
from tests.harness.raw import RawClient


class Admin:
    def __init__(self, bootstrap):
        self._addresses = bootstrap.split(",")
        self._settings = {"bootstrap.servers": bootstrap, "log_level": 0}
        self._partitions = {}

    def create_topic(self, partitions):
        name = f"topic-{uuid.uuid4().hex[:8]}"
        client = AdminClient(self._settings)
        client.create_topics([NewTopic(name, partitions)])[name].result()
        self.wait_for_leaders(name, partitions)
        return name

    def wait_for_leaders(self, topic, partitions):
        def is_known_at(address):
            found = self._metadata(address, topic).topics[0].partitions
            return sum(partition.leader_id >= 0 for partition in found) == partitions

        wait_until(lambda: all(map(is_known_at, self._addresses)), f"the leaders of {topic}")
        self._partitions[topic] = partitions

    def produce(self, topic, prefix, count):
        """Deal values over the partitions in turn, and return them."""
        values = [f"{prefix}-{number}" for number in range(count)]
        outcomes = []
        producer = Producer({**self._settings, "enable.idempotence": True})
        for number, value in enumerate(values):
            producer.produce(
                topic,
                value,
                partition=number % self._partitions[topic],
                on_delivery=lambda error, _: outcomes.append(error),
            )
        producer.flush(PATIENCE_SECONDS)
        assert outcomes == [None] * count
        return values

    def committed(self, group):
        client = AdminClient(self._settings)
        asked = client.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
        places = asked[group].result().topic_partitions
        return [place.offset for place in sorted(places, key=lambda place: place.partition)]

    def offsets_log(self, group):
        """The group's partition of the offsets topic, and how many records it has but markers."""
        partitions = self._metadata(self._addresses[0], OFFSETS_TOPIC).topics[0].partitions
        place = TopicPartition(OFFSETS_TOPIC, partition_for(group, len(partitions)))
        place.offset, count = OFFSET_BEGINNING, 0
        to_the_end = {"enable.partition.eof": True, "isolation.level": "read_uncommitted"}
        with Consumer(
            {**self._settings, "group.id": "unused", "enable.auto.commit": False, **to_the_end}
        ) as reader:
            reader.assign([place])
            while not reader.poll(60).error():
                count += 1
        return place.partition, count

    def first_batch(self, topic):
        """Partition 0's first batch, as the broker stores it."""
        metadata = self._metadata(self._addresses[0], topic)
        leader_id = metadata.topics[0].partitions[0].leader_id
        leader = next(node for node in metadata.brokers if node.node_id == leader_id)
        wanted = FetchTopic(topic=topic, partitions=[FetchPartition(partition_max_bytes=1)])
        with RawClient(f"{leader.host}:{leader.port}") as client:
            response = client.call(FetchRequest(topics=[wanted]), 12)
        return bytes(response.responses[0].partitions[0].records)

    def _metadata(self, address, topic):
        topics = [MetadataRequestTopic(name=topic)]
        with RawClient(address) as client:
            return client.call(MetadataRequest(topics=topics, allow_auto_topic_creation=False))
