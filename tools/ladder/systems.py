"""What is compared, and what a message has survived by the time it is received."""

from dataclasses import dataclass

from tools.compare.sides import KAFKA, OURS, TITLES


@dataclass(frozen=True)
class System:
    title: str
    driver: str
    side: str | None
    """The broker that it needs."""
    durability: tuple[str, ...]
    """Without a flush, and then with one if it can."""


_OURS = ("page cache; flushed each second", "fdatasync before delivery")

SYSTEMS = {
    "native": System(f"{TITLES[OURS]}, native", "native", OURS, _OURS),
    "streamcluster": System(f"{TITLES[OURS]}, Kafka protocol", "columnar", OURS, _OURS),
    "kafka": System(TITLES[KAFKA], "columnar", KAFKA, ("page cache", "fsync before delivery")),
    "aeron-ipc": System("Aeron IPC", "aeron-ipc", None, ("none: shared memory",)),
    "aeron-archive": System(
        "Aeron Archive",
        "aeron-archive",
        None,
        ("page cache (sync level 0)", "fsync before delivery (sync level 2)"),
    ),
    "chronicle-queue": System(
        "Chronicle Queue", "chronicle-queue", None, ("page cache: a mapped file",)
    ),
}
