import math
import re
from html.parser import HTMLParser

import pytest

from streamcluster_bench.report import plot
from streamcluster_bench.report.comparison import compare
from streamcluster_bench.report.page import render, render_comparison
from streamcluster_bench.report.run_charts import of_run
from tests.bench.results import HOSTILE, histogram, hostile_result, latency, point, result, step


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.texts.append(data)


def chart(run, title):
    return next(each for each in of_run(run) if each.title == title)


def trace(run, title, name):
    return next(each for each in chart(run, title).traces if each.series.name == name)


def both_pages(name):
    run = hostile_result(name)
    return render(run) + render_comparison(compare([("old", result()), (name, run)]))


def test_the_verdict_and_its_reason_come_before_any_figure():
    texts = Page(render(result(verdict="rate missed", reason="Too slow."))).texts
    assert texts.index("Rate missed") < texts.index("Too slow.") < texts.index("Produced")


def test_the_pages_fetch_nothing_and_run_nothing():
    source = both_pages("a")
    assert not re.search(r"<script|<link|src=|href=|url\(|@import|https?:", source)


@pytest.mark.parametrize("text", HOSTILE)
def test_names_stay_text(text):
    source = both_pages(text)
    assert Page(source).elements == Page(both_pages("harmless")).elements
    assert source.replace("\n", "").isprintable()
    assert text in Page(source).texts or not text.isprintable()


def test_the_percentile_curve_comes_from_the_histogram():
    run = result(histograms={"endToEnd": histogram([1000] * 9990 + [500_000] * 10)})
    curve = dict(trace(run, "Latency by percentile", "end to end").series.points)
    assert (curve[0], curve[2], curve[3], max(curve)) == (1, 1, 1, 4)
    assert curve[3.025] == pytest.approx(500, rel=0.001)


@pytest.mark.parametrize("encoded", [None, "", "no histogram", histogram([5])[:-8], histogram([])])
def test_without_a_histogram_the_curve_is_the_stated_percentiles(encoded):
    run = result(histograms={} if encoded is None else {"endToEnd": encoded})
    assert (2, 6) in trace(run, "Latency by percentile", "end to end").series.points
    assert "no histogram" in chart(run, "Latency by percentile").caption


def test_an_interval_without_latency_is_a_gap_not_a_zero():
    series = [point(1), point(2), point(3, 0, produce_latency_ms=None), point(4), point(5)]
    path = trace(result(series=series), "Latency", "produce p99").path
    assert path.count("M") == 2
    assert len(set(re.findall(r" ([\d.]+)", path))) == 1


def test_wide_intervals_are_drawn_level():
    run = result(series=[point(4, 1000), point(5, 0)])
    points = trace(run, "Throughput", "produced").series.points
    assert points == [(0, 1000), (4, 1000), (4, 0), (5, 0)]


def test_records_read_afterwards_have_no_end_to_end_line():
    names = [each.series.name for each in chart(result(end_to_end={}), "Latency").traces]
    assert names == ["produce p99", "p50"]


def test_absent_data_is_said_to_be_absent():
    run = result(series=[], end_to_end={}, settings={})
    run.produce.latency_ms = None
    assert all(each.absent and not each.traces for each in of_run(run))
    assert Page(render(run)).texts.count("absent") == 3
    assert [each.series.name for each in chart(result(), "CPU").traces] == ["generator"]


def test_the_fault_is_marked_at_its_time():
    gaps = {"produce_gap_ms": 900, "consume_gap_ms": 950, "records_lost": 0}
    run = result(fault={"broker": 1, "at_seconds": 2} | gaps)
    assert chart(run, "Latency").events == [(40, "broker 1 restarted")]


def test_a_ladder_is_drawn_at_the_rates_offered_and_rings_what_it_missed():
    run = result(steps=[step(9000, 80, rate=4000, verdict="rate missed"), step(1000)])
    line = trace(run, "Rate against latency", "p99")
    assert line.series.points == [(1000, 6), (9000, 80)]
    assert [dot.ring for dot in line.dots] == [False, True]


def test_a_long_run_gives_a_small_page_that_keeps_its_spike():
    series = [point(second) for second in range(1, 5000)]
    series[3333]["produce_latency_ms"] = latency(2, 1000)
    run = result(series=series)
    assert " 0L" in trace(run, "Latency", "produce p99").path
    assert len(render(run)) < 300_000


@pytest.mark.parametrize("scale", [plot.linear, plot.logarithmic, plot.counting, plot.elapsed])
@pytest.mark.parametrize("values", [[0], [1], [0.004, 0.004], [0, 3e7], [10, 1000], [99.9, 100.1]])
def test_every_value_lies_within_its_axis(scale, values):
    axis = scale(values)
    assert all(0 <= axis.place(each) <= 100 and math.isfinite(each) for each in values)
    assert len({name for _, name in axis.ticks}) == len(axis.ticks) >= 2
