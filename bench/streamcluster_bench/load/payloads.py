"""Record values: a stamp, then a body from a pool that was made beforehand."""

from typing import Protocol

import numpy as np

from streamcluster_bench.load.stamps import read_stamps, write_stamps
from streamcluster_bench.measure.schedule import Integers
from streamcluster_bench.plan import Plan
from streamcluster_bench.spec import STAMP_SIZE
from streamcluster_client import Column

_POOL_BYTES = 8 << 20  # more than a codec's window, so that repeats do not help it


class Payloads(Protocol):
    def make(self, tag: int, numbers: Integers, due: Integers) -> Column:
        """At most a batch's worth. The next call may overwrite them."""

    def read(self, tag: int, values: Column) -> tuple[Integers, Integers]:
        """The numbers and due times; -1 for a record that this load did not make."""


class Pool:
    """Stamps rows where they lie, so that a value is not copied before the client does so."""

    def __init__(
        self, size: int, most_at_once: int, random_share: float, sample: bytes | None = None
    ) -> None:
        self._size = size
        count = max(_POOL_BYTES // size + 1, 2 * most_at_once)
        rows = np.zeros((count, size), np.uint8)
        if sample:
            rows[:] = np.resize(np.frombuffer(sample, np.uint8), size)
        else:
            body = rows[:, STAMP_SIZE : STAMP_SIZE + round(size * random_share)]
            body[:] = np.random.default_rng().integers(256, size=body.shape, dtype=np.uint8)
        self._count, self._bytes = count, rows.data
        self._column = Column.of(rows)
        self._next = 0

    def make(self, tag: int, numbers: Integers, due: Integers) -> Column:
        first = self._next if self._next + len(numbers) <= self._count else 0
        self._next = first + len(numbers)
        write_stamps(self._bytes, first, self._size, tag, numbers, due)
        values: Column = self._column[first : self._next]
        return values

    def read(self, tag: int, values: Column) -> tuple[Integers, Integers]:
        return read_stamps(values, self._size, tag)


def payloads_for(plan: Plan, most_at_once: int) -> Payloads:
    if plan.payload == "protobuf":
        from streamcluster_bench.load.protobuf import ProtobufPayloads

        return ProtobufPayloads(plan.record_size, plan.random_share)
    return Pool(plan.record_size, most_at_once, plan.random_share, plan.sample_value)
