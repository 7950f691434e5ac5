"""What a fetch may read, where there is authorization."""

from typing import Protocol, Self


class Permit(Protocol):
    """A topic is given by its name or its id."""

    @property
    def is_outdated(self) -> bool:
        """The ACLs may have changed: ask the `renewed` one."""

    def renewed(self) -> Self: ...

    def may_read(self, topic: str | bytes) -> bool: ...

    def read_refusal(self, topic: str | bytes) -> int:
        """An error code, or 0. A refusal is logged and counted."""
