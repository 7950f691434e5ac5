"""The creation of the topics in which coordinators keep their state."""

from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.metadata.state import (
    OFFSETS_TOPIC,
    TRANSACTIONS_TOPIC,
)
from streamcluster_broker.metadata.topic_changes import CreateTopic


def offsets_topic(config: BrokerConfig, topic_id: bytes) -> CreateTopic:
    return CreateTopic(
        name=OFFSETS_TOPIC,
        topic_id=topic_id,
        partitions=config.offsets_topic_num_partitions,
        replication_factor=config.offsets_topic_replication_factor,
        config={
            "cleanup.policy": "compact",
            "segment.bytes": str(config.offsets_topic_segment_bytes),
        },
        default_min_isr=config.min_insync_replicas,
    )


def transactions_topic(config: BrokerConfig, topic_id: bytes) -> CreateTopic:
    settings = {
        "cleanup.policy": "compact",
        "segment.bytes": str(config.transaction_state_log_segment_bytes),
    }
    if config.transaction_state_log_min_isr:
        settings["min.insync.replicas"] = str(config.transaction_state_log_min_isr)
    return CreateTopic(
        name=TRANSACTIONS_TOPIC,
        topic_id=topic_id,
        partitions=config.transaction_state_log_num_partitions,
        replication_factor=config.transaction_state_log_replication_factor,
        config=settings,
        default_min_isr=config.min_insync_replicas,
    )


def internal_topic(name: str, config: BrokerConfig, topic_id: bytes) -> CreateTopic:
    return (offsets_topic if name == OFFSETS_TOPIC else transactions_topic)(config, topic_id)
