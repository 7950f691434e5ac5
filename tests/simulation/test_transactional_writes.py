"""A leader's side of transactions, on real shards, with a coordinator that the test plays."""

import pytest

from streamcluster_broker.api import markers, unverified
from streamcluster_broker.metadata.state import TRANSACTIONS_TOPIC
from streamcluster_broker.replication.verifier import RETRY_SECONDS
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.frames import read_response, request_bytes
from streamcluster_wire.messages import transactions as wire
from streamcluster_wire.messages.producers import DescribeProducersRequest, DescribeProducersTopic
from streamcluster_wire.records import build_batch
from tests.harness.requests import fetch_request, produce_request
from tests.simulation.cluster import SimulatedCluster
from tests.storage.rig import batch
from tests.storage.transactions import commit, data, shrink_index

TOPIC, PRODUCER = "orders", 7
A, B, C = range(3)
CHECKING, ADDING = 11, 12
RETRY = ErrorCode.NOT_ENOUGH_REPLICAS
STALE = ErrorCode.INVALID_PRODUCER_EPOCH


class Client:
    """Implements `Stream`, for a connection whose buffer is wiped as soon as it has been read."""

    backlog = 0

    def __init__(self, cluster, node):
        self._cluster = cluster
        self._connection = cluster.machines[node].processes[0].shard.dispatcher.connect(self, "")
        self._unread, self._replies, self._asked = bytearray(), bytearray(), []
        self.is_closed = False

    def send(self, request, version=None):
        api = API_BY_REQUEST[type(request)]
        self._asked.append((api, version or api.max_version))
        self._unread += request_bytes(request, self._asked[-1][1], 0, None)
        self.resume()

    def answers(self, seconds=0.05):
        self._cluster.run(seconds)
        found = []
        while self._replies:
            end = 4 + int.from_bytes(self._replies[:4])
            found.append(read_response(*self._asked.pop(0), memoryview(self._replies[4:end]))[1])
            del self._replies[:end]
        return found

    def call(self, request):
        self.send(request)
        [response] = self.answers()
        return response

    def resume(self):
        self._cluster.machines[A].processes[0].call_soon(self._offer)

    def _offer(self):
        buffer = bytearray(self._unread)
        used = self._connection.received(memoryview(buffer), 0, len(buffer))
        del self._unread[:used]
        buffer[:used] = bytes(used)

    def write(self, chunk):
        self._replies += chunk

    def close(self):
        self.is_closed = True


class Stage(SimulatedCluster):
    def __init__(self):
        super().__init__(config={"auto.leader.rebalance.enable": False})
        self.scheduler.after_step = lambda _: None
        self.start()
        self.create_topic(TOPIC, assignments=((A, B, C), (A, B, C)))
        self.run(1)
        self.asked = []
        self.shard = self.machines[A].processes[0].shard
        self.shard.replicas.calls = self
        self.client = Client(self, A)

    def send(self, _node, request, _version, done):
        self.asked.append((request.transactions[0], done))

    def answer(self, error=0):
        self.run_until(lambda: self.asked, "a question for the coordinator")
        asked, done = self.asked.pop(0)
        results = [
            wire.AddPartitionsToTxnPartitionResult(partition_index=i, partition_error_code=error)
            for i in asked.topics[0].partitions
        ]
        topics = [wire.AddPartitionsToTxnTopicResult(name=TOPIC, results_by_partition=results)]
        result = wire.AddPartitionsToTxnResult(topic_results=topics)
        done(
            None
            if error is None
            else wire.AddPartitionsToTxnResponse(results_by_transaction=[result])
        )
        return asked

    def produce(self, sent, version=ADDING, partitions=(0,), name="payments", **options):
        batches = dict.fromkeys(partitions, bytes(sent))
        request = produce_request(TOPIC, self.store.state.topics[TOPIC].id, batches, **options)
        request.transactional_id = name
        self.client.send(request, version)
        self.run(0.001)

    def outcomes(self, seconds=0.05):
        """Each partition's offset, or its error."""
        replies = self.client.answers(seconds)
        results = [each for reply in replies for each in reply.responses[0].partition_responses]
        return [ErrorCode(r.error_code).name if r.error_code else r.base_offset for r in results]

    def mark(self, epoch=0, node=A, topic=TOPIC, partitions=(0,), **fields):
        topics = [wire.WritableTxnMarkerTopic(name=topic, partition_indexes=list(partitions))]
        fields = {"producer_id": PRODUCER, "producer_epoch": epoch, **fields}
        request = wire.WriteTxnMarkersRequest(
            markers=[wire.WritableTxnMarker(topics=topics, **fields)]
        )
        results = Client(self, node).call(request).markers[0].topics[0].partitions
        return [result.error_code for result in results]

    def log(self, node=A):
        return self.replica(TOPIC, 0, node).log


def plain(epoch):
    """The producer's, but outside any transaction."""
    fields = {"producer_id": PRODUCER, "producer_epoch": epoch, "base_sequence": 0}
    return build_batch([(None, b"plain")], 1, **fields)


@pytest.fixture
def stage():
    return Stage()


@pytest.mark.parametrize("version", [CHECKING, ADDING])
def test_pipelined_batches_wait_for_one_question_and_keep_their_order(stage, version):
    for sequence in range(3):
        stage.produce(data(PRODUCER, sequence), version, partitions=(0, 1))
    assert (stage.outcomes(), stage.log().end_offset) == ([], 0)
    asked = stage.answer()
    assert (asked.verify_only, asked.topics[0].partitions) == (version == CHECKING, [0, 1])
    stage.produce(data(PRODUCER, 3), version)
    assert (stage.outcomes(), stage.asked) == ([0, 0, 1, 1, 2, 2, 3], [])


@pytest.mark.parametrize(
    ("answer", "version", "error"),
    [
        (ErrorCode.TRANSACTION_ABORTABLE, 10, ErrorCode.INVALID_TXN_STATE),
        (ErrorCode.TRANSACTION_ABORTABLE, 11, ErrorCode.TRANSACTION_ABORTABLE),
        (ErrorCode.PRODUCER_FENCED, 12, STALE),
        (ErrorCode.INVALID_PRODUCER_ID_MAPPING, 12, ErrorCode.INVALID_PRODUCER_ID_MAPPING),
        (ErrorCode.CONCURRENT_TRANSACTIONS, 11, RETRY),
        (ErrorCode.NOT_COORDINATOR, 12, RETRY),
        (None, 12, RETRY),
    ],
)
def test_a_refusal_is_given_in_terms_that_the_client_knows(stage, answer, version, error):
    stage.produce(data(PRODUCER), version)
    stage.run(RETRY_SECONDS)
    stage.answer(answer)
    assert (stage.outcomes(), stage.log().end_offset) == ([error.name], 0)


def test_a_batch_does_not_overtake_one_that_could_not_be_verified(stage):
    stage.produce(data(PRODUCER, 0), CHECKING)
    stage.run(RETRY_SECONDS)
    stage.answer(None)
    stage.produce(data(PRODUCER, 1), CHECKING)
    assert stage.outcomes() == [RETRY.name] * 2
    stage.produce(data(PRODUCER, 0), CHECKING)
    stage.produce(data(PRODUCER, 1), CHECKING)
    stage.answer()
    assert stage.outcomes() == [0, 1]


def test_an_add_is_tried_again_while_the_coordinator_is_busy_or_moving_but_not_for_long(stage):
    stage.produce(data(PRODUCER))
    stage.answer(ErrorCode.CONCURRENT_TRANSACTIONS)
    stage.answer(ErrorCode.NOT_COORDINATOR)
    stage.answer()
    assert stage.outcomes() == [0]
    stage.produce(data(PRODUCER + 1))
    stage.run(1)
    stage.answer(ErrorCode.CONCURRENT_TRANSACTIONS)
    assert stage.outcomes() == ["CONCURRENT_TRANSACTIONS"]


def test_a_yes_from_before_an_abort_opens_nothing(stage):
    stage.produce(data(PRODUCER), CHECKING)
    assert stage.mark() == [0]
    stage.answer()
    stage.answer(ErrorCode.TRANSACTION_ABORTABLE)
    assert stage.outcomes() == ["TRANSACTION_ABORTABLE"]
    assert stage.log().last_stable_offset == stage.log().end_offset == 1


def test_a_late_batch_after_an_abort_is_fenced_and_the_next_transaction_starts_at_zero(stage):
    stage.produce(data(PRODUCER))
    stage.answer()
    assert stage.mark(epoch=1, transaction_version=2) == [0]
    stage.produce(data(PRODUCER, 1))
    assert (stage.outcomes(), stage.asked) == ([0, STALE.name], [])
    for sent in (data(PRODUCER, 1, epoch=1), data(PRODUCER + 1, 1), data(PRODUCER, 0, epoch=1)):
        stage.produce(sent)
        stage.answer()
    assert stage.outcomes() == ["OUT_OF_ORDER_SEQUENCE_NUMBER"] * 2 + [2]
    assert stage.mark(epoch=1, transaction_version=2) == [STALE]


def test_a_request_that_timed_out_is_answered_once_and_its_retry_is_no_copy(stage):
    stage.produce(data(PRODUCER), timeout_ms=10)
    assert stage.outcomes() == ["REQUEST_TIMED_OUT"]
    stage.produce(data(PRODUCER))
    stage.answer()
    assert (stage.outcomes(), stage.log().end_offset) == ([0], 1)


def test_a_refusal_at_acks_0_closes_the_connection(stage):
    stage.produce(data(PRODUCER), acks=0)
    stage.answer(ErrorCode.PRODUCER_FENCED)
    assert stage.client.is_closed


def test_held_batches_are_bounded(stage, monkeypatch):
    monkeypatch.setattr(unverified, "MAX_HELD_BYTES", 1)
    stage.produce(data(PRODUCER, 0))
    stage.produce(data(PRODUCER, 1))
    stage.answer()
    stage.produce(data(PRODUCER, 2))
    stage.produce(data(PRODUCER + 1))
    stage.answer()
    assert stage.outcomes() == [0, RETRY.name, RETRY.name, 1]


def test_a_leader_that_steps_down_meanwhile_writes_nothing(stage):
    stage.produce(data(PRODUCER))
    stage.replica(TOPIC, 0, A).step_down(99)
    stage.answer()
    assert (stage.outcomes(), stage.log().end_offset) == (["NOT_LEADER_OR_FOLLOWER"], 0)


def test_a_client_can_write_no_marker_and_no_transaction_without_an_id(stage):
    stage.produce(commit(PRODUCER))
    stage.produce(data(-1))
    stage.produce(data(PRODUCER), name=None)
    stage.produce(batch())
    refused = ["INVALID_RECORD", "INVALID_RECORD", "TRANSACTIONAL_ID_AUTHORIZATION_FAILED"]
    assert (stage.outcomes(), stage.asked) == ([*refused, 0], [])


def test_markers_are_refused_one_by_one(stage):
    stage.create_topic("other", assignments=((B, A, C),))
    stage.run(1)
    unknown = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    assert stage.mark(partitions=(0, 9, 1), coordinator_epoch=2) == [0, unknown, 0]
    assert stage.mark(coordinator_epoch=1) == [ErrorCode.TRANSACTION_COORDINATOR_FENCED]
    assert stage.mark(topic="other") == [ErrorCode.NOT_LEADER_OR_FOLLOWER]
    assert stage.mark(topic=TRANSACTIONS_TOPIC) == [unknown]
    assert stage.mark(producer_id=-1) == [ErrorCode.INVALID_REQUEST]


def test_many_markers_in_one_request_are_all_written(stage, monkeypatch):
    monkeypatch.setattr(markers, "AT_ONCE", 2)
    assert (stage.mark(partitions=[0] * 5), stage.log(B).end_offset) == ([0] * 5, 5)


def test_a_marker_counts_only_once_it_is_committed_and_a_new_leader_goes_on_without_it(stage):
    stage.produce(data(PRODUCER))
    stage.answer()
    assert stage.outcomes() == [0]
    stage.cut([A], [B, C])
    answers = []
    stage.replica(TOPIC, 0, A).leader.write_marker(PRODUCER, 1, True, 0, 2, answers.append)
    stage.run(0.2)
    assert (answers, stage.log().end_offset, stage.log().last_stable_offset) == ([], 2, 0)
    stage.run_until(lambda: stage.replica(TOPIC, 0, B).leader, "B to lead")
    stage.heal()
    stage.settle(lambda: stage.log(A).end_offset == 1, "A to cut its marker")
    stage.run(1)
    assert answers == [ErrorCode.NOT_LEADER_OR_FOLLOWER]
    request = DescribeProducersRequest(
        topics=[DescribeProducersTopic(name=TOPIC, partition_indexes=[0, 9])]
    )
    for node in (A, B, C):
        known, unknown = Client(stage, node).call(request).topics[0].partitions
        [state] = known.active_producers
        assert (state.producer_epoch, state.last_sequence) == (0, 0)
        assert (state.coordinator_epoch, state.current_txn_start_offset) == (-1, 0)
        assert unknown.error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    assert stage.mark(epoch=1, node=B, transaction_version=2) == [0]
    stage.run(1)
    for node in (A, B, C):
        log = stage.log(node)
        assert (log.last_stable_offset, log.aborted_between(0, 2)) == (2, [(PRODUCER, 0)])


def test_a_fetch_from_long_ago_names_aborts_that_only_a_file_holds(stage, monkeypatch):
    shrink_index(monkeypatch)
    for sequence in range(10):
        stage.produce(data(PRODUCER, sequence), CHECKING)
        stage.answer()
        assert stage.mark(transaction_result=sequence % 2 == 1) == [0]
    stage.log().request_checkpoint()
    stage.run(1)
    assert stage.log().aborted_between(0, 20) is None
    request = fetch_request(TOPIC, stage.store.state.topics[TOPIC].id, {0: 0}, isolation_level=1)
    result = Client(stage, A).call(request).responses[0].partitions[0]
    assert [each.first_offset for each in result.aborted_transactions] == [0, 4, 8, 12, 16]


def test_a_plain_batch_of_a_later_epoch_cannot_keep_a_marker_out(stage):
    stage.produce(data(PRODUCER))
    stage.answer()
    stage.produce(plain(epoch=5), name=None)
    assert stage.outcomes() == [0, "INVALID_TXN_STATE"]
    assert stage.mark(epoch=1, transaction_version=2) == [0]


def test_a_marker_is_called_stale_only_by_records_that_are_committed(stage):
    stage.produce(data(PRODUCER))
    stage.answer()
    assert stage.outcomes() == [0]
    stage.cut([A], [B, C])
    leader, answers = stage.replica(TOPIC, 0, A).leader, []
    leader.write_marker(PRODUCER, 1, True, 0, 2, answers.append)
    stage.produce(plain(epoch=5), name=None, acks=1)
    assert stage.outcomes() == [2]
    leader.write_marker(PRODUCER, 1, True, 0, 2, answers.append)
    stage.run_until(lambda: stage.replica(TOPIC, 0, B).leader, "B to lead")
    stage.heal()
    stage.run_until(lambda: len(answers) == 2, "both answers")
    assert stage.log(B).last_stable_offset == 0
    assert answers == [ErrorCode.NOT_LEADER_OR_FOLLOWER] * 2
