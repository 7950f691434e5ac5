"""The replicated log under one partition of a coordinator's topic."""

from collections.abc import Callable
from typing import Protocol

MAX_BATCH_BYTES = 8 * 1024 * 1024


class Journal(Protocol):
    """Its `committed` callbacks and `on_marker` run in the order of the log."""

    # Gets the producer id and outcome of each marker appended since it was set, once that commits.
    on_marker: Callable[[int, bool], None] | None

    @property
    def high_watermark(self) -> int: ...

    def append(
        self,
        batch: bytearray,
        done: Callable[[int], None],
        committed: Callable[[], None] | None = None,
        guard: int | None = None,
    ) -> None:
        """Write one record batch of at most `MAX_BATCH_BYTES`, as with acks=all.

        `done` gets a produce error code, which is 0 once the batch is committed. It may run before
        `append` returns. After REQUEST_TIMED_OUT or NOT_ENOUGH_REPLICAS_AFTER_APPEND the batch is
        in the log, and commits unless this leader resigns first. `committed` runs when it does,
        and before `done` gets 0. A transactional batch needs the `guard` that `verify` gave.
        """

    def verify(
        self,
        transactional_id: str,
        producer_id: int,
        producer_epoch: int,
        add: bool,
        done: Callable[[int, int], None],
    ) -> None:
        """Make sure that the producer's transaction includes this partition, or `add` it.

        `done` gets an error code, and a guard that holds until the producer's next marker.
        """

    def read_all(self, consume: Callable[[bytes], None], done: Callable[[bool], None]) -> None:
        """Feed the whole log as runs of whole batches, about 256 KiB in each turn of the loop.

        That includes what is above the high watermark, which an earlier leader may have
        acknowledged, or may not. `done` gets False if the log could not be read.
        """

    def when_committed(self, committed: Callable[[], None]) -> None:
        """Call back, perhaps at once, when all that the log now holds is committed."""

    def replay(self, consume: Callable[[bytes], None], done: Callable[[bool], None]) -> None:
        """As `read_all`, but `done` gets True only when all that was read is committed."""
