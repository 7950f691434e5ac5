"""What consumers may read from a follower (KIP-392), for as long as it can be trusted."""

from collections.abc import Callable

from streamcluster_broker.replication.readable import Readable
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.storage.log import Log

# With no reader for this long, the leader goes back to sending high watermarks at its leisure.
UNREAD_SECONDS = 10.0


class Mirror(Readable):
    def __init__(self, runtime: Runtime, log: Log, epoch: int, report: Callable[[], None]) -> None:
        super().__init__(log, epoch)
        self._runtime = runtime
        # Tells the leader of any change in this replica's standing.
        self.report = report
        self._read_at = runtime.now()
        self.has_readers = False
        # Where the leader last said that its own log starts.
        self.leaders_start = 0

    def reader_came(self) -> None:
        if not self.has_readers:
            self.inherited_end = self.log.end_offset
        self._note_read()

    def moved(self) -> None:
        if self.watchers:
            self._note_read()
            self._wake_watchers()
        elif self.has_readers and self._runtime.now() - self._read_at > UNREAD_SECONDS:
            self.has_readers = False
            self.report()

    def end(self) -> None:
        self.active = False
        self._wake_watchers()

    def _note_read(self) -> None:
        self._read_at = self._runtime.now()
        if not self.has_readers:
            self.has_readers = True
            self.report()
