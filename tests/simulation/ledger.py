"""What must hold of transactions. The outcomes are worked out here, from the committed batches."""

from dataclasses import dataclass, field

from streamcluster_broker.metadata.state import broker_of
from streamcluster_wire.batch import HEADER_SIZE, read_header
from tests.simulation.invariants import require

# In a marker: after the record's length, attributes, two deltas, key length and the key's version.
_MARKER_TYPE_AT = HEADER_SIZE + 8


@dataclass(eq=False)
class Transaction:
    name: str
    transactional_id: str
    # How many of its id's transactions have committed once this one has. It is the offset it sends.
    position: int
    # By value, the partition of each record that was acknowledged.
    acknowledged: dict[bytes, int] = field(default_factory=dict)
    has_offsets: bool = False
    # None until the producer has asked for either outcome.
    asked_to_commit: bool | None = None
    committed: bool | None = None
    witness: str = ""


@dataclass(eq=False)
class Span:
    """One transaction in one partition."""

    producer_id: int
    offsets: list[int] = field(default_factory=list)
    marker: int | None = None
    committed: bool | None = None


class Outcomes:
    """Follows one partition's committed batches."""

    def __init__(self, ledger: "Ledger", where: str, committed) -> None:
        self.spans: list[Span] = []
        self.span_at: dict[int, Span] = {}
        self.open: dict[int, Span] = {}
        # Of any replica so far.
        self.highest_start = 0
        self._open_at: dict[int, tuple[Span, ...]] = {0: ()}
        self._ledger = ledger
        self._where = where
        self._committed = committed
        self._position = 0

    def catch_up(self) -> None:
        data = self._committed.data
        while self._position < len(data):
            info = read_header(data, self._position)
            if info.is_control:
                self._end(info, commit=data[self._position + _MARKER_TYPE_AT] == 1)
            elif info.is_transactional:
                if info.producer_id not in self.open:
                    self.spans.append(Span(info.producer_id))
                    self.open[info.producer_id] = self.spans[-1]
                span = self.open[info.producer_id]
                span.offsets += range(info.base_offset, info.last_offset + 1)
                self.span_at |= dict.fromkeys(span.offsets[-info.record_count :], span)
            self._position += info.size
            self._open_at[info.last_offset + 1] = tuple(self.open.values())

    def stable_offsets(self, watermark: int, start: int) -> range | None:
        """Several are right once retention has taken the start of an open transaction."""
        if (spans := self._open_at.get(watermark)) is None:
            return None
        offsets = [offset for span in spans for offset in span.offsets if offset < watermark]
        highest = min((offset for offset in offsets if offset >= start), default=watermark)
        return range(min(offsets, default=watermark), highest + 1)

    def _end(self, marker, commit: bool) -> None:
        if span := self.open.pop(marker.producer_id, None):
            span.marker, span.committed = marker.base_offset, commit
            for offset in span.offsets:
                name = self._committed.values[offset].partition(b"/")[0].decode()
                self._ledger.decide(name, commit, f"the marker at {span.marker} of {self._where}")


class Ledger:
    """Of one topic, and of the offsets that its producers send along."""

    def __init__(self, cluster, topic: str) -> None:
        self._cluster = cluster
        self._seen: dict[object, tuple] = {}
        self.topic = cluster.store.state.topics[topic]
        self.transactions: dict[str, Transaction] = {}
        self.partitions = [
            Outcomes(self, f"{topic}-{index}", cluster.invariants.committed[self.topic.id, index])
            for index in range(len(self.topic.partitions))
        ]
        cluster.invariants.further_checks.append(self._after_step)

    @property
    def is_binding(self) -> bool:
        return not self._cluster.invariants.may_lose

    def require(self, holds: object, problem: str) -> None:
        require(holds or not self.is_binding, problem)

    def begin(self, transactional_id: str, position: int) -> Transaction:
        name = f"{transactional_id}#{len(self.transactions)}"
        self.transactions[name] = Transaction(name, transactional_id, position)
        return self.transactions[name]

    def decide(self, name: str, committed: bool, witness: str) -> None:
        """All or nothing: every marker, answer and fetched offset must tell the same outcome."""
        transaction = self.transactions[name]
        told = f"{name} was {'committed' if committed else 'aborted'} by {witness}"
        self.require(transaction.asked_to_commit or not committed, f"{told}, but no one asked")
        if transaction.committed is None:
            transaction.committed, transaction.witness = committed, witness
            self._cluster.counts[f"transactions {'committed' if committed else 'aborted'}"] += 1
        self.require(transaction.committed == committed, f"{told}, not by {transaction.witness}")

    def check_whole(self, transactional_id: str, position: int) -> None:
        """After the faults, with the offset that the id's group now has."""
        committed = [
            each
            for each in self.transactions.values()
            if each.transactional_id == transactional_id and each.committed
        ]
        for transaction in committed:
            for value, index in transaction.acknowledged.items():
                values = self._cluster.invariants.committed[self.topic.id, index].values
                span = value in values and self.partitions[index].span_at[values.index(value)]
                self.require(span and span.committed, f"{value!r} did not commit with the rest")
        positions = sorted(each.position for each in committed if each.has_offsets)
        self.require(
            positions == list(range(1, position + 1)),
            f"{transactional_id} is at offset {position}, having committed {positions}",
        )

    def check_aborted_ranges(self, replica) -> None:
        log, where = replica.log, f"{self.topic.name}-{replica.index} on {replica.host.node_id}"
        start, end, warmed = log.start_offset, log.end_offset, []
        while (listed := log.aborted_between(start, end)) is None:
            log.warm_aborted(start, end, warmed.append)
            self._cluster.run_until(lambda: warmed, "the aborted ranges to be read")
            warmed.clear()
        spans = [span for span in self.partitions[replica.index].spans if not span.committed]
        found = {
            next(
                (s for s in spans if s.producer_id == producer and first in s.offsets), None
            ): first
            for producer, first in listed
        }
        self.require(None not in found, f"{where} lists what was not aborted: {listed}")
        for span in spans:
            if kept := [offset for offset in span.offsets if offset >= start]:
                self.require(found.get(span, end) <= kept[0], f"{where} has forgotten {span}")

    def _after_step(self, process) -> None:
        if not self.is_binding:
            return
        replicas = process.shard.replicas.replicas
        for index, outcomes in enumerate(self.partitions):
            replica = replicas.get((self.topic.id, index))
            if (log := replica and replica.log) and not log.truncations:
                now = log.high_watermark, log.start_offset, log.end_offset
                if now != self._seen.get(replica):
                    self._seen[replica] = now
                    outcomes.catch_up()
                    outcomes.highest_start = max(outcomes.highest_start, log.start_offset)
                    self._check_stable_offset(replica, outcomes.stable_offsets(*now[:2]))

    def _check_stable_offset(self, replica, right: range | None) -> None:
        log, node = replica.log, replica.host.node_id
        if right and log.folder not in self._cluster.machines[broker_of(node)].disk.damaged:
            require(
                log.last_stable_offset in right,
                f"{self.topic.name}-{replica.index} on node {node} is stable up to "
                f"{log.last_stable_offset}, not {right[0]}",
            )
