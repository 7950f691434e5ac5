"""What clients are told while leadership leaves and returns. `make scale` times it."""

import signal
import socket
import sys
import time
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from streamcluster_broker.config.file import dump_settings
from streamcluster_broker.replication.redirect import HOLD_SECONDS, refuse_after_handover
from streamcluster_wire.errors import ErrorCode
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.fake_runtime import FakeRuntime
from tests.harness.replicas import stored_log
from tests.harness.requests import batch_of, produce_request
from tools.scale.service import SERVICE_HOST


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("handovers")) as cluster:
        yield cluster.start_all()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_no_client_is_sent_to_a_broker_before_its_address_answers(cluster):
    topic_id = cluster.create_topic("back")
    cluster.stop(2)
    cluster.call(
        produce_request("back", topic_id, {0: batch_of(b"x")}), node=cluster.leader("back")
    )
    file = cluster.folder.settings_file(2)
    as_it_was = file.read_text()
    file.write_text(dump_settings(replace(cluster.settings[2], advertised_host=SERVICE_HOST)))
    cluster.start(2)
    wait_until(lambda: stored_log(cluster, 2, topic_id, 0), "it to catch up")
    time.sleep(0.6)  # Three of the ticks at which a leader would add it.
    view = cluster.metadata("back", node=0)
    assert [broker.node_id for broker in view.brokers] == [0, 1]
    assert all(2 not in partition.isr_nodes for partition in view.topics[0].partitions)
    assert not cluster.status(2).ready
    with socket.create_server((SERVICE_HOST, cluster.settings[2].port)):
        cluster.wait_ready()
    assert "cannot be dialled" not in cluster.log(0)
    file.write_text(as_it_was)
    cluster.stop(2)
    cluster.start_all()


def test_a_stopping_leader_names_its_heir(cluster):
    topic_id = cluster.create_topic("away")
    leader = cluster.leader("away")
    request = produce_request("away", topic_id, {0: batch_of(b"x")})
    with cluster.connect(leader) as client:

        def write():
            return client.call(request).responses[0].partition_responses[0]

        assert write().error_code == 0
        cluster.processes(leader)[0].send_signal(signal.SIGTERM)
        # Only a store that takes longer than the hold leaves a refusal without news.
        while (result := write()).error_code == 0 or result.current_leader.leader_id == leader:
            pass
    assert result.error_code == ErrorCode.NOT_LEADER_OR_FOLLOWER
    wait_until(lambda: leader not in cluster.running(), "it to end")
    assert result.current_leader.leader_id == cluster.leader("away")


@pytest.mark.parametrize("resigns", [True, False])
def test_a_write_that_meets_a_handover_waits_for_its_end_but_not_for_long(resigns):
    runtime, answers = FakeRuntime(), []
    host = SimpleNamespace(runtime=runtime)
    leader = SimpleNamespace(host=host, active=True, accepts_writes=False, watchers={})
    refuse_after_handover(leader, answers.append)
    leader.watchers.popitem()[0]()  # The last records commit.
    runtime.advance(HOLD_SECONDS / 2)
    assert not answers
    if resigns:
        leader.active = False
        leader.watchers.popitem()[0]()
        assert answers
    runtime.advance(HOLD_SECONDS)
    assert (answers, leader.watchers) == ([ErrorCode.NOT_LEADER_OR_FOLLOWER], {})
