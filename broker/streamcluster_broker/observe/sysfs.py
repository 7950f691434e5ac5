"""Small readers for the kernel's text files, any of which may be absent."""

from pathlib import Path

ROOT = Path("/")


def read_text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def parse_cpu_list(text: str) -> set[int]:
    """The CPUs in a list such as "0-2,5"."""
    cpus: set[int] = set()
    for span in filter(None, text.split(",")):
        first, _, last = span.partition("-")
        cpus.update(range(int(first), int(last or first) + 1))
    return cpus
