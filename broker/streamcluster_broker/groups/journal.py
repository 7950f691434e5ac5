"""The replicated log under one partition of the offsets topic."""

from collections.abc import Callable
from typing import Protocol

MAX_BATCH_BYTES = 8 * 1024 * 1024


class Journal(Protocol):
    def append(self, batch: bytearray, done: Callable[[int], None]) -> None:
        """Write one record batch of at most `MAX_BATCH_BYTES`, as with acks=all.

        `done` gets a produce error code, which is 0 once the batch is committed. It may run before
        `append` returns, and the calls come in order. After REQUEST_TIMED_OUT or
        NOT_ENOUGH_REPLICAS_AFTER_APPEND the batch may still commit.
        """

    def replay(self, consume: Callable[[bytes], None], done: Callable[[bool], None]) -> None:
        """Feed the whole log as runs of whole batches, about 256 KiB in each turn of the loop.

        `done` gets False if the log could not be read.
        """
