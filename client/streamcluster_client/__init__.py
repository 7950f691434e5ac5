"""A Kafka client that sends and receives whole columns."""

from streamcluster_client.blocking import Session
from streamcluster_client.cluster import Cluster
from streamcluster_client.columns import Column
from streamcluster_client.consumer import Consumer
from streamcluster_client.delivery import Receipt
from streamcluster_client.errors import KafkaError
from streamcluster_client.parsing import Records
from streamcluster_client.partition import Partition
from streamcluster_client.polling import BusyPolling
from streamcluster_client.producer import Producer
from streamcluster_client.security import Security

__all__ = [
    "BusyPolling",
    "Cluster",
    "Column",
    "Consumer",
    "KafkaError",
    "Partition",
    "Producer",
    "Receipt",
    "Records",
    "Security",
    "Session",
]
