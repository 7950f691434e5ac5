"""Gathers samples into a run's series. Longer intervals merge histograms, never percentiles."""

from streamcluster_bench.measure.tally import Sample
from streamcluster_bench.result import Interval

_LONG_SECONDS = 10
_MOST_SHORT_POINTS = 600
_JITTER_SECONDS = 0.5


def interval(sample: Sample, end: float, broker_cores: float | None) -> Interval:
    latencies = sample.latencies
    return Interval(
        seconds=round(end, 3),
        produce_records_per_second=round(latencies.produce.count / sample.seconds, 1),
        consume_records_per_second=round(latencies.end_to_end.count / sample.seconds, 1),
        failed_records_per_second=round(sample.failed / sample.seconds, 1),
        produce_latency_ms=latencies.produce.latency(),
        end_to_end_latency_ms=latencies.end_to_end.latency(),
        send_latency_ms=latencies.send_latency.latency(),
        send_delay_ms=latencies.send_delay.latency(),
        backlog=sample.backlog,
        generator_cpu_cores=round(sample.cpu_seconds / sample.seconds, 3),
        broker_cpu_cores=broker_cores,
    )


class Series:
    def __init__(self) -> None:
        self._seconds = 0.0
        self._short: list[Interval] | None = []
        self._long: list[Interval] = []
        self._gathered: list[Sample] = []
        self._cores: list[float | None] = []

    def add(self, sample: Sample, broker_cores: float | None) -> Interval:
        self._seconds += sample.seconds
        point = interval(sample, self._seconds, broker_cores)
        if self._short is not None:
            self._short.append(point)
            if len(self._short) > _MOST_SHORT_POINTS:
                self._short = None
        self._gathered.append(sample)
        self._cores.append(broker_cores)
        if sum(each.seconds for each in self._gathered) > _LONG_SECONDS - _JITTER_SECONDS:
            self._close_long()
        return point

    def finish(self) -> tuple[list[Interval], list[Interval] | None]:
        """The finest series that is not too long, and the one of 10 s if that is another."""
        if self._gathered:
            self._close_long()
        return (self._long, None) if self._short is None else (self._short, self._long)

    def _close_long(self) -> None:
        seen = [cores for cores in self._cores if cores is not None]
        cores = round(sum(seen) / len(seen), 3) if seen else None
        self._long.append(interval(Sample.in_a_row(self._gathered), self._seconds, cores))
        self._gathered, self._cores = [], []
