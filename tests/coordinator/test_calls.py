"""Calls between the shards of a simulated cluster."""

import pytest
from msgspec.structs import replace

from streamcluster_broker.api.call import UnfinishedError
from streamcluster_broker.replication import calls
from streamcluster_wire.messages.transactions import EndTxnRequest, EndTxnResponse
from tests.simulation.cluster import SimulatedCluster

ITSELF, SIBLING, PEER = 0, 1000, 1001


class Switchboard:
    """Shard 0 calls, and the others answer only when told to."""

    def __init__(self):
        self.cluster = SimulatedCluster(brokers=2, shards=2).start()
        self.cluster.run(0.5)
        self.ringing, self.answers = [], []
        for node in (ITSELF, SIBLING, PEER):
            handlers = {
                EndTxnRequest: lambda call, request, node=node: self.ringing.append(
                    (node, call, request)
                )
            }
            self.shard(node).dispatcher.add(handlers)
            self.shard(node).calls.report_error = calls.logger.exception

    def shard(self, node):
        return self.cluster.machines[node % 1000].process_of(node).shard

    def call(self, node, name="a", version=5):
        before = len(self.answers)
        request = EndTxnRequest(transactional_id=name)
        self.shard(0).calls.send(node, request, version, lambda r: self.answers.append((name, r)))
        assert len(self.answers) == before
        self.cluster.run(0.01)


@pytest.fixture
def board():
    return Switchboard()


def test_each_answer_reaches_its_caller_from_any_shard(board):
    nodes = [ITSELF, SIBLING, PEER, PEER]
    for number, node in enumerate(nodes):
        board.call(node, str(number))
    assert [(node, call.is_peer, call.version) for node, call, _ in board.ringing] == [
        (node, True, 5) for node in nodes
    ]
    for _, call, request in reversed(board.ringing):
        call.reply(EndTxnResponse(producer_id=int(request.transactional_id)))
        board.cluster.run(0.01)
    assert board.answers == [(str(n), EndTxnResponse(producer_id=n)) for n in (3, 2, 1, 0)]


@pytest.mark.parametrize("node", [ITSELF, PEER])
def test_a_call_that_is_given_up_on_is_answered_once(board, node):
    for name in "ab":
        board.call(node, name)
        board.cluster.run(1)
    board.cluster.run(calls.TIMEOUT_SECONDS - 1.5)
    assert board.answers == [("a", None)]
    board.ringing[0][1].reply(EndTxnResponse())
    board.cluster.run(1)
    assert board.answers == [("a", None), ("b", None)]


def test_no_one_waits_for_a_shard_that_cannot_answer(board):
    board.call(7, "unknown")
    board.shard(SIBLING).dispatcher.lease_until = float("-inf")
    board.call(SIBLING, "no lease")
    board.call(PEER, "hung up on")
    board.ringing.pop()[1].hang_up()
    board.call(PEER, "killed")
    board.cluster.machines[1].kill()
    board.cluster.run(0.01)
    assert board.answers == [(why, None) for why in ("unknown", "no lease", "hung up on", "killed")]


def test_only_so_many_calls_are_awaited(board, monkeypatch):
    monkeypatch.setattr(calls, "MAX_AWAITED", 1)
    for name in "ab":
        board.call(PEER, name)
    assert (len(board.ringing), board.answers) == (1, [("b", None)])


@pytest.mark.parametrize("node", [ITSELF, PEER])
@pytest.mark.parametrize("stage", ["at once", "in a later step"])
def test_a_handler_that_raises_fails_only_its_call(board, node, stage, caplog):
    def handle(_call, _request):
        raise ZeroDivisionError if stage == "at once" else UnfinishedError(1 / 0 for _ in "a")

    board.shard(node).dispatcher.add({EndTxnRequest: handle})
    board.call(node)
    assert board.answers == [("a", None)]
    assert "ZeroDivisionError" in caplog.text


def test_an_answer_that_cannot_be_encoded_fails_only_its_call(board):
    board.call(PEER)
    board.ringing.pop()[1].reply(EndTxnResponse(producer_epoch=1 << 20))
    board.cluster.run(0.01)
    assert board.answers == [("a", None)]


def test_a_shard_serves_no_caller_that_knows_a_later_revision(board):
    shard = board.shard(PEER)
    shard.state = replace(shard.state, revision=shard.state.revision - 1)
    board.call(PEER)
    assert (board.ringing, board.answers) == ([], [("a", None)])
