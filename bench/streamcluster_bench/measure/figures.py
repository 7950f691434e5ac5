"""Turns a meter's counts into the figures of a result."""

import statistics

from streamcluster_bench.measure.meter import Meter
from streamcluster_bench.measure.track import Track
from streamcluster_bench.result import (
    AcrossRounds,
    Interval,
    Latency,
    Produce,
    Round,
    Spread,
    Throughput,
)


def _throughput(track: Track, record_size: int, rates: list[float]) -> Throughput:
    return Throughput(
        records_per_second=round(track.rate, 1),
        megabytes_per_second=round(track.rate * record_size / 1e6, 3),
        peak_records_per_second=max(rates),
    )


def produce(meter: Meter, record_size: int, series: list[Interval]) -> Produce:
    track, batches = meter.produce, meter.measured_batches
    rates = [each.produce_records_per_second for each in series]
    return Produce(
        **_throughput(track, record_size, rates).model_dump(),
        latency_ms=track.histogram().latency(),
        records_per_batch=round(track.count / batches, 1) if batches else None,
    )


def consume(meter: Meter, record_size: int, series: list[Interval]) -> Throughput:
    rates = [each.consume_records_per_second for each in series]
    return _throughput(meter.consume, record_size, rates)


def rounds(meter: Meter) -> list[Round]:
    return [
        Round(
            produce_records_per_second=round(produced, 1),
            consume_records_per_second=round(consumed, 1),
            produce_latency_ms=acknowledgements.latency(),
            end_to_end_latency_ms=receipts.latency(),
        )
        for produced, consumed, acknowledgements, receipts in zip(
            meter.produce.round_rates(),
            meter.consume.round_rates(),
            meter.produce.round_histograms(),
            meter.consume.round_histograms(),
            strict=True,
        )
    ]


def spread(values: list[float]) -> Spread:
    return Spread(median=round(statistics.median(values), 3), min=min(values), max=max(values))


def _p99_spread(latencies: list[Latency | None]) -> Spread | None:
    values = [latency.p99 for latency in latencies if latency]
    return spread(values) if values else None


def across(rounds: list[Round]) -> AcrossRounds:
    return AcrossRounds(
        produce_records_per_second=spread([each.produce_records_per_second for each in rounds]),
        consume_records_per_second=spread([each.consume_records_per_second for each in rounds]),
        produce_p99_ms=_p99_spread([each.produce_latency_ms for each in rounds]),
        end_to_end_p99_ms=_p99_spread([each.end_to_end_latency_ms for each in rounds]),
    )
