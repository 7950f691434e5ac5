# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""One partition, for one leader epoch in which this shard leads it.

Safety: the high watermark passes a record only when the committed in-sync set holds it, and so
does every follower whose addition has been proposed, since that swap may have happened unseen. It
stands still while the committed set is below the minimum, which is what keeps eligible replicas
whole. A follower counts only once its log is known to be a prefix of ours.
"""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

from streamcluster_broker.metadata.partition_changes import AlterIsr
from streamcluster_broker.metadata.state import broker_of
from streamcluster_broker.replication.feed import Feed
from streamcluster_broker.replication.hand_back import HandBack
from streamcluster_broker.replication.link import Link
from streamcluster_broker.replication.protocol import (
    Bound,
    Diverged,
    Follow,
    Restart,
)
from streamcluster_broker.replication.readable import Readable
from streamcluster_broker.replication.recompression import conformed
from streamcluster_broker.replication.redirect import refuse_after_handover
from streamcluster_broker.replication.timestamps import ALWAYS_CHECK, check_timestamps
from streamcluster_wire.batch import BatchInfo, read_header, stamp_append_time, validate_produced
from streamcluster_wire.errors import BatchError, ErrorCode
from streamcluster_wire.markers import build_marker

if TYPE_CHECKING:
    from streamcluster_broker.metadata.draft import Outcome
    from streamcluster_broker.replication.replica import Replica
    from streamcluster_broker.storage.log import Log

logger = logging.getLogger(__name__)

# A longer run of batches goes to followers by sendfile, from the page cache.
LARGEST_COPIED_RUN = 32 * 1024
AWAKE = -1
UNVERIFIED = -1
# From this version of transactions on, each marker has a new producer epoch.
_BUMPING_VERSION = 2


class Waiter(Protocol):
    def settle(self, error: int) -> None:
        """The awaited records are committed (0), or this leader will never say that they are."""

    def is_abandoned(self) -> bool: ...


class CallbackWaiter:
    def __init__(self, callback: Callable[[int], None]) -> None:
        self._callback = callback

    def settle(self, error: int) -> None:
        self._callback(error)

    def is_abandoned(self) -> bool:
        return False


class Leader(Readable):
    def __init__(self, replica: Replica, log: Log, stream: int) -> None:
        super().__init__(log, replica.partition.leader_epoch)
        self._replica = replica
        self.host = replica.host
        self.stream = stream
        self.config = replica.config
        self.topic = replica.topic.name
        self.index = replica.index
        self.fields = replica.fields
        log.stop_copying()
        self.accepts_writes = True
        self.has_min_isr = False
        # Told the producer's id, and whether it commits, as soon as a marker is in the log.
        self.on_marker: Callable[[int, bool], None] | None = None

        self._feeds: list[Feed] = []
        self._gating: list[Feed] = []
        self._waiters: deque[tuple[int, Waiter]] = deque()
        # This turn's batches. They go as one run, which a follower writes and acknowledges once.
        self._unsent = bytearray()
        self._unsent_from = self._unsent_size = 0
        self._proposal: AlterIsr | None = None
        self._hand_back = HandBack(self, replica)
        # While a tick would find nothing to do, where the log then started and ended.
        self._rest_start = self._rest_end = AWAKE
        self._has_rested = False
        # A batch with no later timestamp than this costs no look at the clock.
        self._unchecked_ms = ALWAYS_CHECK
        self.update()

    def append(self, batch: memoryview, verified_at: int = UNVERIFIED) -> tuple[int, BatchInfo]:
        """Check and store a client's batch; its base offset and header. Raises `BatchError`.

        A transactional batch needs the offset that the `Verifier` gave.
        """
        log, config = self.log, self.config
        info = validate_produced(batch, config.log.compact, config.max_decompressed_bytes)
        if info.producer_id >= 0:
            if info.is_transactional:
                self._check_transactional(info, verified_at)
            first_copy = log.producers.check(info)
            if first_copy >= 0:
                if config.log_append_time:
                    stored_ms = log.producers.timestamp_of(info.producer_id, first_copy)
                    info = stamp_append_time(batch, stored_ms)
                return first_copy, info
        if info.max_timestamp > self._unchecked_ms:
            now_ms = self.host.runtime.wall_ms()
            if config.log_append_time:
                info = stamp_append_time(batch, now_ms)
            else:
                self._unchecked_ms = check_timestamps(batch, info, config, now_ms)
        if config.constrains_compression:
            batch, info = conformed(batch, info, config)
        return self._store(batch, info), info

    def append_plain(self, batches: list[memoryview]) -> int:
        """Store with one write the leading batches that need only validating, and count them.

        The others, and any that is faulty, are left to `append`. Raises `BatchError`.
        """
        config = self.config
        if config.constrains_compression or self._unchecked_ms == ALWAYS_CHECK:
            return 0
        infos = []
        with suppress(BatchError):
            if read_header(batches[0]).producer_id >= 0:
                return 0
            for batch in batches:
                info = validate_produced(batch, config.log.compact, config.max_decompressed_bytes)
                if info.producer_id >= 0 or info.max_timestamp > self._unchecked_ms:
                    break
                infos.append(info)
        if infos:
            base = self.log.end_offset
            try:
                run = self.log.append_run(batches[: len(infos)], infos, self.epoch)
            except OSError as error:
                raise self._storage_error(error) from error
            self._spread(run, base)
        return len(infos)

    def append_unsequenced(self, batch: memoryview, verified_at: int) -> None:
        """Store a coordinator's own batch within a producer's transaction. Raises `BatchError`."""
        info = read_header(batch)
        self._check_transactional(info, verified_at)
        self._store(batch, info)

    def write_marker(
        self,
        producer_id: int,
        producer_epoch: int,
        commit: bool,
        coordinator_epoch: int,
        transaction_version: int,
        done: Callable[[int], None],
    ) -> None:
        """End a transaction. `done` gets an error code, or 0 once the marker is committed."""
        if not self.accepts_writes:
            refuse_after_handover(self, done)
            return
        if not self.has_min_isr:
            done(ErrorCode.NOT_ENOUGH_REPLICAS)
            return
        bumps = transaction_version >= _BUMPING_VERSION
        now_ms = self.host.runtime.wall_ms()
        marker = build_marker(producer_id, producer_epoch, commit, coordinator_epoch, now_ms)
        try:
            self.log.producers.check_marker(producer_id, producer_epoch, coordinator_epoch, bumps)
            # An open transaction holds up its readers, who are needed to empty a full disk.
            with self.log.using_reserve():
                offset = self._store(memoryview(marker), read_header(marker))
        except BatchError as error:
            code = error.code
            if code == ErrorCode.INVALID_PRODUCER_EPOCH:
                # The coordinator then sends no other, so the later epoch must outlive a failover.
                waiter = CallbackWaiter(lambda failure: done(failure or code))
                self.await_commit(self.log.end_offset, waiter)
            else:
                done(code)
            return
        if self.on_marker:
            self.on_marker(producer_id, commit)
        self.await_commit(offset + 1, CallbackWaiter(done))

    def _check_transactional(self, info: BatchInfo, verified_at: int) -> None:
        if verified_at == UNVERIFIED:
            raise BatchError(
                ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                "a transactional batch came without a transactional id",
            )
        self.log.producers.check_transactional(info.producer_id, info.producer_epoch, verified_at)

    def _store(self, batch: memoryview, info: BatchInfo) -> int:
        try:
            base = self.log.append(batch, info, self.epoch)
        except OSError as error:
            raise self._storage_error(error) from error
        self._spread(batch, base)
        return base

    def _storage_error(self, error: OSError) -> BatchError:
        self.host.complain(f"cannot append to the log: {error}", self.fields)
        return BatchError(ErrorCode.KAFKA_STORAGE_ERROR, f"cannot write: {error}")

    def _spread(self, batches: bytes | memoryview, base: int) -> None:
        """Pass on what was just appended at `base`."""
        if self._feeds or self._unsent_size:
            if not self._unsent_size:
                self._unsent_from = base
                self.host.runtime.call_soon(self._send_unsent)
            self._unsent_size += len(batches)
            if self._unsent_size < LARGEST_COPIED_RUN:
                self._unsent += batches
        if self.config.flush_each_write:
            self.log.sync(self._synced)
        elif not self._gating:
            self.advance()

    def _send_unsent(self) -> None:
        run, size = self._unsent, self._unsent_size
        self._unsent, self._unsent_size = bytearray(), 0
        for feed in self._feeds:
            feed.send_run(run, size, self._unsent_from)

    def await_commit(self, offset: int, waiter: Waiter) -> None:
        """Settle `waiter` once everything below `offset` is committed."""
        if offset <= self.log.high_watermark:
            waiter.settle(ErrorCode.NONE)
        elif self.has_min_isr:
            self._waiters.append((offset, waiter))
        else:
            waiter.settle(ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)

    def advance(self) -> None:
        log = self.log
        watermark = log.flushed_offset if self.config.flush_each_write else log.end_offset
        for feed in self._gating:
            if feed.acknowledged < watermark:
                watermark = feed.acknowledged
        if watermark <= log.high_watermark or not self.has_min_isr:
            return
        log.high_watermark = watermark
        waiters = self._waiters
        while waiters and waiters[0][0] <= watermark:
            waiters.popleft()[1].settle(0)
        if self.watchers:
            self._wake_watchers()

    def follow(self, link: Link, request: Follow) -> None:
        """Bind a follower whose log is a prefix of ours, or tell it where the two part."""
        feed = next((feed for feed in self._feeds if feed.node == link.node), None)
        if feed is None:
            return
        feed.unbind()
        log, key = self.log, (request.topic_id, request.index, request.attempt)
        epoch, epoch_end = log.end_of_epoch(request.last_epoch)
        is_blank = request.last_epoch < 0 and (
            log.start_offset <= request.end_offset <= log.end_offset
        )
        shared_end, purged = min(request.end_offset, epoch_end), log.cleaning.purged
        # Going on would keep records whose tombstones or markers the follower never saw.
        missed_tombstones = purged.strands(request.purged, shared_end)
        if not is_blank and (epoch < 0 or shared_end < log.start_offset or missed_tombstones):
            link.send_control(Restart(*key, log.start_offset))
        elif not is_blank and (epoch != request.last_epoch or epoch_end < request.end_offset):
            link.send_control(Diverged(*key, epoch, epoch_end))
        else:
            link.send_control(Bound(*key, self.stream, purged))
            feed.bind(link, request.end_offset)

    def consider_adding(self, feed: Feed) -> None:
        caught_up = feed.acknowledged >= max(self.log.high_watermark, self.inherited_end)
        link = feed.link
        if feed.standing.saved_start < feed.owed_start:
            return
        # Once in sync it may lead at any moment, so clients must be able to reach it.
        if self.has_min_isr and broker_of(feed.node) in self.host.unreached:
            return
        if caught_up and link and not self._proposal and self.host.state.is_live(feed.node):
            self._alter_isr(AlterIsr(*self._replica.change_key(), {feed.node: link.incarnation}))

    def update(self) -> None:
        """Take up a change to the partition or its topic within this epoch."""
        replica, now = self._replica, self.host.runtime.now()
        partition = replica.partition
        self.config = replica.config
        self._unchecked_ms = ALWAYS_CHECK
        known = {feed.node: feed for feed in self._feeds}
        followers = [node for node in partition.replicas if node != partition.leader]
        self._feeds = [known.pop(n) if n in known else Feed(self, n, now) for n in followers]
        for feed in known.values():
            feed.unbind()
        self.take_allowances()
        adding = self._proposal.add if self._proposal else {}
        for feed in self._feeds:
            gated, feed.gates = feed.gates, feed.node in partition.isr or feed.node in adding
            if feed.gates and not gated:
                feed.restart_clock(now)
        self._gating = [feed for feed in self._feeds if feed.gates]
        self.has_min_isr = len(partition.isr) >= replica.topic.required_isr(partition)
        if not self.has_min_isr:
            self._fail_waiters(ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)
        if self.config.flush_each_write:
            self.log.sync(self._synced)
        self.advance()

    def stir(self) -> None:
        """Have the next tick look at this partition, although its log has not changed."""
        self._rest_end = AWAKE

    def delete_before(self, offset: int) -> None:
        """Raise the start of the log, here and on the followers."""
        self.log.advance_start(offset)
        for feed in self._feeds:
            feed.owed_start = self.log.start_offset
            feed.send_marks()
        self._wake_watchers()

    def take_allowances(self) -> None:
        self.stir()
        replica, allowances = self._replica, self.host.throttles.allowances
        for feed in self._feeds:
            feed.allowance = allowances.get((replica.topic.id, replica.index, feed.node))

    def tick(self, now: float) -> None:
        log = self.log
        if self._rest_end == log.end_offset and self._rest_start == log.start_offset:
            return
        if self._rest_start != log.start_offset:
            self._wake_watchers()
        if self._has_rested:
            # The followers held everything until a moment ago.
            self.excuse_followers(now)
        self._look_after_followers(now)
        self._has_rested = self._may_rest()
        self._rest_start = log.start_offset
        self._rest_end = log.end_offset if self._has_rested else AWAKE

    def _may_rest(self) -> bool:
        is_busy = self._waiters or self._proposal or self._hand_back.has_heir
        return (
            not is_busy
            and self.accepts_writes
            and self.log.high_watermark == self.log.end_offset
            and all(feed.is_settled() for feed in self._feeds)
        )

    def _look_after_followers(self, now: float) -> None:
        lagging_since = now - self.host.config.replica_lag_time_max_ms / 1000
        lagging = []
        for feed in self._feeds:
            feed.tick(now)
            if not feed.gates:
                self.consider_adding(feed)
            elif feed.caught_up_at < lagging_since:
                lagging.append(feed.node)
        if lagging and not self._proposal:
            logger.warning("followers lag", extra={**self.fields, "followers": lagging})
            self._alter_isr(AlterIsr(*self._replica.change_key(), remove=tuple(lagging)))
        if self._waiters and self._waiters[0][1].is_abandoned():
            self._waiters = deque(entry for entry in self._waiters if not entry[1].is_abandoned())
        self._hand_back.consider(now)

    def add_follower_lags(self, by_broker: dict[int, int]) -> None:
        """Count the records that followers lack. Nothing is known of one that is not connected."""
        for feed in self._feeds:
            if feed.link:
                held = feed.acknowledged if feed.acknowledged >= 0 else self.log.start_offset
                broker = broker_of(feed.node)
                by_broker[broker] = by_broker.get(broker, 0) + max(self.log.end_offset - held, 0)

    def is_feeding(self, node: int) -> bool:
        return any(feed.node == node and feed.link for feed in self._feeds)

    def excuse_followers(self, now: float) -> None:
        for feed in self._feeds:
            feed.restart_clock(now)

    def drain(self, done: Callable[[int], None]) -> None:
        """Refuse writes, so that a handover loses nothing even at acks=1."""

        def drained(error: int) -> None:
            for feed in self._feeds:
                feed.send_marks()
            done(error)

        self.accepts_writes = False
        self.stir()
        self.await_commit(self.log.end_offset, CallbackWaiter(drained))

    def resign(self) -> None:
        self.active = self.accepts_writes = self.has_min_isr = False
        for feed in self._feeds:
            feed.unbind()
        self._fail_waiters(ErrorCode.NOT_LEADER_OR_FOLLOWER)
        self._wake_watchers()

    def _alter_isr(self, proposal: AlterIsr) -> None:
        self._proposal = proposal
        self.update()
        self.host.propose_at_tick(proposal, self._isr_answered)

    def _isr_answered(self, _outcome: Outcome) -> None:
        # Whatever the answer, the metadata now shows its effect.
        self._proposal = None
        if self.active:
            self.update()

    def _synced(self, error: Exception | None) -> None:
        if self.active and not error:
            self.advance()

    def _fail_waiters(self, error: ErrorCode) -> None:
        while self._waiters:
            self._waiters.popleft()[1].settle(error)
