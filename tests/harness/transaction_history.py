"""Judges how a producer's transactions ended against what read_committed readers saw.

Every value is unique, and values sort in the order in which they were sent. Each transaction also
sets its group's offset to one more than it found, as an exactly-once application would.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from tests.harness.history import History


@dataclass
class Transaction:
    # The offset that it sends.
    position: int
    values: list[bytes] = field(default_factory=list)
    # None if the producer asked to commit, and never learnt what came of it.
    committed: bool | None = False


@dataclass
class TransactionHistory(History):
    transactions: list[Transaction] = field(default_factory=list)
    # The group's offset, after the faults.
    position: int = 0

    def count(self, *, committed: bool) -> int:
        return sum(each.committed is committed for each in self.transactions)

    def anomalies(self, final_reader: str) -> list[str]:
        return self._of_readers(final_reader) + self._of_transactions(self.seen_by(final_reader))

    def _of_readers(self, final_reader: str) -> list[str]:
        found = []
        sent = {value for each in self.transactions for value in each.values}
        for (reader, partition), records in self.reads.items():
            if reader != final_reader:
                # Markers and aborted records leave gaps, so only another reader shows a skip.
                if records != self.reads.get((final_reader, partition), [])[: len(records)]:
                    found.append(f"{reader} and {final_reader} read {partition} differently")
                continue
            for offset, value in records:
                if value not in sent:
                    found.append(f"a value that nobody sent was read: {value!r}")
                elif self.acknowledged.get(value, (partition, offset)) != (partition, offset):
                    found.append(f"{value!r} was acknowledged elsewhere than {partition, offset}")
            for (_, earlier), (offset, later) in pairwise(records):
                if later <= earlier:
                    found.append(f"duplicate or reordered: {later!r} at {partition, offset}")
        return found

    def _of_transactions(self, seen: set[bytes]) -> list[str]:
        found, positions = [], Counter()
        for each in self.transactions:
            read = [value for value in each.values if value in seen]
            if read and each.committed is False:
                found.append(f"an aborted record was read: {read[0]!r}")
            elif read and read != each.values:
                found.append(f"torn: {len(read)} of {len(each.values)} with {read[0]!r}")
            elif each.committed and not read:
                found.append(f"lost: the transaction of {each.values[0]!r}")
            positions[each.position] += bool(read)
        wrong = (+positions).items() ^ Counter(range(1, self.position + 1)).items()
        if wrong:
            found.append(f"offsets and records part at {min(wrong)[0]} of {self.position}")
        return found
