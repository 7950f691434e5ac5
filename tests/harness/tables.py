"""Judges a compacted log by the table that it stands for: each key's last committed value."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from streamcluster_wire.batch import BatchInfo, read_header
from streamcluster_wire.records import Record, read_records


def batches_in(data) -> Iterator[tuple[BatchInfo, memoryview]]:
    view = memoryview(bytes(data or b""))
    while view:
        info = read_header(view)
        yield info, view[: info.size]
        view = view[info.size :]


@dataclass
class Table:
    """Goes by the markers alone, and so owes nothing to a broker's index of transactions."""

    latest: dict[bytes, Record] = field(default_factory=dict)
    # By producer, the records that no marker has followed yet.
    unended: dict[int, list[Record]] = field(default_factory=dict)

    @classmethod
    def of(cls, data, end_offset: float = float("inf")) -> "Table":
        table = cls()
        for info, batch in batches_in(data):
            if info.last_offset < end_offset:
                table.take(info, batch)
        return table

    def take(self, info: BatchInfo, batch: memoryview) -> None:
        records = read_records(batch)
        if info.is_control:
            ended = self.unended.pop(info.producer_id, [])
            self.apply(ended if info.is_commit else [])
        elif not info.is_transactional:
            self.apply(records)
        elif records:
            self.unended.setdefault(info.producer_id, []).extend(records)

    def apply(self, records: list[Record]) -> None:
        for record in records:
            if record.offset >= self.latest.get(record.key, record).offset:
                self.latest[record.key] = record

    def values(self) -> dict[bytes, bytes]:
        return {key: each.value for key, each in self.latest.items() if each.value is not None}


def differences(found: dict[bytes, bytes], right: dict[bytes, bytes]) -> list[str]:
    def difference(key: bytes) -> str:
        if key not in right:
            return f"{key!r} is deleted or was never committed, but has {found[key][:40]!r}"
        if key not in found:
            return f"{key!r} has lost {right[key][:40]!r}"
        return f"{key!r} has {found[key][:40]!r}, not {right[key][:40]!r}"

    return [difference(key) for key in sorted({*found, *right}) if found.get(key) != right.get(key)]
