"""Everything that one worker's producers and consumers report during one load."""

from collections import Counter
from collections.abc import Hashable

from streamcluster_bench.measure.ledger import Ledger
from streamcluster_bench.measure.recorder import Recorder
from streamcluster_bench.measure.schedule import Integers
from streamcluster_bench.measure.tally import Fates, Latencies, RoundTally, Sample, Tally


class Meter:
    def __init__(self, edges: list[float], producers_per_topic: int, subscriptions: int) -> None:
        self._edges = list(edges)
        self.ledgers = [Ledger(producers_per_topic) for _ in range(subscriptions)]
        # In the order of `Latencies`.
        self._recorders = [Recorder(self._edges) for _ in range(4)]
        self.produce, self.consume, self._send_latency, self._send_delay = self._recorders
        self.errors: Counter[str] = Counter()
        self.refused = 0
        self._parcels = 0
        self._sampled_at = 0.0
        self._sampled_refused = 0

    def move_edges(self, edges: list[float]) -> None:
        self._edges[:] = edges

    def sent(self, numbers: Integers, due: Integers, now: float, batches: int = 1) -> None:
        for ledger in self.ledgers:
            ledger.send(numbers)
        self._send_delay.record(due, len(due), now)
        self._parcels += batches

    def acknowledged(self, numbers: Integers, due: Integers, sent_at: float, now: float) -> None:
        for ledger in self.ledgers:
            ledger.acknowledge(numbers)
        self.produce.record(due, len(due), now)
        self._send_latency.record(due, len(due), now, sent_at)

    def failed(self, count: int, error: str) -> None:
        self.refused += count
        self.errors[error] += 1

    def received(
        self,
        subscription: int,
        partition: Hashable,
        offsets: Integers,
        unread_from: int,
        stamps: tuple[Integers, Integers],
        now: float,
    ) -> None:
        numbers, due = stamps
        new = self.ledgers[subscription].receive(partition, offsets, unread_from, numbers, due)
        self.consume.record(due, new, now)

    @property
    def slowest_received(self) -> int:
        return int(min(ledger.received for ledger in self.ledgers))

    def sample(self, now: float, due: int, cpu_seconds: float) -> Sample:
        sample = Sample(
            seconds=now - self._sampled_at,
            latencies=Latencies(*(recorder.sample() for recorder in self._recorders)),
            failed=self.refused - self._sampled_refused,
            backlog=max(due - self.slowest_received, 0),
            cpu_seconds=cpu_seconds,
        )
        self._sampled_at, self._sampled_refused = now, self.refused
        return sample

    def tally(self, *, expects_foreign: bool) -> Tally:
        rounds = [
            RoundTally(
                self.produce.arrivals(index),
                self.consume.arrivals(index),
                Latencies(*(recorder.latencies(index) for recorder in self._recorders)),
            )
            for index in range(len(self._edges) - 1)
        ]
        ledgers, errors = self.ledgers, dict(self.errors)
        if (foreign := max(ledger.foreign for ledger in ledgers)) and not expects_foreign:
            errors["UnrecognisedRecord"] = foreign
        # Every subscription reads the same log, so a fault of the log counts once.
        counts = {
            "sent": ledgers[0].sent,
            "acknowledged": ledgers[0].acknowledged,
            "failed": ledgers[0].sent - ledgers[0].acknowledged,
            "received": self.slowest_received,
            "lost": max(ledger.missing for ledger in ledgers),
            "duplicated": max(ledger.duplicated for ledger in ledgers),
            "reordered": max(ledger.reordered for ledger in ledgers),
            "redelivered": sum(ledger.redelivered for ledger in ledgers),
        }
        return Tally(rounds, Fates(counts, errors, self._parcels))
