"""Record values: a stamp that names the run, producer and sequence, then a body from a pool."""

import random
import struct

import numpy as np

from streamcluster_bench.measure.schedule import Integers, Schedule
from streamcluster_bench.spec import STAMP_SIZE

_STAMP = struct.Struct("<IIq")
_STAMPS = np.dtype([("run", "<u4"), ("producer", "<u4"), ("sequence", "<i8")])
_POOL_BYTES = 8 << 20  # more than a codec's window, so that repeats do not help it
_MOST_BODIES = 1 << 16


class Payloads:
    def __init__(self, run: int, record_size: int, random_share: float) -> None:
        self._run = run
        size = record_size - STAMP_SIZE
        random_size = min(round(record_size * random_share), size)
        count = min(_POOL_BYTES // record_size + 1, _MOST_BODIES)
        source = random.Random(run)
        self._bodies = [source.randbytes(random_size).ljust(size, b"\0") for _ in range(count)]

    def values(self, producer: int, sequences: list[int]) -> list[bytes]:
        stamp, run, bodies, count = _STAMP.pack, self._run, self._bodies, len(self._bodies)
        return [stamp(run, producer, each) + bodies[each % count] for each in sequences]

    def numbers(self, stamps: bytes, schedule: Schedule) -> Integers:
        """The records that a run of stamps names; -1 for one that this run did not make."""
        read = np.frombuffer(stamps, _STAMPS)
        numbers = schedule.numbers(read["producer"].astype(np.int64), read["sequence"])
        numbers[(read["run"] != self._run) | (read["producer"] >= schedule.producers)] = -1
        return numbers
