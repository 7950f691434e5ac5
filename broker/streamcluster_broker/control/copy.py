"""The broker's own copy of the metadata, which is on its disk before the broker acts on it."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Protocol

from streamcluster_broker.metadata.state import ClusterState
from streamcluster_broker.runtime import Lane, Runtime


class BrokerDisk(Protocol):
    """The data folder's small files. Calls block."""

    @property
    def clean_incarnation(self) -> int | None: ...

    def mark_clean(self, incarnation: int) -> None: ...

    def load_metadata(self) -> bytes | None: ...

    def save_metadata(self, value: bytes) -> None: ...


class MetadataCopy:
    def __init__(
        self,
        runtime: Runtime,
        disk: BrokerDisk,
        on_saved: Callable[[ClusterState], None],
        on_failure: Callable[[str], None],
    ) -> None:
        self._runtime = runtime
        self._disk = disk
        self._on_saved = on_saved
        self._on_failure = on_failure
        self._saving = False
        self._began_at = 0.0
        # Revisions that arrive during a save are skipped, but for the newest.
        self._next: tuple[ClusterState, bytes] | None = None
        self._waiting: deque[tuple[int, Callable[[], None]]] = deque()
        self.state = ClusterState()

    def save(self, state: ClusterState, value: bytes) -> None:
        self._next = state, value
        if not self._saving:
            self._save_next()

    def is_saving_since(self, moment: float) -> bool:
        return self._saving and self._began_at <= moment

    def when_saved(self, revision: int, callback: Callable[[], None]) -> None:
        if revision <= self.state.revision:
            callback()
        else:
            self._waiting.append((revision, callback))

    def _save_next(self) -> None:
        self._saving = self._next is not None
        if self._next:
            self._began_at = self._runtime.now()
            (state, value), self._next = self._next, None
            job = partial(self._disk.save_metadata, value)
            self._runtime.offload(Lane.COPY, job, partial(self._saved, state))

    def _saved(self, state: ClusterState, error: Exception | None) -> None:
        if error:
            self._on_failure(f"cannot write the metadata to the data folder: {error}")
            return
        self.state = state
        self._on_saved(state)
        while self._waiting and self._waiting[0][0] <= state.revision:
            self._waiting.popleft()[1]()
        self._save_next()
