"""Lays a chart out. Positions are percentages, so it fits any width and its text keeps its size."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

Point = tuple[float, float | None]
"""A point without a value is a gap in its line."""

_MOST_POINTS = 1200
_SMALLEST = 0.001  # a microsecond, in milliseconds: where zero is drawn on a log scale


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    colour: int
    style: Literal["solid", "broad", "dashed", "dots"] = "solid"
    """A broad line still shows when another lies on it."""
    marked: bool = False
    """Whether each point of the line has a dot."""
    failed: frozenset[Point] = frozenset()
    """Drawn as rings."""


@dataclass(frozen=True)
class Axis:
    ticks: list[tuple[float, str]]
    """Rising. The axis starts at the first."""
    end: float
    log: bool = False

    def place(self, value: float) -> float:
        start, end = self.ticks[0][0], self.end
        if self.log:
            start, end, value = (math.log10(max(each, start)) for each in (start, end, value))
        return round(100 * (value - start) / (end - start), 2)


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    ring: bool


@dataclass(frozen=True)
class Trace:
    series: Series
    path: str
    dots: list[Dot]


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str = ""
    absent: str = ""
    """Why there is nothing to draw."""
    x_label: str = ""
    y_label: str = ""
    x_ticks: list[tuple[float, str]] = field(default_factory=list)
    y_ticks: list[tuple[float, str]] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)
    events: list[tuple[float, str]] = field(default_factory=list)


Scale = Callable[[Sequence[float]], Axis]


def short(value: float) -> str:
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def _stride(span: float) -> float:
    power = 10.0 ** math.floor(math.log10(span / 5))
    return next(each * power for each in (1, 2, 5, 10) if span / (each * power) <= 6)


def linear(values: Sequence[float]) -> Axis:
    """From zero to a round figure above the highest."""
    top = max(max(values) * 1.02, 0) or 1
    stride = _stride(top)
    ticks = [round(index * stride, 9) for index in range(math.ceil(top / stride) + 1)]
    return Axis([(each, short(each)) for each in ticks], ticks[-1])


def counting(values: Sequence[float]) -> Axis:
    """Without ticks between whole numbers."""
    axis = linear([*values, 1])
    return Axis([tick for tick in axis.ticks if tick[0] % 1 == 0], axis.end)


def elapsed(values: Sequence[float]) -> Axis:
    end = max(max(values), 0) or 1
    return Axis([tick for tick in linear([end]).ticks if tick[0] <= end], end)


def logarithmic(values: Sequence[float]) -> Axis:
    low, high = (max(each, _SMALLEST) for each in (min(values), max(values)))
    multiples = (1, 2, 5) if high / low <= 200 else (1,)
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    marks = [float(f"{each}e{power}") for power in powers for each in multiples]
    first = max(mark for mark in marks if mark <= low)
    last = min(mark for mark in marks if mark >= high and mark > first)
    return Axis([(mark, short(mark)) for mark in marks if first <= mark <= last], last, log=True)


def fitting(values: Sequence[float]) -> Axis:
    """Logarithmic where a linear scale would press the small values flat."""
    wide = max(values) > 20 * max(min(values), _SMALLEST)
    return logarithmic(values) if wide else linear(values)


def nines(percent: float) -> float:
    """Where a percentile lies on the curve: 90 is 1, 99 is 2."""
    return math.log10(100 / (100 - percent))


def percentile_scale(values: Sequence[float]) -> Axis:
    end = max(*values, 1)
    names = ["0", "90", "99", *(f"99.{'9' * count}" for count in range(1, 12))]
    return Axis([(index, name) for index, name in enumerate(names) if index <= end + 1e-9], end)


def draw(
    title: str,
    series: Sequence[Series],
    *,
    x: tuple[str, Scale],
    y: tuple[str, Scale],
    absent: str,
    caption: str = "",
    events: Sequence[tuple[float, str]] = (),
) -> Chart:
    seen = [each for each in series if any(value is not None for _, value in each.points)]
    if not seen:
        return Chart(title, absent=absent)
    points = [point for each in seen for point in each.points]
    across = x[1]([*(at for at, _ in points), *(at for at, _ in events)])
    up = y[1]([value for _, value in points if value is not None])
    return Chart(
        title,
        caption,
        x_label=x[0] + ", log scale" * across.log,
        y_label=y[0] + ", log scale" * up.log,
        x_ticks=[(across.place(at), name) for at, name in across.ticks],
        y_ticks=[(round(100 - up.place(at), 2), name) for at, name in up.ticks],
        traces=[_trace(each, across, up) for each in seen],
        events=[(across.place(at), name) for at, name in events],
    )


def _trace(series: Series, across: Axis, up: Axis) -> Trace:
    pieces, dots = [], []
    for gap, run in groupby(thinned(series.points), lambda point: point[1] is None):
        if gap:
            continue
        placed = [
            Dot(across.place(at), round(100 - up.place(value), 2), (at, value) in series.failed)
            for at, value in run
            if value is not None
        ]
        if series.style != "dots":
            pieces.append("M" + "L".join(f"{dot.x:g} {dot.y:g}" for dot in placed))
        if series.style == "dots" or series.marked or len(placed) == 1:
            dots += placed
    return Trace(series, "".join(pieces), dots)


def thinned(points: Sequence[Point]) -> Iterator[Point]:
    """Of a long series, each stretch's lowest and highest point and a gap, so no spike is lost."""
    if len(points) <= _MOST_POINTS:
        yield from points
        return
    size = math.ceil(2 * len(points) / _MOST_POINTS)
    for start in range(0, len(points), size):
        stretch = points[start : start + size]
        seen = sorted((value, i) for i, (_, value) in enumerate(stretch) if value is not None)
        gaps = [i for i, (_, value) in enumerate(stretch) if value is None]
        keep = {i for _, i in [*seen[:1], *seen[-1:]]} | set(gaps[:1])
        yield from (stretch[i] for i in sorted(keep))
