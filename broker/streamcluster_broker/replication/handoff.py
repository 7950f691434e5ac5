"""Keeps two shards of a broker, which share a data folder, from using one log's folder at once.

Every shard applies the same revisions. It tells the agent up to which of them it has closed or
deleted all that they took from it, and the agent tells every shard the least of those. A log that
a move brings is opened only when that has reached the revision which brought it.
"""

from collections import Counter, deque
from collections.abc import Callable
from functools import partial


class Handoff:
    def __init__(self, announce: Callable[[int], None]) -> None:
        self._announce = announce
        self._applied = self._announced = 0
        # By revision, how many of the folders that it took are still in use.
        self._held: Counter[int] = Counter()
        self._waiting: deque[tuple[int, Callable[[], None]]] = deque()

    def hold(self, revision: int) -> Callable[[], None]:
        """Call this before `applied`, and its result once the folder is let go."""
        self._held[revision] += 1
        return partial(self._let_go, revision)

    def when_free(self, revision: int, callback: Callable[[], None]) -> None:
        self._waiting.append((revision, callback))

    def applied(self, revision: int) -> None:
        self._applied = revision
        self._report()

    def all_released(self, revision: int) -> None:
        while self._waiting and self._waiting[0][0] <= revision:
            self._waiting.popleft()[1]()

    def _let_go(self, revision: int) -> None:
        self._held[revision] -= 1
        if not self._held[revision]:
            del self._held[revision]
            self._report()

    def _report(self) -> None:
        released = min([self._applied, *(revision - 1 for revision in self._held)])
        if released > self._announced:
            self._announced = released
            self._announce(released)
