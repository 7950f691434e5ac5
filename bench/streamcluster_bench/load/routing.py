"""Which partition each record goes to, and with which key."""

import zlib
from collections.abc import Iterator

import numpy as np

from streamcluster_bench.drivers.base import Partition
from streamcluster_bench.measure.schedule import Integers
from streamcluster_bench.plan import Plan

_BATCH_HEADER_SIZE = 61
_RECORD_FRAMING_SIZE = 12
_KEY_SIZE = 8


class Router:
    """Keyed records go where their key hashes. Others go a batch to each partition in turn."""

    def __init__(self, plan: Plan, partitions: list[Partition]) -> None:
        self._partitions = partitions
        self._turn = 0
        self._keys = [b"%0*d" % (_KEY_SIZE, key) for key in range(plan.keys)]
        self._homes = np.array([zlib.crc32(key) % len(partitions) for key in self._keys])
        record_size = plan.record_size + _RECORD_FRAMING_SIZE + (_KEY_SIZE if plan.keys else 0)
        self.batch_records = max((plan.batch_size - _BATCH_HEADER_SIZE) // record_size, 1)

    def route(self, sequences: Integers) -> Iterator[tuple[Partition, Integers]]:
        if self._keys:
            homes = self._homes[sequences % len(self._keys)]
            for home in np.unique(homes).tolist():
                yield self._partitions[home], sequences[homes == home]
        else:
            for start in range(0, len(sequences), self.batch_records):
                self._turn = (self._turn + 1) % len(self._partitions)
                yield self._partitions[self._turn], sequences[start : start + self.batch_records]

    def keys(self, sequences: list[int]) -> list[bytes] | None:
        return [self._keys[each % len(self._keys)] for each in sequences] if self._keys else None
