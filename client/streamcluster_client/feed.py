"""Fetches from one broker, one response ahead of the reader."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from streamcluster_client.cluster import Cluster
from streamcluster_client.connection import Connection
from streamcluster_client.errors import KafkaError, refusal
from streamcluster_client.inbox import Cursor, Inbox, Parcel
from streamcluster_client.parsing import parse
from streamcluster_wire.errors import BatchError
from streamcluster_wire.messages.fetch import (
    FetchPartition,
    FetchRequest,
    FetchResponse,
    FetchTopic,
)

# Later versions name topics by id, and add nothing that is used here.
_FETCH_VERSION = 12
# Once a response has expanded to this much, the rest of it is fetched again later.
EXPANSION_PER_RESPONSE = 64 << 20
# While a partition is left out, a fetch is not held for long.
_SHORT_WAIT = 0.1

_Asked = dict[tuple[str, int], tuple[Cursor, int]]


@dataclass(frozen=True)
class Fetching:
    fetch_size: int
    partition_fetch_size: int
    min_bytes: int
    max_wait: float
    isolation_level: int


class Feed:
    def __init__(
        self,
        node: int,
        cluster: Cluster,
        settings: Fetching,
        inbox: Inbox,
        failed: Callable[[Cursor, KafkaError], None],
    ) -> None:
        # In the order in which they are asked for. A full response leaves the last ones out.
        self.cursors: dict[Cursor, None] = {}
        self._node = node
        self._cluster = cluster
        self._settings = settings
        self._inbox = inbox
        self._failed = failed
        self._connection: Connection | None = None
        self._asked: _Asked | None = None
        self._unread_responses = 0

    def interrupt(self) -> None:
        """Give up the fetch in flight, which the broker might hold for long."""
        if self._asked is not None and self._connection is not None:
            self._asked = None
            self._connection.close()

    def fetch(self) -> None:
        if self._asked is not None or self._unread_responses > 1 or self._inbox.is_paused:
            return
        settings = self._settings
        wait = settings.max_wait
        asked: _Asked = {}
        topics: list[FetchTopic] = []
        for cursor in self.cursors:
            if (offset := cursor.fetch_offset) is None or cursor.is_resting:
                wait = min(wait, _SHORT_WAIT)
                continue
            asked[cursor.partition] = (cursor, offset)
            name, number = cursor.partition
            if not topics or topics[-1].topic != name:
                topics.append(FetchTopic(topic=name))
            topics[-1].partitions.append(
                FetchPartition(
                    partition=number,
                    fetch_offset=offset,
                    partition_max_bytes=settings.partition_fetch_size,
                )
            )
        if not asked or self._node not in self._cluster.metadata.nodes:
            return
        request = FetchRequest(
            max_wait_ms=int(wait * 1000),
            min_bytes=settings.min_bytes,
            max_bytes=settings.fetch_size,
            isolation_level=settings.isolation_level,
            topics=topics,
        )
        self._asked = asked
        self._connection = self._cluster.connection(self._node, "fetch")
        self._connection.send(request, partial(self._answered, asked), _FETCH_VERSION, wait)

    def _answered(self, asked: _Asked, response: FetchResponse | KafkaError) -> None:
        if asked is not self._asked:
            return
        self._asked = None
        if isinstance(response, FetchResponse) and response.error_code:
            response = refusal(response.error_code, f"cannot fetch from node {self._node}")
        if isinstance(response, KafkaError):
            for cursor, _ in asked.values():
                if cursor in self.cursors:
                    self._failed(cursor, response)
        elif parcels := self._unpack(asked, response):
            self._unread_responses += 1
            parcels[-1].taken = self._taken
            self._inbox.put(parcels)
        self.fetch()

    def _unpack(self, asked: _Asked, response: FetchResponse) -> list[Parcel]:
        parcels = []
        room = EXPANSION_PER_RESPONSE
        cursors = self.cursors
        for topic in response.responses:
            for result in topic.partitions:
                if not (result.records or result.error_code) or room <= 0:
                    continue
                cursor, offset = asked.get((topic.topic, result.partition_index), (None, 0))
                if cursor is None or cursor not in cursors or cursor.fetch_offset != offset:
                    continue
                if result.error_code:
                    self._refuse(cursor, result.error_code)
                    continue
                try:
                    records, reached, size = parse(
                        cursor.partition, result.records, offset, room, result.aborted_transactions
                    )
                except BatchError as error:
                    self._refuse(cursor, error.code, error.message)
                    continue
                room -= size
                if reached > offset:
                    cursor.fetch_offset = reached
                    parcels.append(Parcel(cursor, records, reached))
                    del cursors[cursor]
                    cursors[cursor] = None
        return parcels

    def _refuse(self, cursor: Cursor, code: int, detail: str | None = None) -> None:
        subject = f"cannot read {cursor.partition} at offset {cursor.fetch_offset}"
        self._failed(cursor, refusal(code, subject, detail))

    def _taken(self) -> None:
        self._unread_responses -= 1
        if self._asked is None:
            self.fetch()
