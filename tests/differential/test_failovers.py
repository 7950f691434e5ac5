"""What a client has seen still holds after its leader is killed. Also runs on Kafka."""

import signal
from contextlib import suppress

import pytest

from streamcluster_wire.errors import ErrorCode
from tests.differential.batches import SOME_TIME_MS, batch
from tests.differential.run import Run
from tests.differential.sequences.partitions import fetched
from tests.differential.sides import eventually, kafka_side, our_side

pytestmark = pytest.mark.long
NOT_YET = (ErrorCode.NOT_LEADER_OR_FOLLOWER, ErrorCode.OFFSET_NOT_AVAILABLE)


@pytest.fixture(params=[kafka_side, our_side], ids=["kafka", "ours"])
def side(request, tmp_path):
    with request.param(tmp_path, 3, {"broker.session.timeout.ms": 9000}) as side:
        yield side


def kill(side, node):
    side.close()
    if side.name == "Kafka":
        side.cluster.stop(node, signal.SIGKILL)
    else:
        side.cluster.kill(node)


def await_heir(side, log, survivors, end):
    """Asks from the first moment, so as to catch a leader whose high watermark is still behind."""

    def serving():
        for node in survivors:
            answer = side.offset(log.name, 0, node)
            assert answer.error_code in NOT_YET or answer.offset == end
            if not answer.error_code:
                return [node]
        return None

    return eventually(serving, "a new leader")[0]


def await_return(side, log, leader):
    def is_in_sync():
        with suppress(ConnectionError):
            return len(side.describe(log.name, leader).partitions[0].isr_nodes) == 3

    eventually(is_in_sync, "the broker to catch up")


def test_offsets_epochs_and_duplicates_hold_through_failovers(side):
    log = Run(side, side.offers, 0, "").create_topic("t", 1)
    producer = side.ask("InitProducerId", transactional_id=None).producer_id
    leader, end = 0, 0

    def write(sequence):
        records = batch([(SOME_TIME_MS, b"k", b"v")], producer=(producer, 0, sequence))
        data = log.named() | {"partition_data": [{"index": 0, "records": records}]}
        reply = side.ask("Produce", leader, acks=-1, timeout_ms=50_000, topic_data=[data])
        return reply.responses[0].partition_responses[0].base_offset

    # The end that a reader reached in each leader epoch.
    reached = {}
    for _ in range(3):
        assert [write(end + n) for n in range(6)] == list(range(end, end + 6))
        end += 6
        reply = side.ask("Fetch", leader, topics=[fetched(log, 0, end - 1)])
        reached[int.from_bytes(reply.responses[0].partitions[0].records[12:16])] = end

        victim = leader
        kill(side, victim)
        leader = await_heir(side, log, [node for node in side.nodes if node != victim], end)

        assert [write(n) for n in range(end - 5, end)] == list(range(end - 5, end))
        assert side.offset(log.name, 0, leader).offset == end
        for epoch, offset in reached.items():
            asked = {"topic": log.name, "partitions": [{"leader_epoch": epoch}]}
            answer = side.ask("OffsetForLeaderEpoch", leader, replica_id=-1, topics=[asked])
            assert answer.topics[0].partitions[0].end_offset == offset
        side.cluster.start(victim)
        await_return(side, log, leader)
