"""Reads the register and commits changes to it, one store call at a time.

A round reads the register, applies every waiting change to what it read, and swaps the result in.
Any broker may write: each change checks its own preconditions against the very value it replaces.

A swap that gets no answer may still be applied later, so no read can settle it. The same swap is
sent again until the store answers. If the answer is a conflict, the version has moved on, the swap
can never be applied any more, and the lineage shows whether it was.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from streamcluster_broker.metadata import lineage
from streamcluster_broker.metadata.draft import Change, Draft, Outcome
from streamcluster_broker.metadata.encoding import (
    NewerFormatError,
    UnreadableStateError,
    decode_state,
    encode_state,
)
from streamcluster_broker.metadata.state import ClusterState
from streamcluster_broker.runtime import Lane, Runtime
from streamcluster_broker.store.base import Store, Stored
from streamcluster_wire.errors import ErrorCode

logger = logging.getLogger(__name__)

RETRY_SECONDS = 0.25
MAX_WAITING_CHANGES = 100_000

_Proposal = tuple[Change, Callable[[Outcome], None]]


@dataclass
class _Swap:
    version: str
    state: ClusterState
    value: bytes
    proposals: list[_Proposal]
    outcomes: list[Outcome]
    refused: bool = False


@dataclass(frozen=True)
class Breach:
    """The register holds `state`, which did not grow out of this broker's copy."""

    state: ClusterState
    version: str
    # It is empty or was put back, and nothing has been written on top.
    is_behind: bool
    found_at: float


class Register:
    def __init__(
        self, runtime: Runtime, store: Store, copy: bytes, on_revision: Callable[[bool], None]
    ) -> None:
        """`on_revision` is told, when `state` moves on, whether this broker wrote it."""
        self._runtime = runtime
        self._store = store
        self._on_revision = on_revision
        self._writer = runtime.random_bytes(8)
        self._waiting: list[_Proposal] = []
        self._swap: _Swap | None = None
        self._busy = False
        # What to write over the breach, and the breach that it was decided on.
        self._restoration: tuple[Change, Breach] | None = None
        self.breach: Breach | None = None
        # The newest committed value known, and its stored form.
        self.state = decode_state(copy)
        self.value = copy
        # At this time the register held nothing newer than `state`.
        self.confirmed_at = float("-inf")
        # Why the register cannot be used just now.
        self.problem = ""
        # Nor ever, by this build.
        self.is_too_new = False
        self.swaps = {"committed": 0, "conflict": 0}
        self.failures = 0

    def propose(self, change: Change, done: Callable[[Outcome], None]) -> None:
        if len(self._waiting) >= MAX_WAITING_CHANGES:
            done(Outcome(ErrorCode.THROTTLING_QUOTA_EXCEEDED, "too many changes await the store"))
            return
        self._waiting.append((change, done))
        self.poll()

    def restore(self, change: Change) -> None:
        """Overwrite `breach`, if it still stands at the next read, with our copy and `change`."""
        assert self.breach
        self._restoration = change, self.breach

    @property
    def is_restoring(self) -> bool:
        return self._restoration is not None

    def poll(self) -> None:
        if not self._busy:
            self._busy = True
            self._runtime.call_soon(self._call_store)

    def offer(self, value: bytes) -> None:
        """Take a peer's revision if it grew out of ours."""
        try:
            state = decode_state(value)
        except NewerFormatError:
            self.poll()  # Only the store's word ends this broker.
            return
        except UnreadableStateError as error:
            logger.warning("a peer's metadata cannot be read: %s", error)
            return
        if self.state.revision and lineage.descends(state, self.state):
            self._adopt(state, value, written_here=False)

    def _adopt(self, state: ClusterState, value: bytes, *, written_here: bool) -> None:
        if state.revision > self.state.revision:
            self.state, self.value = state, value
            self._on_revision(written_here)

    def _call_store(self) -> None:
        swap = self._swap
        if swap and not swap.refused:
            job = partial(self._store.swap, swap.version, swap.value)
            self._runtime.offload(Lane.STORE, job, partial(self._swapped, swap))
        else:
            # Later changes wait for a later read, so that no refusal rests on a stale value.
            done = partial(self._read, self._runtime.now(), self.state, len(self._waiting))
            self._runtime.offload(Lane.STORE, self._store.read, done)

    def _read(
        self, asked_at: float, known: ClusterState, due: int, stored: Stored | Exception
    ) -> None:
        if isinstance(stored, Exception):
            self._retry(f"the store is unreachable: {stored}")
            return
        try:
            state = self.state if stored.value == self.value else decode_state(stored.value)
        except NewerFormatError as error:
            self.problem, self.is_too_new = f"the register cannot be read: {error}", True
            return
        except UnreadableStateError as error:
            self._retry(f"the register cannot be read: {error}")
            return
        if not lineage.descends(state, known):
            self._breached(state, stored.version, asked_at)
            return
        self.breach = self._restoration = None
        if not lineage.descends(state, self.state):
            self._call_store()  # a peer's push overtook this read
            return
        self._note_problem("")
        self.confirmed_at = asked_at
        self._adopt(state, stored.value, written_here=False)
        if due and not self._swap:
            self._write(stored.version, due)
        else:
            self._settle_refused()
            self._end_round()

    def _breached(self, state: ClusterState, version: str, now: float) -> None:
        if self.breach is None or self.breach.version != version:
            self.breach = Breach(state, version, lineage.descends(self.state, state), now)
        restoration, self._restoration = self._restoration, None
        if restoration is None or restoration[1] is not self.breach:
            self._retry(lineage.describe_break(state, self.state))
            return
        self._settle_refused()
        draft = Draft(self.state)
        restoration[0].apply(draft)
        self.breach = None
        # The old name may already stand for a lost revision of the same number.
        self._writer = self._runtime.random_bytes(8)
        self._begin_swap(version, draft, [], [])

    def _write(self, version: str, due: int) -> None:
        proposals, self._waiting = self._waiting[:due], self._waiting[due:]
        draft = Draft(self.state)
        outcomes = [change.apply(draft) for change, _ in proposals]
        if draft.changed:
            self._begin_swap(version, draft, proposals, outcomes)
        else:
            _answer(proposals, outcomes)
            self._end_round()

    def _begin_swap(
        self, version: str, draft: Draft, proposals: list[_Proposal], outcomes: list[Outcome]
    ) -> None:
        state = lineage.extend(draft.state, self._writer)
        self._swap = _Swap(version, state, encode_state(state), proposals, outcomes)
        self._call_store()

    def _swapped(self, swap: _Swap, version: str | Exception | None) -> None:
        if isinstance(version, Exception):
            self._retry(f"the store is unreachable: {version}")
        elif version is None:
            self.swaps["conflict"] += 1
            swap.refused = True
            self._call_store()
        else:
            self.swaps["committed"] += 1
            self._swap = None
            self._note_problem("")
            self._adopt(swap.state, swap.value, written_here=True)
            _answer(swap.proposals, swap.outcomes)
            self._end_round()

    def _settle_refused(self) -> None:
        swap, self._swap = self._swap, None
        if swap and lineage.writer_of(self.state, swap.state.revision) == self._writer:
            _answer(swap.proposals, swap.outcomes)
        elif swap:
            self._waiting[:0] = swap.proposals

    def _end_round(self) -> None:
        self._busy = False
        if self._waiting:
            self.poll()

    def _retry(self, problem: str) -> None:
        self.failures += 1
        self._note_problem(problem)
        self._runtime.call_later(RETRY_SECONDS, self._call_store)

    def _note_problem(self, problem: str) -> None:
        if problem != self.problem:
            self.problem = problem
            if problem:
                logger.error("metadata changes must wait: %s", problem)
            else:
                logger.info("the register is usable again")


def _answer(proposals: list[_Proposal], outcomes: list[Outcome]) -> None:
    for (_, done), outcome in zip(proposals, outcomes, strict=True):
        done(outcome)
