"""Kafka's own formatter reads what the transaction coordinator writes."""

import json

import confluent_kafka

from streamcluster_broker.metadata.keys import partition_for
from streamcluster_broker.metadata.state import TRANSACTIONS_TOPIC

FORMATTER = "org.apache.kafka.tools.consumer.TransactionLogMessageFormatter"


def test_kafkas_formatter_reads_the_transactions_topic(programs, admin, bootstrap):
    name = topic = admin.create_topic(partitions=1)
    settings = {"bootstrap.servers": bootstrap, "transactional.id": name, "log_level": 0}
    producer = confluent_kafka.Producer(settings)
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, b"value")
    assert producer.flush(60) == 0
    # A successor's abort raises the epoch, and so fills the tagged fields.
    confluent_kafka.Producer(settings).init_transactions(60)

    reader = confluent_kafka.Consumer({"bootstrap.servers": bootstrap, "group.id": name})
    count = len(reader.list_topics(TRANSACTIONS_TOPIC, 60).topics[TRANSACTIONS_TOPIC].partitions)
    place = confluent_kafka.TopicPartition(TRANSACTIONS_TOPIC, partition_for(name, count))
    _, end = reader.get_watermark_offsets(place, 60)
    reader.close()
    output = programs.tool(
        "kafka-console-consumer",
        *("--topic", TRANSACTIONS_TOPIC, "--partition", str(place.partition)),
        *("--offset", "earliest", "--max-messages", str(end), "--formatter", FORMATTER),
    )
    records = json.loads("[" + output.replace("}{", "},{") + "]")
    ours = [r["value"]["data"] for r in records if r["key"]["data"]["transactionalId"] == name]
    states = [(value["transactionStatus"], value["producerEpoch"]) for value in ours]
    assert states[:3] == [("Empty", 0), ("Ongoing", 0), ("PrepareAbort", 1)]
    assert ours[2]["transactionPartitions"] == [{"topic": topic, "partitionIds": [0]}]
    assert ours[2]["clientTransactionVersion"] == 2
