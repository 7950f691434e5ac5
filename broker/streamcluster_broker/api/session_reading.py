# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""A Fetch in a session: it looks only at the ready partitions, and answers only with news."""

from operator import attrgetter

from streamcluster_broker.api.permit import Permit
from streamcluster_broker.api.reading import Reading
from streamcluster_broker.api.sessions import OPENING_EPOCH, UNSENT, Entry, Session
from streamcluster_broker.api.sources import Reach, Source
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.fetch import FetchableTopicResponse, FetchResponse, PartitionData

_TURN = attrgetter("turn")
_FAR = Reach.FAR


class SessionReading(Reading):
    def start(self, session: Session) -> None:
        self._session, session.reading = session, self
        self._looked_at: list[tuple[Entry, PartitionData]] = []
        terms = self._request.isolation_level, self._reach, self._permit
        if terms != session.terms:
            session.terms = terms
            session.look_afresh()
        if session.ready:
            self._gather()
        elif not session.entries:
            self._is_due = True
        self._begin(bool(session.ready))

    def abandon(self, error: ErrorCode) -> None:
        """The client has gone on without this answer."""
        self._finished, self._session.reading = True, None
        self._call.reply(FetchResponse(error_code=error))

    def _ask_again(self, permit: Permit) -> None:
        self._session.terms = self._request.isolation_level, self._reach, permit
        self._session.look_afresh()
        self._gather()

    def _gather(self) -> None:
        self._wanted = wanted = []
        self._looked_at = looked_at = []
        is_far = self._reach is _FAR
        for entry in sorted(self._session.ready, key=_TURN):
            result = PartitionData(
                partition_index=entry.wanted.partition, high_watermark=-1, aborted_transactions=None
            )
            looked_at.append((entry, result))
            source = entry.source
            if source is None or is_far or not source.active:
                entry.detach()
                source = entry.source = self._locate_entry(entry, result)
            if source is not None:
                wanted.append((source, entry.wanted, result))

    def _locate_entry(self, entry: Entry, result: PartitionData) -> Source | None:
        if isinstance(entry.key, bytes):
            replicas = self._shard.replicas
            if topic := replicas.topics_by_id.get(entry.key):
                entry.name = topic.name
            elif entry.name:
                is_made_again = entry.name in replicas.state.topics
                gone = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
                self._fail(result, ErrorCode.INCONSISTENT_TOPIC_ID if is_made_again else gone)
                return None
        return self._locate(entry.key, entry.wanted, result)

    def _watch(self) -> None:
        for entry, _ in self._looked_at:
            if entry.source is not None:
                entry.source.watchers[entry.wake] = None
        # Others became ready while this one waited for the disk or for its turn.
        if len(self._session.ready) > len(self._looked_at):
            self.wake()

    def _finish(self) -> None:
        session, request = self._session, self._request
        session.reading = None
        ready, only_stable = session.ready, request.isolation_level
        rotates = request.session_epoch != OPENING_EPOCH
        response = FetchResponse(session_id=session.id)
        key: str | bytes | None = None
        results: list[PartitionData] = []
        for entry, result in self._looked_at:
            source = entry.source
            if source is None or result.error_code:
                # It stays ready, and is told again when the trouble has passed.
                entry.detach()
                entry.sent_watermark = UNSENT
            else:
                if result.records:
                    if rotates:
                        entry.turn = session.turns = session.turns + 1
                else:
                    log = source.log
                    limit = log.last_stable_offset if only_stable else log.high_watermark
                    if entry.wanted.fetch_offset >= limit:
                        del ready[entry]
                        source.watchers[entry.wake] = None
                    if (
                        result.high_watermark == entry.sent_watermark
                        and result.log_start_offset == entry.sent_start
                    ):
                        continue
                entry.sent_watermark = result.high_watermark
                entry.sent_start = result.log_start_offset
            if entry.key != key:
                key, results = entry.key, []
                response.responses.append(
                    FetchableTopicResponse(topic=key, partitions=results)
                    if isinstance(key, str)
                    else FetchableTopicResponse(topic_id=key, partitions=results)
                )
            results.append(result)
        self._reply(response)
