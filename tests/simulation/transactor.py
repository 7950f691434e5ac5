"""One life of a transactional producer, under Kafka's first protocol or its second (KIP-890).

Each step is a generator that tries until the answer is final, and raises if that is a refusal.
"""

import logging
from collections import Counter
from itertools import count

from streamcluster_broker.metadata.state import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from streamcluster_wire.batch import stamp_transactional
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import commits, transactions
from streamcluster_wire.messages.producers import InitProducerIdRequest
from streamcluster_wire.records import build_batch
from tests.harness.requests import produce_request
from tests.simulation.caller import Caller
from tests.simulation.ledger import Ledger, Transaction

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 4
PASSING = {
    ErrorCode.NOT_LEADER_OR_FOLLOWER,
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode.UNKNOWN_TOPIC_ID,
    ErrorCode.REQUEST_TIMED_OUT,
    ErrorCode.NOT_ENOUGH_REPLICAS,
    ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    ErrorCode.KAFKA_STORAGE_ERROR,
    ErrorCode.NOT_COORDINATOR,
    ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode.CONCURRENT_TRANSACTIONS,
    ErrorCode.UNSTABLE_OFFSET_COMMIT,
}


class RefusedError(Exception):
    def __init__(self, request, code: int) -> None:
        self.code = ErrorCode(code)
        super().__init__(f"{type(request).__name__} got {self.code.name}")


def error_in(response) -> int:
    """The first, of a response about one partition or group."""
    if code := getattr(response, "error_code", 0) or getattr(response, "partition_error_code", 0):
        return code
    for name in response.__struct_fields__:
        parts = getattr(response, name)
        if isinstance(parts, list) and parts:
            return error_in(parts[0])
    return 0


class Transactor(Caller):
    """Its group has the name of its transactional id."""

    def __init__(self, cluster, ledger: Ledger, transactional_id: str, protocol: int) -> None:
        super().__init__(cluster)
        self.id = transactional_id
        self.protocol = protocol
        self.producer_id = self.epoch = -1
        self.position = 0
        self.transaction: Transaction | None = None
        self.began_at = 0.0
        # Called with the arguments of `deliver`, for each request of a transaction that succeeded.
        self.on_delivered = lambda *_: None
        self._ledger = ledger
        self._topic = ledger.topic
        self._sequences: Counter[int] = Counter()
        self._added: set[int] = set()
        self._numbers = count()

    def deliver(self, where: tuple[str, int | str], requests: list, version: int):
        """Returns the last response. Like a real client, it goes by the first error alone."""
        while True:
            node = self.leader_of(*where)
            responses = yield from self.exchange(node, requests, version)
            if logger.isEnabledFor(logging.DEBUG):
                who, what = (self.id, self.epoch), type(requests[0]).__name__
                codes = [ErrorCode(error_in(response)).name for response in responses]
                logger.debug("%s: %s for %s to %d: %s", who, what, where, node, codes)
            for response in responses:
                if (code := error_in(response)) in PASSING:
                    break
                if code:
                    raise RefusedError(requests[0], code)
                requests = requests[1:]
            if not requests:
                return responses[-1]
            yield from self.back_off()

    def initialize(self, *, as_itself: bool = False):
        """As a newcomer, which fences all before it, or `as_itself`, which a zombie cannot."""
        request = InitProducerIdRequest(
            transactional_id=self.id, transaction_timeout_ms=TIMEOUT_SECONDS * 1000
        )
        if as_itself:
            request.producer_id, request.producer_epoch = self.producer_id, self.epoch
        response = yield from self.deliver((TRANSACTIONS_TOPIC, self.id), [request], 5)
        self._become(response.producer_id, response.producer_epoch)
        self.transaction = None
        self.position = yield from self.fetch_position()

    def fetch_position(self):
        topic = commits.OffsetFetchRequestTopics(topic_id=self._topic.id, partition_indexes=[0])
        group = commits.OffsetFetchRequestGroup(group_id=self.id, topics=[topic])
        request = commits.OffsetFetchRequest(groups=[group], require_stable=True)
        least = max(
            (
                each.position
                for each in self._ledger.transactions.values()
                if each.transactional_id == self.id and each.committed and each.has_offsets
            ),
            default=0,
        )
        response = yield from self.deliver((OFFSETS_TOPIC, self.id), [request], 10)
        found = response.groups[0].topics[0].partitions[0]
        if found.metadata:
            self._ledger.decide(found.metadata, True, "its group's offset")
        position = max(found.committed_offset, 0)
        self._ledger.require(position >= least, f"{self.id} fetched {position} after {least}")
        return position

    def begin(self) -> Transaction:
        self.transaction = self._ledger.begin(self.id, self.position + 1)
        self.began_at = self.process.now()
        self._added.clear()
        return self.transaction

    def add(self, index: int):
        if self.protocol == 1 and index not in self._added:
            topic = transactions.AddPartitionsToTxnTopic(name=self._topic.name, partitions=[index])
            request = transactions.AddPartitionsToTxnRequest(
                v3_and_below_transactional_id=self.id,
                v3_and_below_producer_id=self.producer_id,
                v3_and_below_producer_epoch=self.epoch,
                v3_and_below_topics=[topic],
            )
            yield from self.deliver((TRANSACTIONS_TOPIC, self.id), [request], 3)
            self._added.add(index)

    def prepare(self, index: int, batches: int = 1) -> tuple[list[bytes], tuple]:
        """The values of the next batches, and the arguments of `deliver` that would write them."""
        values, requests = [], []
        for _ in range(batches):
            name = self.transaction.name.encode()
            more = [
                b"%s/%d" % (name, next(self._numbers)) for _ in range(self.chance.randint(1, 2))
            ]
            batch = build_batch(
                [(None, value) for value in more],
                self.process.wall_ms(),
                producer_id=self.producer_id,
                producer_epoch=self.epoch,
                base_sequence=self._sequences[index],
            )
            stamp_transactional(batch)
            self._sequences[index] += len(more)
            values += more
            topic = self._topic
            requests.append(produce_request(topic.name, topic.id, {index: bytes(batch)}, -1, 1500))
            requests[-1].transactional_id = self.id
        return values, ((self._topic.name, index), requests, 11 if self.protocol == 1 else 13)

    def write(self, index: int = 0, batches: int = 1):
        yield from self.add(index)
        values, delivery = self.prepare(index, batches)
        yield from self._deliver_and_tell(*delivery)
        self.transaction.acknowledged |= dict.fromkeys(values, index)
        return values

    def send_offsets(self):
        if self.protocol == 1:
            request = transactions.AddOffsetsToTxnRequest(group_id=self.id, **self._identity())
            yield from self.deliver((TRANSACTIONS_TOPIC, self.id), [request], 4)
        partition = commits.TxnOffsetCommitRequestPartition(
            committed_offset=self.transaction.position, committed_metadata=self.transaction.name
        )
        topic = commits.TxnOffsetCommitRequestTopic(
            name=self._topic.name, topic_id=self._topic.id, partitions=[partition]
        )
        request = commits.TxnOffsetCommitRequest(
            group_id=self.id, topics=[topic], **self._identity()
        )
        version = 4 if self.protocol == 1 else 6
        yield from self._deliver_and_tell((OFFSETS_TOPIC, self.id), [request], version)
        self.transaction.has_offsets = True

    def end(self, commit: bool):
        transaction = self.transaction
        transaction.asked_to_commit = commit
        request = transactions.EndTxnRequest(committed=commit, **self._identity())
        version = 4 if self.protocol == 1 else 5
        response = yield from self._deliver_and_tell(
            (TRANSACTIONS_TOPIC, self.id), [request], version
        )
        self._ledger.decide(transaction.name, commit, "the answer to EndTxn")
        if commit and transaction.has_offsets:
            self.position = transaction.position
        if self.protocol == 2:
            self._become(response.producer_id, response.producer_epoch)
        self.transaction = None

    def _deliver_and_tell(self, *delivery):
        response = yield from self.deliver(*delivery)
        self.on_delivered(*delivery)
        return response

    def _become(self, producer_id: int, epoch: int) -> None:
        self.producer_id, self.epoch = producer_id, epoch
        self._sequences.clear()

    def _identity(self) -> dict:
        return {
            "transactional_id": self.id,
            "producer_id": self.producer_id,
            "producer_epoch": self.epoch,
        }
