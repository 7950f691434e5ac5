"""Changes to one log's folder, one at a time."""

from collections.abc import Callable

Chore = Callable[[Callable[[], None]], None]
Done = Callable[[Exception | None], None]


class Chores:
    """A chore is called with a function that it must call once, when all its jobs have ended.

    A folder's queue outlives its log, so a log is reopened only after its last chore.
    """

    __slots__ = ("_busy", "_starting", "waiting")

    def __init__(self) -> None:
        self.waiting: list[Chore] = []
        self._busy = False
        self._starting = False

    @property
    def idle(self) -> bool:
        return not self._busy

    def add(self, chore: Chore) -> None:
        self.waiting.append(chore)
        self._start()

    def _finish(self) -> None:
        self._busy = False
        self._start()

    def _start(self) -> None:
        if self._starting:
            return
        self._starting = True
        try:
            while self.waiting and not self._busy:
                self._busy = True
                self.waiting.pop(0)(self._finish)
        finally:
            self._starting = False
