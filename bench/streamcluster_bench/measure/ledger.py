# cython: language_level=3, binding=False, auto_pickle=False, cdivision=True
"""The fate of every record: acknowledged, received, lost, duplicated or reordered.

Runs only compiled.
"""

from __future__ import annotations

import cython
import cython.cimports.streamcluster_bench.measure.words as arrays
import numpy as np
from cython.cimports.cpython.bytearray import PyByteArray_AS_STRING

from streamcluster_bench.measure.schedule import Integers

_ACKNOWLEDGED = cython.declare(cython.int, 1)
_RECEIVED = cython.declare(cython.int, 2)
_SMALLEST_WINDOW = 1 << 16


@cython.final
@cython.cclass
class Ledger:
    """One subscription's. It holds a byte for each record from the oldest unsettled one on, so a
    long run stays small."""

    sent = cython.declare(cython.longlong, visibility="readonly")
    acknowledged = cython.declare(cython.longlong, visibility="readonly")
    received = cython.declare(cython.longlong, visibility="readonly")
    # Acknowledged, and not received so far.
    missing = cython.declare(cython.longlong, visibility="readonly")
    duplicated = cython.declare(cython.longlong, visibility="readonly")
    reordered = cython.declare(cython.longlong, visibility="readonly")
    redelivered = cython.declare(cython.longlong, visibility="readonly")
    # Read, but never sent in this load.
    foreign = cython.declare(cython.longlong, visibility="readonly")
    _producers: cython.longlong
    _oldest: cython.longlong
    _issued: cython.longlong
    _states: bytearray
    _latest: dict[object, Integers]

    def __init__(self, producers: cython.longlong) -> None:
        """`producers` write to each partition, and a number's remainder tells them apart."""
        self._producers = max(producers, 1)
        self._states = bytearray(_SMALLEST_WINDOW)
        self._latest = {}

    def send(self, numbers: Integers) -> None:
        """`numbers` ascend."""
        count: cython.Py_ssize_t = len(numbers)
        if count:
            self.sent += count
            self._issued = max(self._issued, arrays.words(numbers, count, False)[count - 1] + 1)
            if self._issued > self._oldest + len(self._states):
                self._make_room()

    def acknowledge(self, numbers: Integers) -> None:
        count: cython.Py_ssize_t = len(numbers)
        listed: arrays.Words = arrays.words(numbers, count, False)
        states: cython.p_char = PyByteArray_AS_STRING(self._states)
        index: cython.Py_ssize_t
        for index in range(count):
            if not self._oldest <= listed[index] < self._issued:
                raise ValueError(f"record {listed[index]} is not awaited")
            place: cython.longlong = listed[index] - self._oldest
            self.missing += states[place] == 0
            states[place] |= _ACKNOWLEDGED
        self.acknowledged += count

    def receive(
        self,
        partition: object,
        offsets: Integers,
        unread_from: cython.longlong,
        numbers: Integers,
        due: Integers,
    ) -> int:
        """Takes one read. Moves the due times of the records that were not seen before to the
        front of `due`, and returns how many they are."""
        count: cython.Py_ssize_t = len(numbers)
        listed: arrays.Words = arrays.words(numbers, count, False)
        places: arrays.Words = arrays.words(offsets, count, False)
        times: arrays.Words = arrays.words(due, count, True)
        if partition not in self._latest:
            self._latest[partition] = np.zeros(self._producers, np.int64)
        latest: arrays.Words = arrays.words(self._latest[partition], self._producers, True)
        states: cython.p_char = PyByteArray_AS_STRING(self._states)
        new: cython.Py_ssize_t = 0
        # Locals, since after each write to `states` an attribute would be loaded again.
        oldest: cython.longlong = self._oldest
        issued: cython.longlong = self._issued
        producers: cython.longlong = self._producers
        found: cython.longlong = 0
        index: cython.Py_ssize_t
        for index in range(count):
            number: cython.longlong = listed[index]
            place: cython.longlong = number - oldest
            if not 0 <= number < issued:
                self.foreign += 1
            elif place < 0 or states[place] & _RECEIVED:
                if places[index] < unread_from:
                    self.redelivered += 1
                else:
                    self.duplicated += 1
            else:
                found += states[place] == _ACKNOWLEDGED
                states[place] |= _RECEIVED
                producer: cython.longlong = number % producers if producers > 1 else 0
                if number < latest[producer]:
                    self.reordered += 1
                else:
                    latest[producer] = number
                times[new] = times[index]
                new += 1
        self.missing -= found
        self.received += new
        return new

    @cython.cfunc
    def _make_room(self) -> None:
        states: cython.p_char = PyByteArray_AS_STRING(self._states)
        size: cython.Py_ssize_t = len(self._states)
        settled: cython.Py_ssize_t = 0
        while settled < size and states[settled] == _ACKNOWLEDGED | _RECEIVED:
            settled += 1
        self._oldest += settled
        wider = bytearray(max(2 * (self._issued - self._oldest), size - settled, _SMALLEST_WINDOW))
        wider[: size - settled] = memoryview(self._states)[settled:]
        self._states = wider
