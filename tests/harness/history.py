"""Judges what producers were told against what readers saw. Every value sent is unique."""

from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
class History:
    # By value: where the cluster said that it is.
    acknowledged: dict[bytes, tuple[int, int]] = field(default_factory=dict)
    # Sends that were refused for certain, and those whose fate the producer never learnt.
    failed: set[bytes] = field(default_factory=set)
    unknown: set[bytes] = field(default_factory=set)
    # By reader and partition: each offset and value, in the order read.
    reads: dict[tuple[str, int], list[tuple[int, bytes]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def read(self, reader: str, partition: int, offset: int, value: bytes) -> None:
        self.reads[reader, partition].append((offset, value))

    def anomalies(self, final_reader: str) -> list[str]:
        """`final_reader` has read every partition from start to end, after the faults."""
        found = []
        value_at: dict[tuple[int, int], bytes] = {}
        place_of: dict[bytes, tuple[int, int]] = {}

        def place(value: bytes, where: tuple[int, int]) -> None:
            if value_at.setdefault(where, value) != value:
                found.append(f"two values at {where}: {value_at[where]!r} and {value!r}")
            if place_of.setdefault(value, where) != where:
                found.append(f"duplicate: {value!r} at {place_of[value]} and at {where}")

        for value, where in self.acknowledged.items():
            place(value, where)
        survivors = set()
        for (reader, partition), records in self.reads.items():
            previous = None
            for offset, value in records:
                place(value, (partition, offset))
                if previous is not None and offset != previous + 1:
                    moved = "skipped" if offset > previous else "went backwards"
                    found.append(f"{reader} {moved} in {partition}: {previous}, then {offset}")
                previous = offset
                if value in self.failed:
                    found.append(f"a failed send was read: {value!r}")
                elif value not in self.acknowledged and value not in self.unknown:
                    found.append(f"a value that nobody sent was read: {value!r}")
                if reader == final_reader:
                    survivors.add(value)
        found += [
            f"lost: {value!r} at {where}"
            for value, where in place_of.items()
            if value not in survivors
        ]
        return found
