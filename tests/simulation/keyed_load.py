"""Keyed writes and deletions on a compacted topic, and what must hold of its replicas and readers.

The whole history is kept here, taken from each leader's disk at the step that commits it.
"""

import logging
from itertools import count

from streamcluster_broker.metadata.state import TRANSACTIONS_TOPIC, broker_of
from streamcluster_wire.batch import check_crc, stamp_transactional
from streamcluster_wire.errors import BatchError
from streamcluster_wire.messages.producers import InitProducerIdRequest
from streamcluster_wire.messages.transactions import EndTxnRequest
from streamcluster_wire.records import build_batch, read_records
from tests.harness.requests import fetch_request, produce_request
from tests.harness.tables import Table, batches_in, differences
from tests.simulation.caller import Caller
from tests.simulation.invariants import require, stored_bytes
from tests.simulation.transactor import RefusedError, Transactor

logger = logging.getLogger(__name__)

TOPIC = "table"
KEEP_SECONDS = 0.4
COMPACTED = {
    "cleanup.policy": "compact",
    "max.compaction.lag.ms": 300,
    "delete.retention.ms": int(KEEP_SECONDS * 1000),
}
EFFECTS = (
    "compactions",
    "compactions that dropped tombstones or markers",
    "compacted tables read",
)
KEYS = [b"%c" % letter for letter in b"abcdefghijkl"]


class KeyedLoad:
    def __init__(self, cluster, config=None, **layout) -> None:
        cluster.create_topic(TOPIC, COMPACTED | (config or {}), **layout)
        self.cluster = cluster
        self.topic = cluster.store.state.topics[TOPIC]
        self.history = bytearray()
        self.end_offset = 0
        self._seen: dict[object, tuple] = {}
        self._clients: list[Caller] = []
        cluster.invariants.further_checks.append(self._after_step)

    def writer(self, name: str, transactional: bool) -> "Writer":
        self._clients.append(Writer(self, name, transactional))
        return self._clients[-1]

    def keep_working(self, transactional: bool) -> None:
        for name in ("plain", "atomic")[: 1 + transactional]:
            writer = self.writer(name, name == "atomic")
            writer.start(writer.work())
        self._clients.append(reader := Reader(self))
        reader.start(reader.work())

    def stop(self) -> None:
        for client in self._clients:
            client.stop()

    def require(self, holds: object, problem: str) -> None:
        require(holds or self.cluster.invariants.may_lose, f"{TOPIC}: {problem}")

    def check_end(self) -> None:
        """Once the cluster has recovered, compaction must leave just the table on every replica."""
        if self.cluster.invariants.may_lose:
            return
        self.cluster.settle(self._is_fully_compacted, "compaction to leave one record for each key")
        for replica in self._replicas():
            self._check_replica(replica)
        reader = Reader(self)
        while not reader.run(reader.read_table()):
            self.cluster.run(0.1)

    def _replicas(self) -> list:
        nodes = self.cluster.partition(TOPIC).replicas
        return [self.cluster.replica(TOPIC, 0, node) for node in nodes]

    def _disk_of(self, replica):
        return self.cluster.machines[broker_of(replica.host.node_id)].disk

    def _stored(self, replica, first_segment: int = 0) -> bytes:
        return stored_bytes(self._disk_of(replica), replica.log, first_segment)

    def _is_fully_compacted(self) -> bool:
        def is_done(replica) -> bool:
            log = replica and replica.log
            if not log or log.truncations or log.last_stable_offset != self.end_offset:
                return False
            records = read_records(self._stored(replica))
            live = {record.key for record in records if record.value is not None}
            return len(live) == len(records)

        return all(map(is_done, self._replicas()))

    def _after_step(self, process) -> None:
        replica = process.shard.replicas.replicas.get((self.topic.id, 0))
        log = replica and replica.log
        if not log or log.truncations or self.cluster.invariants.may_lose:
            return
        if replica.leader and log.high_watermark > self.end_offset:
            self._extend_history(replica)
        is_whole = (
            replica.host.node_id in self.cluster.partition(TOPIC).isr
            and log.folder not in self._disk_of(replica).damaged
        )
        # Serial numbers rise along a log, until compaction replaces a segment.
        now = max(s.serial for s in log.segments[:-1] or log.segments), log.cleaning, is_whole
        before, self._seen[log] = self._seen.get(log), now
        if now != before:
            counts = self.cluster.counts
            if before and log.cleaning.offset > before[1].offset:
                counts[EFFECTS[0]] += 1
            if before and log.cleaning.purged != before[1].purged and replica.leader:
                counts[EFFECTS[1]] += 1
            if is_whole:
                self._check_replica(replica)

    def _extend_history(self, replica) -> None:
        log = replica.log
        first = sum(segment.base_offset <= self.end_offset for segment in log.segments) - 1
        data = self._stored(replica, first)
        # What lies before may be damaged, so the first new batch is found by its checksum.
        at, wanted = len(data), self.end_offset.to_bytes(8)
        while (at := data.rfind(wanted, 0, at + 7)) >= 0 and not _is_batch(data, at):
            pass
        self.require(at >= 0, f"offset {self.end_offset} was compacted before it was committed")
        for info, batch in batches_in(data[at:]):
            if info.base_offset < log.high_watermark:
                is_whole = info.record_count == info.offset_span
                is_next = info.base_offset == self.end_offset
                self.require(is_whole and is_next, f"{info} was compacted before it was committed")
                self.history += batch
                self.end_offset = info.last_offset + 1

    def _check_replica(self, replica) -> None:
        where = f"node {replica.host.node_id}"
        found, right = Table.of(self._stored(replica), self.end_offset), Table.of(self.history)
        for difference in differences(found.values(), right.values()):
            self.require(False, f"on {where}, {difference}")
        self.require(found.unended == right.unended, f"{where} has other transactions open")
        if replica.log.high_watermark == self.end_offset:
            firsts = (records[0].offset for records in right.unended.values())
            stable = replica.log.last_stable_offset
            self.require(stable == min(firsts, default=self.end_offset), f"{where} hangs: {stable}")


class Writer(Transactor):
    def __init__(self, load: KeyedLoad, name: str, transactional: bool) -> None:
        super().__init__(load.cluster, load, name, protocol=2)
        self._load = load
        self._transactional = transactional
        self._values = (b"%s-%d" % (name.encode(), number) for number in count())

    def work(self):
        while True:
            try:
                yield from self.initialize()
                while True:
                    for _ in range(self.chance.randint(1, 2)):
                        yield from self.put(self._some_changes())
                        yield from self.sleep(self.chance.random() * 0.5)
                    if self._transactional:
                        yield from self.end(commit=self.chance.random() < 0.6)
            except RefusedError as error:
                logger.debug("REFUSED %s: %s", self.id, error)
                yield from self.back_off()

    def _some_changes(self) -> dict[bytes, bytes | None]:
        keys = self.chance.sample(KEYS, self.chance.randint(1, 2))
        return {key: next(self._values) if self.chance.random() < 0.6 else None for key in keys}

    def initialize(self):
        if self._transactional:
            request = InitProducerIdRequest(transactional_id=self.id, transaction_timeout_ms=3000)
            response = yield from self.deliver((TRANSACTIONS_TOPIC, self.id), [request], 5)
            self._become(response.producer_id, response.producer_epoch)
        else:
            self._become(next(self.cluster.producer_ids) + (1 << 60), 0)

    def put(self, changes: dict[bytes, bytes | None]):
        batch = build_batch(
            list(changes.items()),
            self.process.wall_ms(),
            producer_id=self.producer_id,
            producer_epoch=self.epoch,
            base_sequence=self._sequences[0],
        )
        if self._transactional:
            stamp_transactional(batch)
        self._sequences[0] += len(changes)
        request = produce_request(TOPIC, self._load.topic.id, {0: bytes(batch)}, -1, 1500)
        request.transactional_id = self.id if self._transactional else None
        response = yield from self.deliver((TOPIC, 0), [request], 13)
        base = response.responses[0].partition_responses[0].base_offset
        stored = {
            r.key: r.value
            for r in read_records(self._load.history)
            if 0 <= r.offset - base < len(changes)
        }
        self._load.require(stored == changes, f"{changes} was acknowledged but is not committed")

    def end(self, commit: bool):
        request = EndTxnRequest(committed=commit, **self._identity())
        response = yield from self.deliver((TRANSACTIONS_TOPIC, self.id), [request], 5)
        self._become(response.producer_id, response.producer_epoch)


class Reader(Caller):
    """Reads the whole topic at read_committed, again and again, as a restoring application does."""

    def __init__(self, load: KeyedLoad) -> None:
        super().__init__(load.cluster)
        self._load = load

    def work(self):
        while True:
            yield from self.read_table()
            yield from self.sleep(self.chance.random() * 2)

    def read_table(self):
        """Whether it got to the end, from one leader and before a tombstone could have gone."""
        node, deadline = self.leader_of(TOPIC, 0), self.process.now() + KEEP_SECONDS
        table, position = Table(), 0
        while True:
            request = fetch_request(
                TOPIC,
                self._load.topic.id,
                {0: position},
                partition_bytes=self.chance.choice([300, 1 << 20]),
                isolation_level=1,
            )
            responses = yield from self.exchange(node, [request], 17)
            result = responses and responses[0].responses[0].partitions[0]
            if not result or result.error_code or self.process.now() >= deadline:
                return False
            position = _read_committed(result, position, table)
            if 0 <= result.last_stable_offset <= position and result.high_watermark >= 0:
                break
        self._judge(table, position)
        return True

    def _judge(self, table: Table, position: int) -> None:
        right = Table()
        for info, batch in batches_in(self._load.history):
            if info.is_control or info.last_offset < position:
                right.take(info, batch)
        for difference in differences(table.values(), right.values()):
            self._load.require(False, f"for a reader at offset {position}, {difference}")
        self.cluster.counts[EFFECTS[2]] += 1


def _read_committed(result, position: int, table: Table) -> int:
    """As a client does: by the broker's list of aborted transactions. Returns the next position."""
    listed = sorted((t.first_offset, t.producer_id) for t in result.aborted_transactions or ())
    aborting = set()
    for info, batch in batches_in(result.records):
        while listed and listed[0][0] <= info.last_offset:
            aborting.add(listed.pop(0)[1])
        if info.is_control:
            aborting.discard(info.producer_id)
        elif not (info.is_transactional and info.producer_id in aborting):
            table.apply(read_records(batch))
        position = max(position, info.last_offset + 1)
    return position


def _is_batch(data: bytes, position: int) -> bool:
    try:
        return bool(check_crc(data, position))
    except BatchError:
        return False
