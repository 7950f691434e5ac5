"""The contract that every store keeps. Calls block, so they run off the event loop."""

from typing import NamedTuple, Protocol


class StoreUnavailableError(Exception):
    """The store did not answer. A swap that ends so may have been applied, or may yet be."""


class Stored(NamedTuple):
    # Empty until the first swap.
    value: bytes
    # Opaque, never empty, and never used again for another value.
    version: str


class Store(Protocol):
    def read(self) -> Stored: ...

    def swap(self, version: str, value: bytes) -> str | None:
        """Write `value` if `version` is still current: the new version, or None if it is not."""
