"""How far each partition is read, and what is fetched but not yet handed out."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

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


class Parcel(NamedTuple):
    cursor: Cursor
    records: Records
    next_offset: int
    # On a response's last parcel: what to call when it is gone.
    taken: Callable[[], None] | None = None


class Inbox:
    def __init__(self) -> None:
        self.is_paused = False
        self.is_rebalancing = False
        self._parcels: deque[Parcel] = deque()
        # At most one for each subject, however long nobody polls.
        self._errors: dict[object, KafkaError] = {}
        self._waiters: list[asyncio.Future[None]] = []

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
            _release(waiter)

    async def wait(self, seconds: float | None) -> None:
        """Until something may have changed."""
        loop = asyncio.get_running_loop()
        waiter: asyncio.Future[None] = loop.create_future()
        timer = None if seconds is None else loop.call_later(seconds, _release, waiter)
        self._waiters.append(waiter)
        try:
            await waiter
        finally:
            self._waiters.remove(waiter)
            if timer is not None:
                timer.cancel()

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
            cursor, records, next_offset, when_taken = parcel = self._parcels.popleft()
            if len(records) > most_records:
                self._parcels.appendleft(parcel._replace(records=records[most_records:]))
                records = records[:most_records]
                next_offset, when_taken = int(records.offsets[-1]) + 1, None
            cursor.position = next_offset
            if count := len(records):
                taken.append(records)
                most_records -= count
            if when_taken:
                when_taken()
        return taken


def _release(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
