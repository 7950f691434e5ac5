"""The groups of one partition, of every kind: their replay, creation and removal."""

from collections.abc import Iterable

from streamcluster_broker.api.call import Cluster
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups import records
from streamcluster_broker.groups.budget import Budget
from streamcluster_broker.groups.classic import ClassicGroup
from streamcluster_broker.groups.writer import Done, Writer
from streamcluster_broker.runtime import Runtime
from streamcluster_wire.errors import ErrorCode


class GroupTable:
    """A load that starts again makes a new table."""

    def __init__(
        self,
        runtime: Runtime,
        cluster: Cluster,
        config: BrokerConfig,
        writer: Writer,
        budget: Budget,
    ) -> None:
        self.groups: dict[str, ClassicGroup] = {}
        self._runtime = runtime
        self._cluster = cluster
        self._config = config
        self._writer = writer
        self._budget = budget
        self._replayed: dict[str, records.GroupRecord] = {}

    def replay(self, key: bytes, value: bytes | None) -> None:
        """Take in any record but an offset. Raises `UnreadableError`.

        As in a compacted log, a record may be left out if a later one has its key.
        """
        group_id = records.read_group_key(key)
        if value is None:
            self._replayed.pop(group_id, None)
        else:
            self._replayed[group_id] = records.read_group_value(value)

    def finish_load(self, ids_with_offsets: Iterable[str]) -> None:
        for group_id, record in self._replayed.items():
            self.create(group_id).restore(record)
        self._replayed.clear()
        for group_id in ids_with_offsets:
            if group_id not in self.groups:
                self.create(group_id)

    def create(self, group_id: str) -> ClassicGroup:
        """An empty group, which has no record until a member joins."""
        group = ClassicGroup(group_id, self._runtime, self._config, self._writer, self._budget)
        self.groups[group_id] = group
        return group

    def erase(self, group_id: str, done: Done) -> None:
        """Write the tombstones of an empty group's own records. It makes at least one write."""
        self._writer.write([(records.group_key(group_id), None)], done)

    def remove(self, group_id: str) -> None:
        self.groups.pop(group_id).close(ErrorCode.UNKNOWN_MEMBER_ID)

    def close(self) -> None:
        for group in self.groups.values():
            group.close(ErrorCode.NOT_COORDINATOR)
