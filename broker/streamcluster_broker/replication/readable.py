# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""What a consumer reads from: a leader, or a follower's mirror."""

from collections.abc import Callable

from streamcluster_broker.storage.log import Log


class Readable:
    def __init__(self, log: Log, epoch: int) -> None:
        self.log = log
        self.epoch = epoch
        # Once it has ended, it stays so.
        self.active = True
        # Another replica may have shown clients a high watermark as high as this.
        self.inherited_end = log.end_offset
        # Called once when the high watermark or the start next moves, or this ends.
        self.watchers: dict[Callable[[], None], None] = {}

    def _wake_watchers(self) -> None:
        watchers, self.watchers = self.watchers, {}
        for wake in watchers:
            wake()
