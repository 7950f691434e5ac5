"""The fate of every record: acknowledged, received, lost, duplicated or reordered."""

from collections.abc import Hashable

import numpy as np

from streamcluster_bench.measure.schedule import Integers
from streamcluster_bench.result import Records

_ACKNOWLEDGED = 1
_RECEIVED = 2
_SETTLED = _ACKNOWLEDGED | _RECEIVED


class Ledger:
    """Holds a byte for each record from the oldest unsettled one on, so a long run stays small."""

    def __init__(self, producers: int) -> None:
        self._producers = producers
        self._oldest = 0
        self._states = np.zeros(1 << 16, np.uint8)
        self._latest: dict[tuple[Hashable, int], int] = {}
        self.next_offsets: dict[Hashable, int] = {}
        self.issued = 0
        """One more than the highest number that was sent."""
        self.sent = self.acknowledged = self.received = 0
        self._duplicated = self._reordered = self._redelivered = 0

    def send(self, numbers: Integers) -> None:
        """`numbers` ascend."""
        self.sent += len(numbers)
        self.issued = max(self.issued, int(numbers[-1]) + 1)
        if self.issued > self._oldest + len(self._states):
            self._make_room()

    def acknowledge(self, numbers: Integers) -> None:
        self.acknowledged += len(numbers)
        self._states[numbers - self._oldest] |= _ACKNOWLEDGED

    def receive(self, partition: Hashable, offsets: Integers, numbers: Integers) -> Integers:
        """Takes one read of a partition, and returns the records that were not seen before."""
        places = numbers - self._oldest
        is_new = (places >= 0) & (self._states[np.maximum(places, 0)] & _RECEIVED == 0)
        if (numbers[1:] <= numbers[:-1]).any():
            is_first_copy = np.zeros(len(numbers), bool)
            is_first_copy[np.unique(numbers, return_index=True)[1]] = True
            is_new &= is_first_copy

        next_offset = self.next_offsets.get(partition, 0)
        self.next_offsets[partition] = max(next_offset, int(offsets[-1]) + 1)
        if not is_new.all():
            was_read = offsets[~is_new] < next_offset
            self._redelivered += int(was_read.sum())
            self._duplicated += int((~was_read).sum())

        new: Integers = numbers[is_new]
        self._states[new - self._oldest] |= _RECEIVED
        self.received += len(new)
        self._check_order(partition, new)
        return new

    @property
    def missing(self) -> int:
        """Acknowledged, and not received so far."""
        return int(np.count_nonzero(self._states == _ACKNOWLEDGED))

    def records(self) -> Records:
        return Records(
            sent=self.sent,
            acknowledged=self.acknowledged,
            failed=self.sent - self.acknowledged,
            received=self.received,
            lost=self.missing,
            duplicated=self._duplicated,
            reordered=self._reordered,
            redelivered=self._redelivered,
        )

    def _check_order(self, partition: Hashable, numbers: Integers) -> None:
        producers = numbers % self._producers
        for producer in set(producers.tolist()):
            own = numbers[producers == producer]
            latest = np.maximum.accumulate(own)
            np.maximum(latest, self._latest.get((partition, producer), 0), out=latest)
            self._reordered += int(np.count_nonzero(own < latest))
            self._latest[partition, producer] = int(latest[-1])

    def _make_room(self) -> None:
        is_open = self._states != _SETTLED
        settled = int(is_open.argmax()) if is_open.any() else len(is_open)
        kept = self._states[settled:]
        self._oldest += settled
        self._states = np.zeros(max(2 * (self.issued - self._oldest), 1 << 16), np.uint8)
        self._states[: len(kept)] = kept
