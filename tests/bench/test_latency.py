import numpy as np
import pytest
from hdrh.histogram import HdrHistogram

from streamcluster_bench.measure.histogram import Histogram
from streamcluster_bench.measure.meter import Meter
from streamcluster_bench.measure.recorder import Recorder
from streamcluster_bench.measure.schedule import TICKS_PER_SECOND, Schedule
from streamcluster_bench.measure.series import Series
from streamcluster_bench.measure.tally import Latencies, RoundTally, Sample

RATE = 1000


def simulate(acknowledged_at, edges=(1, 11)) -> list[RoundTally]:
    """Sends a record every millisecond; `acknowledged_at` maps its due time to its answer's."""
    schedule, meter = Schedule(RATE), Meter(list(edges), 1, 1)
    for number in range(schedule.count_due(edges[-1])):
        numbers, answered = np.array([number]), acknowledged_at(number / RATE)
        due = schedule.due_ticks(numbers, 0)
        meter.sent(numbers, due, answered - 0.0002)
        meter.acknowledged(numbers, due, answered - 0.0002, answered)
    return meter.tally(expects_foreign=False).rounds


def stalled(start: float, end: float):
    return lambda due: end if start <= due < end else due + 0.0005


def histogram_of(micros) -> Histogram:
    recorder = Recorder([])
    due = 10**6 * TICKS_PER_SECOND - np.array(micros) * (TICKS_PER_SECOND // 10**6)
    recorder.record(due, len(due), 10**6)
    return recorder.sample()


def test_a_stall_counts_for_every_record_that_was_due_during_it():
    (measured,) = simulate(stalled(5, 5.5))
    latency = measured.latencies.produce.latency()
    assert latency.p90 == 0.5
    assert latency.p99 == pytest.approx(400, rel=0.002)
    assert latency.max == 500


def test_the_wait_before_a_send_is_also_told_apart():
    (measured,) = simulate(stalled(5, 5.5))
    assert measured.latencies.send_latency.latency().max == 0.2
    assert measured.latencies.send_delay.latency().max == 499.8


def test_a_stall_in_the_warm_up_is_not_measured():
    (measured,) = simulate(stalled(0.2, 0.9), (1, 3))
    assert measured.latencies.produce.latency().max == 0.5
    assert measured.produced == 2 * RATE


def test_records_that_arrive_after_the_end_add_to_the_latency_but_not_the_rate():
    (measured,) = simulate(stalled(2, 6), (1, 3))
    assert measured.latencies.produce.latency().max == 4000
    assert measured.produced == RATE


def test_rounds_are_merged_and_not_averaged():
    rounds = [each.latencies.produce for each in simulate(stalled(2, 2.5), (1, 2, 3, 4))]
    assert [each.latency().p99 for each in rounds] == pytest.approx([0.5, 490, 0.5], rel=0.002)
    assert Histogram.merged(rounds).latency().p99 == pytest.approx(470, rel=0.002)


def test_a_burst_is_due_all_at_once_and_keeps_the_mean_rate():
    schedule = Schedule(1000, burst=100)
    assert [schedule.count_due(now) for now in (0.001, 0.1, 0.101, 10)] == [100, 100, 200, 10_000]
    assert schedule.due_ticks(np.array([99, 100, 199]), 0).tolist() == [0, 10**6, 10**6]


def test_longer_intervals_merge_histograms():
    series = Series()
    for second in range(20):
        latencies = Latencies(produce=histogram_of([900_000 if second == 3 else 1000] * 100))
        series.add(Sample(1, latencies, failed=0, backlog=second, cpu_seconds=0.5), None)
    short, long = series.finish()
    assert len(short) == 20
    assert [(each.seconds, each.backlog) for each in long] == [(10, 9), (20, 19)]
    assert (long[0].produce_latency_ms.p50, long[0].produce_latency_ms.p95) == (1, 900)


def test_the_histogram_agrees_with_the_reference_and_can_be_decoded():
    micros = np.random.default_rng(1).lognormal(8, 3, 10_000).astype(np.int64)
    histogram, reference = histogram_of(micros), HdrHistogram(1, 10**11, 3)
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
