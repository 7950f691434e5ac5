"""Which partition each record goes to, and with which key."""

import zlib
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from streamcluster_bench.measure.schedule import Integers
from streamcluster_bench.plan import Plan
from streamcluster_client import Column

_BATCH_HEADER_SIZE = 61
_ONE_BYTE_FIELDS = 4  # attributes, timestamp, the key's size and the count of headers
_KEY_SIZE = 8


def batch_records(plan: Plan) -> int:
    """How many records of one timestamp fill a batch. Fewer would leave it open for the next."""
    key_size = _KEY_SIZE if plan.keys else 0
    fields = _ONE_BYTE_FIELDS + key_size + _varint_size(plan.record_size) + plan.record_size
    room, count = plan.batch_size - _BATCH_HEADER_SIZE, 0
    for delta_size in range(1, 5):  # a record's offset takes more bytes as the batch fills
        size = fields + delta_size + _varint_size(fields + delta_size)
        taken = max(min(room // size, (64 << 7 * (delta_size - 1)) - count), 0)
        room, count = room - taken * size, count + taken
    return max(count, 1)


def _varint_size(number: int) -> int:
    return number.bit_length() // 7 + 1


@lru_cache(1)
def _keys(count: int) -> tuple[Column, Integers]:
    keys = [b"%0*d" % (_KEY_SIZE, key) for key in range(count)]
    return Column.of(keys), np.array([zlib.crc32(key) for key in keys], np.int64)


class Router:
    """One producer's. Keyed records go where their key hashes. Others stay with a partition for a
    batch's worth, as with the Java client."""

    def __init__(
        self,
        plan: Plan,
        partitions: list[int],
        first_turn: int,
        producers: int,
        batches_per_parcel: int = 1,
    ) -> None:
        self._partitions = partitions
        self._producers = producers
        self._turn = first_turn % len(partitions)
        self._keys = _keys(plan.keys) if plan.keys else None
        self.batch_records = batch_records(plan)
        self._parcel_records = self._left = self.batch_records * batches_per_parcel
        self.fill_records = self.batch_records * len(partitions) if plan.keys else self._left
        """After about so many records a batch is full."""

    def route(self, numbers: Integers) -> Iterator[tuple[int, Integers, Column | None]]:
        """Parcels of at most `batches_per_parcel`: partition, numbers and keys."""
        return self._in_turn(numbers) if self._keys is None else self._by_key(numbers, *self._keys)

    def _in_turn(self, numbers: Integers) -> Iterator[tuple[int, Integers, None]]:
        while len(numbers):
            parcel, numbers = numbers[: self._left], numbers[self._left :]
            yield self._partitions[self._turn], parcel, None
            self._left -= len(parcel)
            if not self._left:
                self._left = self._parcel_records
                self._turn = (self._turn + 1) % len(self._partitions)

    def _by_key(
        self, numbers: Integers, keys: Column, hashes: Integers
    ) -> Iterator[tuple[int, Integers, Column]]:
        chosen = numbers // self._producers % len(keys)
        homes = hashes[chosen] % len(self._partitions)
        order = homes.argsort(kind="stable")
        numbers, keys, homes = numbers[order], keys.take(chosen[order]), homes[order]
        start = 0
        for stop in [*(np.flatnonzero(homes[1:] != homes[:-1]) + 1).tolist(), len(numbers)]:
            partition = self._partitions[homes[start]]
            for first in range(start, stop, self.batch_records):
                last = min(first + self.batch_records, stop)
                yield partition, numbers[first:last], keys[first:last]
            start = stop
