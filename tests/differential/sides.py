"""The two clusters under comparison, set up alike, and how to know that one has settled."""

import itertools
import time
import uuid
from contextlib import closing, contextmanager

from streamcluster_wire.errors import ErrorCode
from tests.differential.schemas import read_reply, request_frame, schema
from tests.harness.cluster import PATIENCE_SECONDS, LocalCluster
from tests.harness.raw import RawClient
from tools.kafka import QUICK_START, KafkaCluster

_BOTH = {
    "auto.leader.rebalance.enable": "false",
    "broker.session.timeout.ms": 60_000,
    "group.consumer.assignment.interval.ms": 0,
    "group.initial.rebalance.delay.ms": 0,
    "log.retention.ms": -1,
    "offsets.topic.num.partitions": 3,
    "replica.lag.time.max.ms": 120_000,
    "transaction.state.log.num.partitions": 3,
}
# These only take out delays, and work that Kafka would finish after its reply.
_KAFKA_ONLY = {
    "controller.quorum.append.linger.ms": 0,
    "controller.quorum.fetch.timeout.ms": 10_000,
    "group.consumer.assignor.offload.enable": "false",
    "group.coordinator.append.linger.ms": 0,
    "log.initial.task.delay.ms": 86_400_000,
    "offsets.commit.timeout.ms": 60_000,
    "replica.fetch.backoff.ms": 50,
    "replica.fetch.wait.max.ms": 100,
}
GROUP, TRANSACTION = 0, 1
TOPIC_RESOURCE, BROKER_RESOURCE = 2, 4
LATEST, EARLIEST = -1, -2


def eventually(condition, what):
    """The first true value of `condition`, which is most often only milliseconds away."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {PATIENCE_SECONDS:g} s for {what}"
        time.sleep(pause)
        pause = min(1.5 * pause, 0.1)
    return value


class Connection(RawClient):
    """Speaks by Kafka's schemas. One request at a time."""

    def request(self, api, version, body):
        self._correlation_id += 1
        self._asked = api, version
        self.send_bytes(request_frame(api, version, self._correlation_id, body))

    def reply(self):
        correlation_id, body = read_reply(*self._asked, self.receive_frame())
        assert correlation_id == self._correlation_id
        return body


class Side:
    def __init__(self, name, addresses, cluster=None):
        self.name = name
        self.addresses = addresses
        self.nodes = list(range(len(addresses)))
        self.cluster = cluster
        self._connections = {}
        self._beacon = f"beacon-{uuid.uuid4().hex}"
        self._signals = itertools.count(1)
        self.offers = {
            offer.api_key: range(offer.min_version, offer.max_version + 1)
            for offer in self.ask("ApiVersions", version=0).api_keys
        }
        self.cluster_id = self.ask("DescribeCluster").cluster_id
        self._warm_up()

    def connect(self, node):
        return Connection(self.addresses[node], timeout=PATIENCE_SECONDS)

    def close(self):
        while self._connections:
            self._connections.popitem()[1].close()

    def ask(self, api, node=0, version=None, **body):
        """A request that is no part of a comparison, by default at the newest version."""
        if node not in self._connections:
            self._connections[node] = self.connect(node)
        if version is None:
            version = self.offers[schema(f"{api}Request").key][-1]
        self._connections[node].request(api, version, body)
        return self._connections[node].reply()

    def coordinator(self, key, kind=GROUP):
        def find():
            (found,) = self.ask(
                "FindCoordinator", key_type=kind, coordinator_keys=[key]
            ).coordinators
            return not found.error_code and found

        return eventually(find, f"the coordinator of {key}").node_id

    def describe(self, name, node=0):
        asked = {"topics": [{"name": name}], "allow_auto_topic_creation": False}
        return self.ask("Metadata", node, **asked).topics[0]

    def await_topic(self, name):
        eventually(lambda: not self.describe(name).error_code, f"topic {name}")

    def offset(self, name, index, node, timestamp=LATEST):
        asked = {"name": name, "partitions": [{"partition_index": index, "timestamp": timestamp}]}
        return self.ask("ListOffsets", node, replica_id=-1, topics=[asked]).topics[0].partitions[0]

    def settle(self, *topics):
        """Wait until every node has acted on all changes so far, and these topics are served.

        Changes reach a node in order, but Kafka shows one before it has acted on it. So this
        waits to see a change of its own, and then another, which cannot be of the same batch.
        """
        for _ in range(2):
            self._signal()
        for name in topics:
            for partition in self.describe(name).partitions:
                where = name, partition.partition_index, partition.leader_id
                eventually(lambda where=where: not self.offset(*where).error_code, f"{where}")

    def _signal(self):
        name, value = "retention.bytes", str(next(self._signals))
        beacon = {"resource_type": TOPIC_RESOURCE, "resource_name": self._beacon}
        change = beacon | {"configs": [{"name": name, "value": value}]}
        (result,) = self.ask("IncrementalAlterConfigs", resources=[change]).responses
        assert not result.error_code, result

        def shows(node):
            asked = beacon | {"configuration_keys": [name]}
            (result,) = self.ask("DescribeConfigs", node, resources=[asked]).results
            return [entry.value for entry in result.configs] == [value]

        for node in self.nodes:
            eventually(lambda node=node: shows(node), f"node {node} of {self.name} to catch up")

    def _warm_up(self):
        """Get past all that a cluster does at first use, during which it asks clients to retry."""
        count = len(self.nodes)
        eventually(lambda: len(self.ask("DescribeCluster").brokers) == count, "all brokers")
        beacon = {"name": self._beacon, "num_partitions": 1, "replication_factor": 1}
        assert not self.ask("CreateTopics", topics=[beacon]).topics[0].error_code
        # Kafka records this setting for the whole cluster by itself.
        entry = {"name": "min.insync.replicas", "value": str(min(2, count))}
        defaults = {"resource_type": BROKER_RESOURCE, "configs": [entry]}
        assert not self.ask("IncrementalAlterConfigs", resources=[defaults]).responses[0].error_code
        for kind in (GROUP, TRANSACTION):
            self.coordinator("any", kind)
        self.settle()
        for node in self.nodes:
            # This also uses up the producer id 0, which would be mistaken for a field's default.
            self._await_success("InitProducerId", node, transactional_id=None)
        # One key for each partition of an internal topic.
        for key in "abc":
            self._await_success("ListGroups", self.coordinator(key))
            timeout = {"transactional_id": key, "transaction_timeout_ms": 1000}
            self._await_success("InitProducerId", self.coordinator(key, TRANSACTION), **timeout)

    def _await_success(self, api, node, **body):
        eventually(lambda: self.ask(api, node, **body).error_code == ErrorCode.NONE, api)


def _settings(nodes, changes):
    return _BOTH | {"min.insync.replicas": min(2, nodes)} | (changes or {})


def kafka_cluster(folder, nodes, settings=None):
    config = _settings(nodes, settings) | _KAFKA_ONLY
    return KafkaCluster(folder, nodes=nodes, config=config, flags=QUICK_START)


@contextmanager
def kafka_side(folder, nodes, settings=None):
    with (
        kafka_cluster(folder, nodes, settings) as cluster,
        closing(Side("Kafka", cluster.bootstrap.split(","), cluster)) as side,
    ):
        yield side


@contextmanager
def our_side(folder, nodes, settings=None):
    with LocalCluster(folder, brokers=nodes, config=_settings(nodes, settings)) as cluster:
        addresses = cluster.start_all().bootstrap.split(",")
        with closing(Side("StreamCluster", addresses, cluster)) as side:
            yield side
