"""The simulator's random faults, met by sessions, readers at followers and deletions."""

import logging
from collections import Counter

from streamcluster_broker.metadata.encoding import decode_state
from streamcluster_broker.metadata.intent import SetIntent
from streamcluster_broker.metadata.partitions import needs_recovery
from streamcluster_broker.status import Intent
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.records import read_records
from tests.fetching.stage import delete_request, deleted
from tests.harness.requests import fetch_request
from tests.simulation.clients import Consumer
from tests.simulation.random_run import make_cluster, run_faults

RACKS = {broker: "abc"[broker % 3] for broker in range(8)}


class Purger(Consumer):
    """Reads in its rack and in a session, and now and then deletes what it has read."""

    def __init__(self, cluster, topic, index):
        super().__init__(cluster, topic, index)
        self._rack = cluster.chance.choice("abc")
        self._sent_to = None
        self._at_follower = False
        self._deleted_to = 0

    def _find_leader(self):
        node, self._sent_to = self._sent_to, None
        self._at_follower = node is not None
        return node if self._at_follower else super()._find_leader()

    def connected(self):
        self._session, self._told = (0, 0), None
        # Readers of another kind expect to get every record.
        is_shared = not all(isinstance(each, Purger) for each in self.cluster.consumers)
        if is_shared or self._at_follower or self.cluster.chance.random() < 0.5:
            self._fetch()
        else:
            offset = self.position
            request = delete_request(offset, self.topic, self.index, timeout_ms=500)
            self.call(request, lambda response: self._purged(offset, *deleted(response)))

    def _purged(self, offset, error, _start):
        if not error and offset > self._deleted_to:
            self._deleted_to = offset
            self.cluster.counts["deletions"] += 1
        self._fetch()

    def _fetch(self):
        offsets = {} if self._told == self.position else {self.index: self.position}
        self._told = self.position
        fields = {"min_bytes": 1, "max_wait_ms": 1000, "rack_id": self._rack}
        request = fetch_request(self.topic, self.topic_id, offsets, epoch=self.epoch, **fields)
        request.session_id, request.session_epoch = self._session
        self.call(request, self._fetched)

    def _fetched(self, response):
        assert not response.error_code
        self._session = response.session_id, self._session[1] + 1
        for result in (result for topic in response.responses for result in topic.partitions):
            if result.error_code == ErrorCode.OFFSET_OUT_OF_RANGE and not self._at_follower:
                self._start_over()
                return
            if result.error_code or result.preferred_read_replica >= 0:
                self._sent_to = None if result.error_code else result.preferred_read_replica
                self.give_up(result.error_code)
                return
            if result.log_start_offset < self._deleted_to:
                self._promise(self._has_needed_recovery(), "a deletion was undone")
            if self._at_follower:
                self.cluster.counts["read at followers"] += len(read_records(result.records))
            self._read(result)
        if self.cluster.chance.random() < 0.05:
            self.give_up(ErrorCode.NONE)
        else:
            self._fetch()

    def _has_needed_recovery(self):
        """The longest log then leads, even one that missed a deletion."""
        topics = (decode_state(each).topics.get(self.topic) for each in self.cluster.store.history)
        return any(needs_recovery(topic.partitions[self.index]) for topic in topics if topic)

    def _note_watermark(self, offset):
        """A follower's may be a moment behind the leader's."""
        if not self._at_follower:
            super()._note_watermark(offset)


def run(seed):
    cluster = make_cluster(seed)

    def consumer(topic, index=0):
        assert not cluster.commit(SetIntent(Intent(racks=RACKS))).error
        cluster.consumers.append(Purger(cluster, topic, index))

    cluster.consumer = consumer
    run_faults(cluster)
    return cluster.counts


def test_readers_miss_nothing_and_deleted_records_stay_gone(caplog):
    caplog.set_level(logging.CRITICAL)
    counts = sum(map(run, range(8)), Counter())
    assert counts["deletions"]
    assert counts["read at followers"]
