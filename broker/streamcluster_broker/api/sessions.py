# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""Fetch sessions (KIP-227): what each client wants, and which of its partitions have news.

A partition with nothing to tell is not looked at. It waits among its source's watchers, and the
next commit there marks it as ready.
"""

from __future__ import annotations

from collections import OrderedDict
from typing import TYPE_CHECKING

from streamcluster_wire.errors import ErrorCode

if TYPE_CHECKING:
    from streamcluster_broker.api.permit import Permit
    from streamcluster_broker.api.session_reading import SessionReading
    from streamcluster_broker.api.sources import Reach, Source
    from streamcluster_broker.config.broker import BrokerConfig
    from streamcluster_broker.runtime import Runtime
    from streamcluster_wire.messages.fetch import FetchPartition, FetchRequest

NO_SESSION = 0
OPENING_EPOCH = 0
SESSIONLESS_EPOCH = -1
MAX_PARTITIONS_PER_SESSION = 10_000
MAX_PARTITIONS = 100_000
# A session that has been unused for this long gives way to a new one.
STALE_SECONDS = 120.0
UNSENT = -2

_LONGEST_TOPIC_NAME = 249
_INT32_MAX = 2**31 - 1


class Entry:
    """One partition of a session. It is ready, or watches its source, or both."""

    def __init__(self, session: Session, key: str | bytes, wanted: FetchPartition) -> None:
        self.session = session
        self.key = key
        self.wanted = wanted
        self.source: Source | None = None
        # What a topic that is asked for by id was called, once that is known.
        self.name = ""
        self.sent_watermark = self.sent_start = UNSENT
        # Entries are read in this order, and one that brings records goes to the back.
        self.turn = self.session.turns = self.session.turns + 1

    def wake(self) -> None:
        session = self.session
        session.ready[self] = None
        if session.reading is not None:
            session.reading.wake()

    def detach(self) -> None:
        if self.source is not None:
            self.source.watchers.pop(self.wake, None)
            self.source = None


class Session:
    def __init__(self, number: int, by_id: bool, now: float) -> None:
        self.id = number
        self.by_id = by_id
        self.used_at = now
        self.next_epoch = 1
        self.entries: dict[tuple[str | bytes, int], Entry] = {}
        self.ready: dict[Entry, None] = {}
        self.turns = 0
        # The request that is under way.
        self.reading: SessionReading | None = None
        # The isolation level, reach and permit under which the entries were last looked at.
        self.terms: tuple[int, Reach, Permit | None] | None = None

    def update(self, request: FetchRequest) -> bool:
        """False if it names what no topic can be called, which is not worth keeping."""
        entries, ready = self.entries, self.ready
        for topic in request.topics:
            key = topic.topic or topic.topic_id
            if len(key) > _LONGEST_TOPIC_NAME:
                return False
            for wanted in topic.partitions:
                entry = entries.get((key, wanted.partition))
                if entry is None:
                    entry = entries[key, wanted.partition] = Entry(self, key, wanted)
                    ready[entry] = None
                    continue
                before, entry.wanted, source = entry.wanted, wanted, entry.source
                if (
                    source is None
                    or wanted.current_leader_epoch != before.current_leader_epoch
                    or wanted.last_fetched_epoch >= 0
                ):
                    entry.detach()
                    ready[entry] = None
                elif (
                    wanted.fetch_offset == entry.sent_watermark == source.log.high_watermark
                    and entry.sent_start == source.log.start_offset
                    and source.active
                ):
                    # The usual case: the client has taken all that there is.
                    ready.pop(entry, None)
                    source.watchers[entry.wake] = None
                else:
                    ready[entry] = None
        for forgotten in request.forgotten_topics_data:
            key = forgotten.topic or forgotten.topic_id
            for index in forgotten.partitions:
                if entry := entries.pop((key, index), None):
                    entry.detach()
                    ready.pop(entry, None)
        return True

    def look_afresh(self) -> None:
        for entry in self.entries.values():
            entry.detach()
            self.ready[entry] = None

    def clear(self) -> None:
        if self.reading is not None:
            self.reading.abandon(ErrorCode.FETCH_SESSION_ID_NOT_FOUND)
        for entry in self.entries.values():
            entry.detach()
        self.entries.clear()
        self.ready.clear()


class Sessions:
    def __init__(self, runtime: Runtime, config: BrokerConfig) -> None:
        self._runtime = runtime
        self._config = config
        # The longest unused comes first.
        self._by_id: OrderedDict[int, Session] = OrderedDict()
        self._partitions = 0

    def take_up(self, request: FetchRequest, by_id: bool) -> Session | ErrorCode | None:
        """The request's session, brought up to date. None if it is to be served without one."""
        session, epoch = self._by_id.get(request.session_id), request.session_epoch
        if epoch in (OPENING_EPOCH, SESSIONLESS_EPOCH):
            if session is not None:
                self._close(session)
            return self._open(request, by_id) if epoch == OPENING_EPOCH else None
        if session is None:
            return ErrorCode.FETCH_SESSION_ID_NOT_FOUND
        if epoch != session.next_epoch:
            return ErrorCode.INVALID_FETCH_SESSION_EPOCH
        if by_id != session.by_id:
            return ErrorCode.FETCH_SESSION_TOPIC_ID_ERROR
        if session.reading is not None:
            session.reading.abandon(ErrorCode.INVALID_FETCH_SESSION_EPOCH)
        session.next_epoch = epoch % _INT32_MAX + 1
        self._touch(session)
        if not self._update(session, request):
            return ErrorCode.FETCH_SESSION_ID_NOT_FOUND
        if not session.entries:
            self._close(session)
            request.topics = []
            return None
        return session

    def _open(self, request: FetchRequest, by_id: bool) -> Session | None:
        self._close_stale()
        size = sum(len(topic.partitions) for topic in request.topics)
        is_full = len(self._by_id) >= self._config.max_incremental_fetch_session_cache_slots
        if is_full or size > min(MAX_PARTITIONS_PER_SESSION, MAX_PARTITIONS - self._partitions):
            return None
        number = NO_SESSION
        # At random, so that an id from before a restart does not name another client's session.
        while number == NO_SESSION or number in self._by_id:
            number = int.from_bytes(self._runtime.random_bytes(4)) & _INT32_MAX
        session = self._by_id[number] = Session(number, by_id, self._runtime.now())
        request.forgotten_topics_data = []
        return session if self._update(session, request) else None

    def _update(self, session: Session, request: FetchRequest) -> bool:
        """False if the session had to be closed."""
        before = len(session.entries)
        is_sound = session.update(request)
        size = len(session.entries)
        if is_sound and size == before:
            return True
        self._partitions += size - before
        if is_sound and size <= MAX_PARTITIONS_PER_SESSION and self._partitions <= MAX_PARTITIONS:
            return True
        self._close(session)
        return False

    def _touch(self, session: Session) -> None:
        session.used_at = self._runtime.now()
        self._by_id.move_to_end(session.id)

    def _close_stale(self) -> None:
        moment = self._runtime.now() - STALE_SECONDS
        while self._by_id:
            oldest = next(iter(self._by_id.values()))
            if oldest.used_at >= moment:
                break
            if oldest.reading is None:
                self._close(oldest)
            else:
                self._touch(oldest)

    def _close(self, session: Session) -> None:
        del self._by_id[session.id]
        self._partitions -= len(session.entries)
        session.clear()
