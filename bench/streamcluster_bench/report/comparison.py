"""Runs against a baseline. Pure: results in, ratios, regressions and warnings out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from streamcluster_bench.report import facts
from streamcluster_bench.report.measures import Measure, Reading, measures
from streamcluster_bench.report.words import figure, flattened
from streamcluster_bench.result import Result, Verdict

# Where a run points and how it is judged do not change its load.
_ASIDE_SETTINGS = ("bootstrapServers", "cluster", "folder", "thresholds", "maxBytes")
_ASIDE_ENVIRONMENT = ("throttledSeconds",)


@dataclass(frozen=True)
class Tolerances:
    """How much worse than the baseline a run may be, as shares of the baseline."""

    throughput: float = 0.10
    latency: float = 0.25
    latency_floor_ms: float = 0.5
    """A smaller rise is never a regression, whatever its share."""


@dataclass(frozen=True)
class Entry:
    """One run's figure, held against the baseline's."""

    reading: Reading
    ratio: float | None = None
    change: Literal["", "better", "worse"] = ""
    """Set where the difference is beyond both the tolerance and the rounds' spread."""
    regression: bool = False


@dataclass(frozen=True)
class Row:
    measure: Measure
    entries: list[Entry | None]
    """One for each run. None where it lacks the figure."""


@dataclass(frozen=True)
class Difference:
    name: str
    values: list[str | None]


@dataclass(frozen=True)
class Comparison:
    runs: list[tuple[str, Result]]
    tolerances: Tolerances
    rows: list[Row]
    differences: list[Difference]
    """The settings and parts of the environment that are not the same in all runs."""
    regressions: list[str]
    warnings: list[str]

    @property
    def unmatched(self) -> list[str]:
        """The runs that share no judged figure with the baseline, and so cannot pass."""
        gates = [row for row in self.rows if row.measure.gate and row.entries[0]]
        return [
            name
            for index, (name, _) in enumerate(self.runs)
            if index and not any(row.entries[index] for row in gates)
        ]


def compare(runs: list[tuple[str, Result]], tolerances: Tolerances = Tolerances()) -> Comparison:
    """The first run is the baseline, and every other is held against it."""
    if len(runs) < 2:
        raise ValueError("a comparison needs a baseline and at least one other run")
    found = [measures(result) for _, result in runs]
    rows = [
        _row(measure, [each.get(measure) for each in found], tolerances)
        for measure in dict.fromkeys(measure for each in found for measure in each)
    ]
    settings = _differences(runs, _settings, _ASIDE_SETTINGS)
    environments = _differences(runs, facts.environment, _ASIDE_ENVIRONMENT)
    warnings = [
        *_unlike("settings", runs, settings),
        *_unlike("environments", runs, environments),
        *_doubts(runs, rows),
    ]
    regressions = list(_regressions(runs, rows))
    return Comparison(runs, tolerances, rows, settings + environments, regressions, warnings)


def _row(measure: Measure, readings: list[Reading | None], tolerances: Tolerances) -> Row:
    baseline, *others = readings
    entries = [Entry(baseline) if baseline else None]
    entries += [_entry(measure, baseline, each, tolerances) if each else None for each in others]
    return Row(measure, entries)


def _entry(measure: Measure, base: Reading | None, run: Reading, tolerances: Tolerances) -> Entry:
    if base is None:
        return Entry(run)
    ratio = run.value / base.value if base.value else None
    if base.queueing or run.queueing:
        return Entry(run, ratio)
    allowed = abs(base.value) * tolerances.throughput
    if measure.unit == "ms":
        allowed = max(base.value * tolerances.latency, tolerances.latency_floor_ms)
    apart = run.low > base.high or run.high < base.low
    if not apart or round(abs(run.value - base.value) - allowed, 9) <= 0:
        return Entry(run, ratio)
    if (run.value > base.value) == measure.higher_is_better:
        return Entry(run, ratio, "better")
    return Entry(run, ratio, "worse", regression=measure.gate)


def _regressions(runs: list[tuple[str, Result]], rows: list[Row]) -> Iterator[str]:
    for index, (name, result) in enumerate(runs[1:], 1):
        if result.verdict is not Verdict.SUSTAINED:
            yield f"{name}: {result.verdict}. {result.reason}"
        for row in rows:
            base, entry = row.entries[0], row.entries[index]
            if base and entry and entry.regression:
                share = "" if entry.ratio is None else f" ({entry.ratio - 1:+.1%})"
                moved = "fell" if row.measure.higher_is_better else "rose"
                yield (
                    f"{name}: {row.measure.name} {moved}"
                    f" from {figure(base.reading.value)} to {figure(entry.reading.value)}"
                    f" {row.measure.unit}{share}"
                )


def _settings(result: Result) -> dict[str, str]:
    return flattened(result.settings) | {"security": str(result.security or "plaintext")}


def _differences(
    runs: list[tuple[str, Result]], of: Callable[[Result], dict[str, str]], aside: tuple[str, ...]
) -> list[Difference]:
    found = [of(result) for _, result in runs]
    return [
        Difference(name, values)
        for name in dict.fromkeys(name for each in found for name in each)
        if name.partition(".")[0] not in aside
        and len(set(values := [each.get(name) for each in found])) > 1
    ]


def _unlike(what: str, runs: list[tuple[str, Result]], found: list[Difference]) -> Iterator[str]:
    for index, (name, _) in enumerate(runs[1:], 1):
        unlike = [
            f"{each.name} {each.values[index] or 'unset'} (baseline: {each.values[0] or 'unset'})"
            for each in found
            if each.values[index] != each.values[0]
        ]
        if unlike:
            yield f"{name}: unlike {what}: {_some(unlike)}"


def _doubts(runs: list[tuple[str, Result]], rows: list[Row]) -> Iterator[str]:
    baseline_name, baseline = runs[0]
    if baseline.verdict is not Verdict.SUSTAINED:
        yield f"{baseline_name}: the baseline itself has the verdict {baseline.verdict}"
    for index, (name, result) in enumerate(runs):
        for label, caution in facts.cautions(result):
            yield f"{name} ({label.lower()}): {caution}"
        if throttled := result.environment.throttled_seconds:
            yield f"{name}: the generator was throttled for {figure(throttled)} s"
        gates = [row for row in rows if row.measure.gate and row.entries[0]]
        if missing := [row.measure.name for row in gates if not row.entries[index]]:
            yield f"{name}: absent, so not compared: {_some(missing)}"


def _some(items: list[str], most: int = 5) -> str:
    return "; ".join(items[:most]) + (f"; and {len(items) - most} more" if items[most:] else "")
