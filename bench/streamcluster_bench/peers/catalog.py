"""The peers, by their driver's name."""

from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).with_name("java")
LARGEST_MESSAGE = 1 << 20


@dataclass(frozen=True)
class Peer:
    library: str | None
    """Its artifact, which is also its profile in the POM."""
    sources: tuple[Path, ...]
    """The last holds its `Transport`."""
    settings: str
    can_flush: bool = False
    flags: tuple[str, ...] = ()


def _opened(*packages: str) -> tuple[str, ...]:
    return tuple(f"--add-opens={package}=ALL-UNNAMED" for package in packages)


_AERON_FLAGS = _opened(
    "java.base/jdk.internal.misc", "java.base/sun.nio.ch", "java.base/java.util.zip"
)
_MEDIA_DRIVER = "The media driver is one thread (SHARED) that sleeps 1 ms when idle"

PEERS = {
    "aeron-ipc": Peer(
        "aeron-all",
        (SOURCES / "AeronIpc.java",),
        f"Aeron IPC stores nothing. {_MEDIA_DRIVER}.",
        flags=_AERON_FLAGS,
    ),
    "aeron-archive": Peer(
        "aeron-all",
        (SOURCES / "AeronIpc.java", SOURCES / "AeronRecorded.java"),
        "A message is received once it is replayed from Aeron's recording, whose sync level is 2 "
        f"with flush and 0 without. {_MEDIA_DRIVER}, and the archive one that yields.",
        can_flush=True,
        flags=_AERON_FLAGS,
    ),
    "chronicle-queue": Peer(
        "chronicle-queue",
        (SOURCES / "Chronicle.java",),
        "Chronicle Queue writes to a memory-mapped file, which is not flushed.",
        flags=(
            "-Dchronicle.analytics.disable=true",
            "-Dchronicle.announcer.disable=true",
            "-Djvm.resource.tracing=false",
            *_opened(
                "java.base/java.io",
                "java.base/java.lang",
                "java.base/java.lang.reflect",
                "java.base/java.util",
                "java.base/jdk.internal.misc",
                "java.base/jdk.internal.ref",
                "java.base/sun.nio.ch",
                "jdk.unsupported/sun.misc",
            ),
        ),
    ),
}
