"""What a cluster holds, as librdkafka sees it."""

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupState,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from tests.harness.cluster import PATIENCE_SECONDS, wait_until


def settings_for(bootstrap):
    return {"bootstrap.servers": bootstrap, "log_level": 0}


def read_all(bootstrap, topic, isolation="read_committed", group=None):
    """Each partition's messages: from the start, or those that `group` has yet to read."""
    settings = {
        **settings_for(bootstrap),
        "group.id": group or "inspection",
        "isolation.level": isolation,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "fetch.wait.max.ms": 20,
    }
    with Consumer(settings) as consumer:
        indexes = sorted(consumer.list_topics(topic, PATIENCE_SECONDS).topics[topic].partitions)
        start = {} if group else {"offset": OFFSET_BEGINNING}
        consumer.assign([TopicPartition(topic, index, **start) for index in indexes])
        messages, unfinished = [[] for _ in indexes], set(indexes)

        def is_all_read():
            for message in consumer.consume(100_000, 0.02):
                if not message.error():
                    messages[message.partition()].append(message)
                else:
                    assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                    unfinished.discard(message.partition())
            return not unfinished

        wait_until(is_all_read, f"the end of {topic}")
    return messages


def values_in(*args, **options):
    return [each.value().decode() for messages in read_all(*args, **options) for each in messages]


# On a new cluster the coordinator may still be on its way, and this client does not try again.
NOT_YET = (
    KafkaError.GROUP_ID_NOT_FOUND,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
)


class Groups:
    def __init__(self, bootstrap):
        self._client = AdminClient(settings_for(bootstrap))

    def shares(self, group):
        """A stable group's protocol and its members' numbers of partitions, or None."""
        try:
            found = self._client.describe_consumer_groups([group])[group].result()
        except KafkaException as error:
            if error.args[0].code() in NOT_YET:
                return None
            raise
        if found.state != ConsumerGroupState.STABLE:
            return None
        counts = [len(member.assignment.topic_partitions) for member in found.members]
        return found.type.name.lower(), counts
