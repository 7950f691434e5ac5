import numpy as np
import pytest
from hdrh.histogram import HdrHistogram

from streamcluster_bench.measure import figures
from streamcluster_bench.measure.histogram import Histogram
from streamcluster_bench.measure.meter import Meter
from streamcluster_bench.measure.schedule import Schedule

RATE = 1000


def simulate(acknowledged_at, warmup: float = 1, duration: float = 10, rounds: int = 1) -> Meter:
    """Sends a record every millisecond; `acknowledged_at` maps its due time to its answer's."""
    meter = Meter(Schedule(RATE, 1, warmup, duration, rounds))
    for number in range(meter.schedule.count_due(meter.schedule.end)):
        meter.ledger.send(np.array([number]))
        meter.acknowledged(np.array([number]), acknowledged_at(number / RATE))
    return meter


def stalled(start: float, end: float):
    return lambda due: end if start <= due < end else due + 0.0005


def test_a_stall_counts_for_every_record_that_was_due_during_it():
    latency = simulate(stalled(5, 5.5)).produce.histogram().latency()
    assert latency.p90 == 0.5
    assert latency.p99 == pytest.approx(400, rel=0.002)
    assert latency.max == 500


def test_a_stall_in_the_warm_up_is_not_measured():
    meter = simulate(stalled(0.2, 0.9), duration=2)
    assert meter.produce.histogram().latency().max == 0.5
    assert meter.produce.rate == RATE


def test_records_that_arrive_after_the_end_add_to_the_latency_but_not_the_rate():
    meter = simulate(stalled(2, 6), duration=2)
    assert meter.produce.histogram().latency().max == 4000
    assert meter.produce.rate == RATE / 2


def test_rounds_are_merged_and_not_averaged():
    meter = simulate(stalled(2, 2.5), duration=1, rounds=3)
    spread = figures.across(figures.rounds(meter)).produce_p99_ms
    assert (spread.min, spread.median) == (0.5, 0.5)
    assert spread.max == pytest.approx(490, rel=0.002)
    assert meter.produce.histogram().latency().p99 == pytest.approx(470, rel=0.002)


def test_the_histogram_agrees_with_the_reference_and_can_be_decoded():
    micros = np.random.default_rng(1).lognormal(8, 3, 10_000).astype(np.int64)
    histogram, reference = Histogram(), HdrHistogram(1, 10**11, 3)
    histogram.record(micros / 1e6)
    for value in micros.tolist():
        reference.record_value(value)
    latency, decoded = histogram.latency(), HdrHistogram.decode(histogram.encode())
    assert decoded.get_total_count() == len(micros)
    for name, percentile in {"p25": 25, "p50": 50, "p99": 99, "p9999": 99.99}.items():
        expected = reference.get_value_at_percentile(percentile)
        assert getattr(latency, name) == expected / 1000
        assert decoded.get_value_at_percentile(percentile) == expected
    assert latency.max == micros.max() / 1000


def test_no_records_means_no_latency():
    assert Histogram().latency() is None
