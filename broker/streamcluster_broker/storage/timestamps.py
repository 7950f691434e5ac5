"""Finds records by time. These jobs block, and work on copies of the segments."""

from collections.abc import Iterator
from typing import NamedTuple

from streamcluster_broker.storage.checker import Checker
from streamcluster_broker.storage.segment import Segment
from streamcluster_wire.batch import BatchInfo
from streamcluster_wire.records import find_timestamp, read_records

# Offset, timestamp and leader epoch.
Found = tuple[int, int, int]


class _Block(NamedTuple):
    max_timestamp: int
    start: int
    end: int


class TimeSearch(NamedTuple):
    checker: Checker
    segments: list[Segment]
    start_offset: int
    limit_offset: int

    def first_from(self, target: int) -> Found | None:
        """The first record whose timestamp is at least `target`."""
        for segment in self.segments:
            if segment.max_timestamp < target:
                continue
            for block in self._blocks(segment):
                if block.max_timestamp < target:
                    continue
                for info, batch in self._batches(segment, block):
                    if info.max_timestamp >= target and (found := self._find(info, batch, target)):
                        return found
        return None

    def newest(self) -> Found | None:
        """The first record with the highest timestamp."""
        # A block's maximum may belong to a record out of range, so it is only a bound.
        highest = -1
        for segment in sorted(self.segments, key=lambda each: -each.max_timestamp):
            if segment.max_timestamp <= highest:
                break
            for block in sorted(self._blocks(segment), reverse=True):
                if block.max_timestamp <= highest:
                    break
                for info, batch in self._batches(segment, block):
                    if info.max_timestamp > highest:
                        highest = max(highest, self._highest(info, batch))
        return self.first_from(highest) if highest >= 0 else None

    def _blocks(self, segment: Segment) -> Iterator[_Block]:
        self.checker.load_index(segment)
        for number in range(len(segment.marks) // 3):
            first_offset, start, _ = segment.mark(number)
            end_offset, end, max_timestamp = segment.mark(number + 1)
            if end_offset > self.start_offset and first_offset < self.limit_offset:
                yield _Block(max_timestamp, start, end)

    def _batches(self, segment: Segment, block: _Block) -> list[tuple[BatchInfo, memoryview]]:
        return [
            (info, batch)
            for info, batch in self.checker.batches(segment, block.start, block.end)
            if self.start_offset <= info.last_offset < self.limit_offset
        ]

    def _find(self, info: BatchInfo, batch: memoryview, target: int) -> Found | None:
        if info.base_offset >= self.start_offset:
            found = find_timestamp(batch, target)
        else:
            found = next((each for each in self._live_records(batch) if each[1] >= target), None)
        return (found[0], found[1], info.leader_epoch) if found else None

    def _highest(self, info: BatchInfo, batch: memoryview) -> int:
        if info.base_offset >= self.start_offset and info.record_count == info.offset_span:
            return info.max_timestamp
        return max((timestamp for _, timestamp in self._live_records(batch)), default=-1)

    def _live_records(self, batch: memoryview) -> list[tuple[int, int]]:
        records = read_records(batch)
        return [
            (each.offset, each.timestamp) for each in records if each.offset >= self.start_offset
        ]
