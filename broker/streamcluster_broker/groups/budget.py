"""Limits on the memory that clients can make a coordinator hold."""

SHARD_BYTES = 256 * 1024 * 1024
MAX_GROUP_BYTES = 32 * 1024 * 1024
# What the objects around one member, offset or reserved id cost, besides their text and bytes.
MEMBER_OVERHEAD = 1024
OFFSET_OVERHEAD = 256
# The same for a topic's name in a subscription, and a partition that the coordinator assigns.
NAME_OVERHEAD = 96
PARTITION_OVERHEAD = 256


class Budget:
    """A count of bytes. What is charged here is charged to the parent too."""

    def __init__(self, limit: int, parent: "Budget | None" = None) -> None:
        self.used = 0
        self._limit = limit
        self._parent = parent

    def allows(self, growth: int) -> bool:
        if growth <= 0:
            return True
        fits = self.used + growth <= self._limit
        return fits and (self._parent is None or self._parent.allows(growth))

    def charge(self, growth: int) -> None:
        """Never refuses: whatever the log already holds must load."""
        self.used += growth
        if self._parent is not None:
            self._parent.charge(growth)

    def release(self) -> None:
        self.charge(-self.used)
