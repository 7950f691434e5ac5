"""A transaction coordinator on a fake clock, journal and links. Messages cross the real codecs."""

from collections import deque
from typing import NamedTuple

from msgspec import structs

from streamcluster_broker.api.call import UnfinishedError
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.metadata.state import OFFSETS_TOPIC, TRANSACTIONS_TOPIC, Partition, Topic
from streamcluster_broker.transactions import records
from streamcluster_broker.transactions.coordinator import TransactionCoordinator
from streamcluster_broker.transactions.transaction import Transaction, by_topic
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import transactions as wire
from streamcluster_wire.messages.producers import InitProducerIdRequest
from streamcluster_wire.records import build_batch, read_records
from tests.groups.rig import FakeCall, FakeCluster, FakeJournal, over_the_wire
from tests.harness.fake_runtime import FakeRuntime

NAME = "payments"
TIMEOUT = 60
# The versions of EndTxn before and with KIP-890.
CLASSIC, BUMPING = 4, 5
ORDERS = [("orders", index) for index in range(3)]


class Marker(NamedTuple):
    node: int
    place: tuple[str, int]
    producer_id: int
    epoch: int
    commit: bool
    coordinator_epoch: int
    version: int


class FakeLeaders:
    """They answer at once, unless `slow`: then each call waits for `answer`."""

    def __init__(self, runtime):
        self._runtime = runtime
        self.slow = False
        # By place.
        self.errors = {}
        self.waiting = deque()
        self.called = []
        self.written = []

    def send(self, node, request, version, done):
        self.called.append(node)
        self.waiting.append((node, over_the_wire(request, version), done))
        if not self.slow:
            self._runtime.call_soon(self._answer)

    def answer(self):
        self._answer()
        self._runtime.run_ready()

    def answer_all(self):
        self.slow = False
        while self.waiting:
            self.answer()

    def lose(self):
        self.waiting.popleft()[2](None)
        self._runtime.run_ready()

    def _answer(self):
        node, request, done = self.waiting.popleft()
        done(wire.WriteTxnMarkersResponse(markers=[self._write(node, m) for m in request.markers]))

    def _write(self, node, marker):
        result = wire.WritableTxnMarkerResult(producer_id=marker.producer_id)
        what = marker.producer_id, marker.producer_epoch, marker.transaction_result
        how = marker.coordinator_epoch, marker.transaction_version
        for topic in marker.topics:
            result.topics.append(wire.WritableTxnMarkerTopicResult(name=topic.name))
            for index in topic.partition_indexes:
                error = self.errors.get((topic.name, index), 0)
                result.topics[-1].partitions.append(
                    wire.WritableTxnMarkerPartitionResult(partition_index=index, error_code=error)
                )
                if not error:
                    self.written.append(Marker(node, (topic.name, index), *what, *how))
        return result


class Rig:
    def __init__(self, **settings):
        self.runtime = FakeRuntime()
        self.cluster = FakeCluster()
        self.journal = FakeJournal(self.runtime)
        self.leaders = FakeLeaders(self.runtime)
        config = BrokerConfig(**settings)
        self.coordinator = TransactionCoordinator(self.runtime, self.cluster, config, self.leaders)
        self.epoch = 0
        self.set_leaders(TRANSACTIONS_TOPIC, 0)
        self.set_leaders(OFFSETS_TOPIC, 0, 1)
        self.set_leaders("orders", 1, 1, 2)
        self.fail_over()

    def fail_over(self, *, load=True):
        self.epoch += 1
        self.coordinator.lead(0, self.epoch, self.journal)
        if load:
            self.runtime.run_ready()

    def set_leaders(self, name, *leaders):
        """With none, the topic is deleted."""
        topics = {n: topic for n, topic in self.cluster.state.topics.items() if n != name}
        if leaders:
            partitions = tuple(Partition((node,), node, (node,)) for node in leaders)
            topics[name] = Topic(id=name.encode(), name=name, partitions=partitions)
        self.cluster.state = structs.replace(self.cluster.state, topics=topics)
        self.coordinator.state_changed()
        self.runtime.run_ready()

    def send(self, request, version=None, *, run=True):
        call = FakeCall(API_BY_REQUEST[type(request)].max_version if version is None else version)
        try:
            self.coordinator.handlers()[type(request)](call, over_the_wire(request, call.version))
        except UnfinishedError as unfinished:
            list(unfinished.steps)
        if run:
            self.runtime.run_ready()
        return call

    def producer(self, name=NAME):
        producer = Producer(self, name)
        assert producer.follow(producer.init()) == ErrorCode.NONE
        return producer

    def old_producer(self, epoch):
        """One that has been through many epochs."""
        old = Transaction(
            producer_id=777,
            epoch=epoch,
            timeout_ms=1000 * TIMEOUT,
            updated_ms=self.runtime.wall_ms(),
        )
        self.journal.batches.append(bytes(build_batch([records.entry(NAME, old)], 0)))
        self.fail_over()
        return Producer(self, NAME, 777, epoch)

    def describe(self, name=NAME):
        request = wire.DescribeTransactionsRequest(transactional_ids=[name])
        return self.send(request).response.transaction_states[0]

    def state(self, name=NAME):
        found = self.describe(name)
        return ErrorCode(found.error_code) or found.transaction_state

    def logged(self):
        """The state in each record."""
        values = [record.value for record in read_records(b"".join(self.journal.batches))]
        return [value and records.read_value(value).state.label for value in values]


class Producer:
    def __init__(self, rig, name=NAME, producer_id=-1, epoch=-1):
        self.rig, self.name, self.id, self.epoch = rig, name, producer_id, epoch

    def follow(self, call):
        """Take up the identity in an answer."""
        if not call.error:
            self.id, self.epoch = identity(call)
        return call.error

    def init(self, version=None, timeout_ms=1000 * TIMEOUT, **options):
        request = InitProducerIdRequest(transaction_timeout_ms=timeout_ms, **self._fields())
        return self.rig.send(request, version, **options)

    def add(self, *places, version=3, verify_only=False):
        topics = [
            wire.AddPartitionsToTxnTopic(name=name, partitions=indexes)
            for name, indexes in by_topic(places or ORDERS[:1]).items()
        ]
        fields = {**self._fields(), "topics": topics}
        if version < 4:
            old = {f"v3_and_below_{name}": value for name, value in fields.items()}
            return self.rig.send(wire.AddPartitionsToTxnRequest(**old), version)
        asked = wire.AddPartitionsToTxnTransaction(verify_only=verify_only, **fields)
        return self.rig.send(wire.AddPartitionsToTxnRequest(transactions=[asked]), version)

    def add_offsets(self, group, version=None):
        return self.rig.send(wire.AddOffsetsToTxnRequest(group_id=group, **self._fields()), version)

    def end(self, commit, version, **options):
        request = wire.EndTxnRequest(committed=commit, **self._fields())
        return self.rig.send(request, version, **options)

    def _fields(self):
        return {"transactional_id": self.name, "producer_id": self.id, "producer_epoch": self.epoch}


def identity(call):
    return call.response.producer_id, call.response.producer_epoch


def codes(call):
    """Of an AddPartitionsToTxn, for each partition."""
    batched = [t for each in call.response.results_by_transaction for t in each.topic_results]
    return [
        ErrorCode(result.partition_error_code).name
        for topic in batched + call.response.results_by_topic_v3_and_below
        for result in topic.results_by_partition
    ]
