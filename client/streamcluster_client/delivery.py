# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
"""Batches on their way, and the sends that wait for them. Runs only compiled.

Thousands may be alive at once. Settling breaks every cycle through them, so the collector need not
look at them.
"""

from __future__ import annotations

import asyncio
from typing import Any

import cython
import numpy as np
from numpy.typing import NDArray

from streamcluster_client.building import Builder
from streamcluster_client.errors import KafkaError


@cython.no_gc
@cython.cclass
class Receipt:
    """Where the records of one send landed, in the order in which they were given."""

    def __init__(self, count: int, order: Any) -> None:
        self._count = count
        self._order = order
        # Position in the send, count, partition and first offset.
        self._runs: list[tuple[int, int, int, int]] = []

    def __len__(self) -> int:
        return self._count

    @property
    def partitions(self) -> NDArray[np.int64]:
        numbers = np.empty(self._count, np.int64)
        for position, count, partition, _ in self._runs:
            numbers[position : position + count] = partition
        return self._as_given(numbers)

    @property
    def offsets(self) -> NDArray[np.int64]:
        """-1 where the broker did not say, as with `acks=0`."""
        numbers = np.full(self._count, -1, np.int64)
        for position, count, _, offset in self._runs:
            if offset >= 0:
                numbers[position : position + count] = np.arange(offset, offset + count)
        return self._as_given(numbers)

    def _as_given(self, numbers: NDArray[np.int64]) -> NDArray[np.int64]:
        if self._order is not None:
            numbers[self._order] = numbers.copy()
        return numbers


@cython.no_gc
@cython.cclass
class Delivery:
    """One send. Its future is done when all its batches are, with the first error if any."""

    def __init__(self, future: asyncio.Future[Receipt], receipt: Receipt) -> None:
        self.future = future
        self.receipt = receipt
        self.unsettled = 0
        self.error: KafkaError | None = None


@cython.no_gc
@cython.cclass
class Batch:
    def __init__(self, builder: Builder, deadline: float) -> None:
        self.builder = builder
        self.deadline = deadline
        self.is_settled = False
        # Given when it is first sent, and kept for retries.
        self.sequence = -1
        # A send, its position there, how many records, and the first one's index here.
        self.shares: list[tuple[Delivery, int, int, int]] = []

    def settle(self, partition: int, offset: int, error: KafkaError | None) -> None:
        self.is_settled = True
        for delivery, position, count, index in self.shares:
            if error is None:
                run = (position, count, partition, offset + index if offset >= 0 else -1)
                delivery.receipt._runs.append(run)
            elif delivery.error is None:
                delivery.error = KafkaError(*error.args)
            delivery.unsettled -= 1
            if delivery.unsettled or delivery.future.done():
                continue
            if delivery.error is None:
                delivery.future.set_result(delivery.receipt)
            else:
                delivery.future.set_exception(delivery.error)
        self.shares.clear()
