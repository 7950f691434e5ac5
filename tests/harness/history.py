"""Judges what a producer was told against what readers saw.

Every value is unique, and values sort in the order in which the one producer sent them.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

# A partition and an offset.
Place = tuple[int, int]


@dataclass
class History:
    # By value: where the cluster said that it is.
    acknowledged: dict[bytes, Place] = field(default_factory=dict)
    # Acknowledged with no offset: librdkafka infers a batch's success from that of the next.
    implied: set[bytes] = field(default_factory=set)
    # Sends that were refused for certain, and those whose fate the producer never learnt.
    failed: set[bytes] = field(default_factory=set)
    unknown: set[bytes] = field(default_factory=set)
    # By reader and partition: each offset and value, in the order read.
    reads: dict[tuple[str, int], list[tuple[int, bytes]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def read(self, reader: str, partition: int, offset: int, value: bytes) -> None:
        self.reads[reader, partition].append((offset, value))

    def seen_by(self, reader: str) -> set[bytes]:
        reads = (records for (name, _), records in self.reads.items() if name == reader)
        return {value for records in reads for _, value in records}

    def anomalies(self, final_reader: str) -> list[str]:
        """Every reader began at offset 0; `final_reader` read to the end, after the faults."""
        found = []
        value_at: dict[Place, bytes] = {}
        place_of: dict[bytes, Place] = {}

        def place(value: bytes, where: Place) -> None:
            if value_at.setdefault(where, value) != value:
                found.append(f"two values at {where}: {value_at[where]!r} and {value!r}")
            if place_of.setdefault(value, where) != where:
                found.append(f"duplicate: {value!r} at {place_of[value]} and at {where}")

        for value, where in self.acknowledged.items():
            place(value, where)
        for (reader, partition), records in self.reads.items():
            previous = -1
            for offset, value in records:
                place(value, (partition, offset))
                if offset != previous + 1:
                    moved = "skipped" if offset > previous else "went backwards"
                    found.append(f"{reader} {moved} in {partition}: {previous}, then {offset}")
                previous = offset
                if value in self.failed:
                    found.append(f"a failed send was read: {value!r}")
                elif not any(
                    value in sent for sent in (self.acknowledged, self.implied, self.unknown)
                ):
                    found.append(f"a value that nobody sent was read: {value!r}")
        survivors = self.seen_by(final_reader)
        found += [
            f"lost: {value!r} at {where}"
            for value, where in place_of.items()
            if value not in survivors
        ]
        found += [f"lost: {value!r}" for value in sorted(self.implied - survivors)]
        return found + self._reorderings()

    def _reorderings(self) -> list[str]:
        """A send that the producer gave up on may land at any later time, so it is not judged."""
        in_log_order = sorted((where, value) for value, where in self.acknowledged.items())
        return [
            f"reordered: {later!r} at {there} was sent before {earlier!r} at {here}"
            for (here, earlier), (there, later) in pairwise(in_log_order)
            if here[0] == there[0] and later < earlier
        ]
