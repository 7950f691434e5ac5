"""A Kafka client that sends and receives whole columns."""

from streamcluster_client.columns import Column
from streamcluster_client.errors import KafkaError
from streamcluster_client.partition import Partition

__all__ = ["Column", "KafkaError", "Partition"]
