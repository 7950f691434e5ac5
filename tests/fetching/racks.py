"""Two running brokers in two racks."""

import time
from contextlib import contextmanager

from streamcluster_wire.messages.cluster import MetadataRequest
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.requests import batch_of, produce_request

RACKS = {0: "east", 1: "west"}
VALUE = b"." * 100_000


@contextmanager
def racked_cluster(folder):
    config = {"broker.session.timeout.ms": 20_000, "group.initial.rebalance.delay.ms": 0}
    with LocalCluster(folder, brokers=2, config=config) as cluster:
        cluster.start_all()
        assert cluster.intend(racks=RACKS)[0] == 200

        def knows_racks(node):
            brokers = cluster.call(MetadataRequest(topics=[]), node=node).brokers
            return {broker.node_id: broker.rack for broker in brokers} == RACKS

        wait_until(lambda: all(map(knows_racks, RACKS)), "the racks to be known")
        yield cluster


class Copied:
    """A topic with three large records, and the rack of its follower."""

    def __init__(self, cluster, topic):
        self._cluster = cluster
        topic_id, leader = cluster.create_topic(topic), cluster.leader(topic)
        self._follower = 1 - leader
        self.rack = RACKS[self._follower]
        now = int(time.time() * 1000)
        request = produce_request(topic, topic_id, {0: batch_of(*[VALUE] * 3, timestamp_ms=now)})

        def is_written():
            response = cluster.call(request, node=leader)
            return not response.responses[0].partition_responses[0].error_code

        wait_until(is_written, "the write")
        self._before = self._sent()

    def assert_read_from_the_follower(self):
        wait_until(lambda: self._sent() - self._before > 3 * len(VALUE), "the follower to count it")

    def _sent(self):
        return self._cluster.metrics(self._follower)["streamcluster_bytes_out_total"]
