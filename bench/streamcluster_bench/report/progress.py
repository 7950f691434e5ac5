"""Progress on standard error: a live display on a terminal, plain lines in a log."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from streamcluster_bench.launch import Progress
from streamcluster_bench.report.grids import at
from streamcluster_bench.report.words import ABSENT, figure, plain
from streamcluster_bench.result import Interval, Latency

_BLOCKS = "▁▂▃▄▅▆▇█"
_BAR_WIDTH = 30
_SPARK_WIDTH = 60
_FIGURES_WIDTH = 46


def sparkline(values: Sequence[float | None]) -> str:
    """Scaled from zero, so a steady figure looks steady. An absent one is a gap."""
    top = max((value for value in values if value), default=1)
    return "".join(
        " " if value is None else _BLOCKS[round(max(value, 0) / top * (len(_BLOCKS) - 1))]
        for value in values
    )


def _latency(latency: Latency | None) -> str:
    return f"p50 {figure(at(latency, 'p50')):>6}  p99 {figure(at(latency, 'p99')):>6} ms"


def _cpu(interval: Interval) -> str:
    cores = {"generator": interval.generator_cpu_cores, "brokers": interval.broker_cpu_cores}
    return ", ".join(f"{who} {used:.2f}" for who, used in cores.items() if used is not None)


class LogLines:
    def step(self, text: str) -> None:
        print(plain(text), file=sys.stderr, flush=True)

    def interval(self, phase: str, done: float | None, interval: Interval) -> None:
        produced, consumed = (
            interval.produce_records_per_second,
            interval.consume_records_per_second,
        )
        parts = [
            phase if done is None else f"{phase} {done:>4.0%}",
            f"produce {produced:>9,.0f}/s  {_latency(interval.produce_latency_ms)}",
            f"consume {consumed:>9,.0f}/s  {_latency(interval.end_to_end_latency_ms)}",
            f"backlog {interval.backlog:>7,}",
        ]
        if failed := interval.failed_records_per_second:
            parts.append(f"failed {failed:,.0f}/s")
        if cpu := _cpu(interval):
            parts.append(f"cores: {cpu}")
        self.step("   ".join(parts))

    def warn(self, text: str) -> None:
        self.step(f"warning: {text}")


class Display:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._recent: deque[Interval] = deque(maxlen=_SPARK_WIDTH)

    def step(self, text: str) -> None:
        self._recent.clear()
        self._live.update(Text(f"{plain(text)}...", "dim"), refresh=True)

    def interval(self, phase: str, done: float | None, interval: Interval) -> None:
        self._recent.append(interval)
        lines = [
            self._heading(phase, done),
            Text(),
            self._row(
                "Produce",
                f"{interval.produce_records_per_second:,.0f} records/s",
                lambda each: each.produce_records_per_second,
            ),
            self._row(
                "  latency",
                _latency(interval.produce_latency_ms),
                lambda each: at(each.produce_latency_ms, "p99"),
            ),
            self._row(
                "Consume",
                f"{interval.consume_records_per_second:,.0f} records/s",
                lambda each: each.consume_records_per_second,
            ),
            self._row(
                "  end to end",
                _latency(interval.end_to_end_latency_ms),
                lambda each: at(each.end_to_end_latency_ms, "p99"),
            ),
            self._row("Backlog", f"{interval.backlog:,} records", lambda each: each.backlog),
            self._row("CPU cores", _cpu(interval) or ABSENT, _all_cores),
        ]
        if any(each.failed_records_per_second for each in self._recent):
            failed = f"{interval.failed_records_per_second:,.0f} records/s"
            lines.append(self._row("Failed", failed, lambda each: each.failed_records_per_second))
            lines[-1].stylize("red")
        for line in lines:
            line.truncate(self._live.console.width, overflow="crop")
        self._live.update(Text("\n").join(lines), refresh=True)

    def warn(self, text: str) -> None:
        self._live.console.print(Text(f"warning: {plain(text)}", "yellow"))

    def _heading(self, phase: str, done: float | None) -> Text:
        if done is None:
            return Text.assemble((plain(phase), "bold"))
        done = min(max(done, 0), 1)
        filled = round(done * _BAR_WIDTH)
        full, empty = "#." if self._live.console.options.ascii_only else "━─"
        bar = (full * filled, "cyan"), (empty * (_BAR_WIDTH - filled), "dim")
        return Text.assemble(*bar, f" {done:>4.0%}  ", (plain(phase), "bold"))

    def _row(self, label: str, now: str, pick: Callable[[Interval], float | None]) -> Text:
        console = self._live.console
        room = 0 if console.options.ascii_only else console.width - _FIGURES_WIDTH
        history = [pick(each) for each in self._recent][-room:] if room > 0 else []
        return Text.assemble((f"{label:<13}", "dim"), f"{now:>31}  ", (sparkline(history), "cyan"))


def _all_cores(interval: Interval) -> float | None:
    cores = [interval.generator_cpu_cores, interval.broker_cpu_cores]
    seen = [each for each in cores if each is not None]
    return sum(seen) if seen else None


@contextmanager
def show_progress() -> Iterator[Progress]:
    console = Console(stderr=True)
    if not sys.stderr.isatty() or console.is_dumb_terminal:
        yield LogLines()
        return
    # No refresh thread: it would take the interpreter from the load at arbitrary moments.
    with Live(console=console, auto_refresh=False, transient=True) as live:
        yield Display(live)
