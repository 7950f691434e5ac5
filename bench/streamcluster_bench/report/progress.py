"""Progress on standard error: a live display on a terminal, plain lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from streamcluster_bench.result import Interval
from streamcluster_bench.timeline import Progress


def _figures(interval: Interval) -> list[str]:
    def side(name: str, rate: float, label: str, p99: float | None) -> str:
        latency = "-" if p99 is None else f"{p99:,.1f}"
        return f"{name} {rate:>9,.0f}/s  {label} {latency:>7} ms"

    produced, consumed = interval.produce_records_per_second, interval.consume_records_per_second
    return [
        side("produce", produced, "p99", interval.produce_p99_ms),
        side("consume", consumed, "p99", interval.end_to_end_p99_ms),
        f"backlog {interval.backlog:>9,}",
    ]


class _Lines:
    def step(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def interval(self, phase: str, done: float, interval: Interval) -> None:
        self.step("   ".join([f"{phase} {done:>4.0%}", *_figures(interval)]))

    def warn(self, text: str) -> None:
        self.step(f"warning: {text}")


class _Display:
    def __init__(self, live: Live) -> None:
        self._live = live

    def step(self, text: str) -> None:
        self._live.update(Text(f"{text}...", "dim"), refresh=True)

    def interval(self, phase: str, done: float, interval: Interval) -> None:
        heading = Text(f"{phase} {done:.0%}", "bold")
        figures = Text("\n".join(["", *_figures(interval)]))
        self._live.update(Group(heading, ProgressBar(1, done, width=37), figures), refresh=True)

    def warn(self, text: str) -> None:
        self._live.console.print(Text(f"warning: {text}", "yellow"))


@contextmanager
def show_progress() -> Iterator[Progress]:
    console = Console(stderr=True)
    if not sys.stderr.isatty() or console.is_dumb_terminal:
        yield _Lines()
        return
    # No refresh thread: it would take the interpreter from the load at arbitrary moments.
    with Live(console=console, auto_refresh=False, transient=True) as live:
        yield _Display(live)
