# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""One producer's share of a load, sent on schedule. Values are made as late as can be."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamcluster_bench.drivers.base import Producer
from streamcluster_bench.load.payloads import Payloads
from streamcluster_bench.load.routing import Router
from streamcluster_bench.load.ticker import Ticker
from streamcluster_bench.measure.meter import Meter
from streamcluster_bench.measure.schedule import Integers, Schedule, share

_NONE_DUE: Integers = np.empty(0, np.int64)


@dataclass(frozen=True)
class Pace:
    """What all the producers of a worker have in common during one load."""

    tag: int
    schedule: Schedule
    began: float
    producers: int
    linger: float
    room: int
    """How many of a producer's records may await their answer."""
    most_per_turn: int
    """So that a producer that is behind does not keep the consumers from the event loop."""
    payloads: Payloads
    meter: Meter
    ticker: Ticker


class Pacer:
    def __init__(self, index: int, producer: Producer, router: Router, pace: Pace) -> None:
        self._index = index
        self._producer = producer
        self._router = router
        self._pace = pace
        self._room = pace.room
        self._fill = min(router.fill_records, pace.room // 2 or 1)
        self._most = max(pace.most_per_turn // self._fill, 1) * self._fill
        # Waiting for room keeps batches whole when the cluster is the limit. Flat out, making
        # many at once also costs much less.
        is_flat_out = pace.schedule.rate is None
        self._least = (
            max(min(self._most, pace.room // 4), self._fill) if is_flat_out else self._fill
        )
        self._next = 0
        self._limit = 0
        self._is_armed = False

    def stop_at(self, count: int) -> None:
        """Sends its share of the load's first `count` records, and no more."""
        self._limit = share(count, self._index, self._pace.producers)
        self._arm()

    @property
    def has_sent_all(self) -> bool:
        return self._next >= self._limit

    @property
    def is_done(self) -> bool:
        return self.has_sent_all and self._room == self._pace.room

    def _arm(self) -> None:
        if self._is_armed or self._room < self._least or self.has_sent_all:
            return
        self._is_armed = True
        pace, wake = self._pace, 0.0
        if pace.schedule.rate is not None:
            first = self._next * pace.producers + self._index
            last = first + (self._fill - 1) * pace.producers
            wake = min(pace.schedule.due_time(first) + pace.linger, pace.schedule.due_time(last))
        pace.ticker.call_at(pace.began + wake, self._send_due)

    def _send_due(self) -> None:
        self._is_armed = False
        pace, step = self._pace, self._pace.producers
        now = time.monotonic() - pace.began
        stop = min(self._limit, self._next + min(self._room - self._room % self._fill, self._most))
        if pace.schedule.rate is not None:
            stop = min(stop, share(pace.schedule.count_due(now), self._index, step))
        if stop > self._next:
            numbers = np.arange(self._next * step + self._index, stop * step, step)
            self._room -= stop - self._next
            self._next = stop
            due = _NONE_DUE
            for partition, parcel, keys in self._router.route(numbers):
                # Flat out, all of a turn's records are due at once.
                if pace.schedule.rate is not None or len(due) != len(parcel):
                    due = pace.schedule.due_ticks(parcel, now)
                values = pace.payloads.make(pace.tag, parcel, due)
                sent_at = time.monotonic() - pace.began
                pace.meter.sent(parcel, due, sent_at, -(-len(parcel) // self._router.batch_records))
                done = partial(self._answered, parcel, due, sent_at)
                self._producer.send(partition, keys, values, done)
        self._arm()

    def _answered(
        self, numbers: Integers, due: Integers, sent_at: float, error: str | None
    ) -> None:
        pace = self._pace
        if error is None:
            pace.meter.acknowledged(numbers, due, sent_at, time.monotonic() - pace.began)
        else:
            pace.meter.failed(len(numbers), error)
        self._room += len(numbers)
        self._arm()
