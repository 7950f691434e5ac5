# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""How far each partition is read, and what is fetched but not yet handed out."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable

from streamcluster_client.errors import KafkaError
from streamcluster_client.metadata import NO_NODE
from streamcluster_client.parsing import Records
from streamcluster_client.partition import Partition


class Cursor:
    """A seek makes a new one, and whatever was fetched for the old one is dropped."""

    def __init__(self, partition: Partition, offset: int | None) -> None:
        self.partition = partition
        # None until it is looked up.
        self.fetch_offset = offset
        # The offset after what was handed out.
        self.position = offset
        # The position that the group need not be told: it has it, or would start there anyway.
        self.committed = offset
        self.node = NO_NODE
        self.is_resting = False
        self.is_dropped = False


class Parcel:
    def __init__(
        self,
        cursor: Cursor,
        records: Records,
        next_offset: int,
        taken: Callable[[], None] | None = None,
    ) -> None:
        self.cursor = cursor
        self.records = records
        self.next_offset = next_offset
        # On a response's last parcel: what to call when it is gone.
        self.taken = taken


class Inbox:
    def __init__(self) -> None:
        self.is_paused = False
        self.is_rebalancing = False
        self._parcels: deque[Parcel] = deque()
        # At most one for each subject, however long nobody polls.
        self._errors: dict[object, KafkaError] = {}
        self._waiters: list[asyncio.Future[None]] = []
        # It outlasts the wait that set it: a timer for each would cost more than a record does.
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = 0.0

    def put(self, parcels: list[Parcel]) -> None:
        self._parcels.extend(parcels)
        self.wake()

    def report(self, subject: object, error: KafkaError) -> None:
        self._errors[subject] = error
        self.wake()

    def holds(self, cursor: object) -> bool:
        return any(parcel.cursor is cursor for parcel in self._parcels)

    def wake(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)
        self._waiters.clear()

    def wait(self, loop: asyncio.AbstractEventLoop, deadline: float | None) -> asyncio.Future[None]:
        """Done when something may have changed, and at the latest at this time of the loop's."""
        if deadline is not None and (self._alarm is None or deadline < self._alarm_at):
            if self._alarm is not None:
                self._alarm.cancel()
            self._alarm, self._alarm_at = loop.call_at(deadline, self.end_waits), deadline
        waiter: asyncio.Future[None] = loop.create_future()
        if self._waiters:
            self._waiters = [each for each in self._waiters if not each.cancelled()]
        self._waiters.append(waiter)
        return waiter

    def end_waits(self) -> None:
        if self._alarm is not None:
            self._alarm.cancel()
            self._alarm = None
        self.wake()

    def purge(self) -> None:
        """Forget what belongs to dropped cursors."""
        parcels = self._parcels
        self._parcels = deque(each for each in parcels if not each.cursor.is_dropped)
        for subject in [each for each in self._errors if getattr(each, "is_dropped", False)]:
            del self._errors[subject]
        for parcel in parcels:
            if parcel.cursor.is_dropped and parcel.taken:
                parcel.taken()

    def take(self, most_records: int, most_parcels: int) -> list[Records]:
        """An error is raised once the records that came before it are gone."""
        if self._errors:
            for subject in self._errors:
                if not self.holds(subject):
                    raise self._errors.pop(subject)
        taken: list[Records] = []
        if self.is_paused or self.is_rebalancing:
            return taken
        while self._parcels and most_records and len(taken) < most_parcels:
            parcel = self._parcels[0]
            if len(parcel.records) > most_records:
                first, parcel.records = parcel.records[:most_records], parcel.records[most_records:]
                parcel = Parcel(parcel.cursor, first, int(first.offsets[-1]) + 1)
            else:
                self._parcels.popleft()
            parcel.cursor.position = parcel.next_offset
            if count := len(parcel.records):
                taken.append(parcel.records)
                most_records -= count
            if parcel.taken is not None:
                parcel.taken()
        return taken
