"""A consumer at read_committed, which leaves out what the broker lists as aborted."""

from streamcluster_wire.batch import read_header
from tests.harness.requests import fetch_request, list_offsets_request
from tests.simulation.clients import Consumer

READ_COMMITTED = 1


class CommittedReader(Consumer):
    def __init__(self, cluster, ledger, index: int) -> None:
        super().__init__(cluster, ledger.topic.name, index)
        self.values: list[bytes] = []
        self._outcomes = ledger.partitions[index]
        self._highest_stable = 0

    def connected(self) -> None:
        request = list_offsets_request(self.topic, self.index, -1)
        request.isolation_level = READ_COMMITTED
        request.topics[0].partitions[0].current_leader_epoch = self.epoch
        self.call(request, self._got_stable)

    def _got_stable(self, response) -> None:
        result = response.topics[0].partitions[0]
        if not result.error_code:
            self._note_stable(result.offset)
        self._fetch()

    def _fetch(self) -> None:
        request = fetch_request(
            self.topic,
            self.topic_id,
            {self.index: self.position},
            epoch=self.epoch,
            # A small limit makes a fetch begin and end in the midst of transactions.
            partition_bytes=self.cluster.chance.choice([1, 300, 1 << 20]),
            min_bytes=1,
            max_wait_ms=1000,
            isolation_level=READ_COMMITTED,
        )
        self.call(request, self._fetched)

    def _read(self, result) -> None:
        if result.last_stable_offset >= 0:
            self._note_stable(result.last_stable_offset)
        listed = sorted((t.first_offset, t.producer_id) for t in result.aborted_transactions or ())
        aborting, data, at = set(), result.records, 0
        while at < len(data):
            info = read_header(data, at)
            at += info.size
            while listed and listed[0][0] <= info.last_offset:
                aborting.add(listed.pop(0)[1])
            if info.is_control:
                aborting.discard(info.producer_id)
            if info.last_offset >= self.position:
                self._promise(info.base_offset <= self.position, "the reader was made to skip")
                self.position = info.last_offset + 1
                if not info.is_control:
                    self._judge(info, not (info.is_transactional and info.producer_id in aborting))

    def _judge(self, info, is_shown: bool) -> None:
        offset = info.base_offset
        self._promise(offset < len(self.committed.values), "an uncommitted record was served")
        if span := self._outcomes.span_at.get(offset):
            self._promise(span.committed is not None, f"{offset} was served while it was open")
            fate = "aborted, but read" if is_shown else "committed, but left out"
            self._promise(span.committed == is_shown, f"{offset} was {fate}")
            self.cluster.counts["aborted batches left out"] += not is_shown
        if is_shown:
            self.values += self.committed.values[offset : info.last_offset + 1]

    def _note_stable(self, offset: int) -> None:
        # Retention may have taken the start of an open transaction from an earlier leader.
        holds = offset >= self._highest_stable or offset < self._outcomes.highest_start
        self._promise(holds, "a client saw the stable offset fall")
        self._highest_stable = offset
