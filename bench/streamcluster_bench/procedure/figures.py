"""Turns what came of a step into its figures and its verdict."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

from streamcluster_bench.measure.tally import Latencies
from streamcluster_bench.measure.verdict import Evidence, judge
from streamcluster_bench.plan import Plan
from streamcluster_bench.procedure.load import Cost
from streamcluster_bench.procedure.outcome import Ask, Outcome
from streamcluster_bench.result import (
    AcrossRounds,
    EndToEnd,
    Interval,
    Latency,
    Produce,
    Round,
    Spread,
    Step,
    Throughput,
    Verdict,
)

FLUSH_SETTING = "flush.messages"
_SHORTEST_PEAK_SECONDS = 0.5


@dataclass
class Figures:
    plan: Plan
    ask: Ask
    outcome: Outcome
    has_own_batches: bool

    @cached_property
    def latencies(self) -> Latencies:
        return Latencies.merged([each.tally.latencies for each in self.outcome.rounds])

    @cached_property
    def series(self) -> tuple[list[Interval], list[Interval] | None]:
        finest, coarse = self.outcome.series.finish()
        if self.plan.reading != "live":
            for point in finest + (coarse or []):
                point.end_to_end_latency_ms = None
        return finest, coarse

    @property
    def cost(self) -> Cost:
        return reduce(Cost.plus, self.outcome.costs + self.outcome.consume_costs)

    @property
    def produced(self) -> int:
        return sum(each.tally.produced for each in self.outcome.rounds)

    @property
    def seconds(self) -> float:
        return sum(each.produce_seconds for each in self.outcome.rounds)

    @cached_property
    def step(self) -> Step:
        plan, produce, consume = self.plan, self._produce(), self._consume()
        end_to_end = EndToEnd(latency_ms=self.latencies.end_to_end.latency())
        verdict, reason = self._judge(produce, consume, end_to_end)
        return Step(
            target_records_per_second=self.ask.rate,
            flush=plan.topic_config.get(FLUSH_SETTING) == "1",
            shards=plan.workers if plan.shards else None,
            trial=self.ask.is_trial,
            verdict=verdict,
            reason=reason,
            limited_by=reduce(Cost.plus, self.outcome.costs).generator.limit(),
            produce=produce,
            consume=consume,
            end_to_end=end_to_end,
        )

    def rounds(self) -> list[Round]:
        return [
            Round(
                produce_records_per_second=round(tally.produced / produce_seconds, 1),
                consume_records_per_second=round(tally.consumed / consume_seconds, 1),
                produce_latency_ms=tally.latencies.produce.latency(),
                end_to_end_latency_ms=tally.latencies.end_to_end.latency(),
            )
            for tally, produce_seconds, consume_seconds in self.outcome.rounds
        ]

    def _judge(self, produce: Produce, consume: Throughput, ends: EndToEnd) -> tuple[Verdict, str]:
        plan, outcome = self.plan, self.outcome
        keeps_pace = plan.reading == "live" and outcome.backlog is None
        slowest = max(self.latencies.produce.max, self.latencies.end_to_end.max * keeps_pace)
        verdict, reason = judge(
            Evidence(
                target=self.ask.rate,
                produce_rate=produce.records_per_second,
                consume_rate=consume.records_per_second / plan.subscriptions
                if keeps_pace
                else None,
                measured_seconds=self.seconds,
                caught_up=outcome.caught_up,
                slowest_seconds=slowest / 1e6,
                records=outcome.fates.records(),
                is_idempotent=plan.idempotent,
                read_to_end=outcome.read_to_end,
                backlog_stayed=bool(outcome.backlog and outcome.backlog.drain_seconds is None),
            )
        )
        if plan.pace != "search" or verdict is not Verdict.SUSTAINED:
            return verdict, reason
        name, target = plan.latency_percentile, plan.latency_target * 1000
        if ends.latency_ms is None:
            return Verdict.RATE_MISSED, "No record was due while it was measured."
        latency = getattr(ends.latency_ms, name)
        found = f"At {self.ask.rate:,} records/s the end-to-end {name} was {latency:,g} ms"
        if latency > target:
            return Verdict.THRESHOLD_MISSED, f"{found}, over the target of {target:,g} ms."
        return verdict, f"{found}, within the target of {target:,g} ms, and nothing was lost."

    def _produce(self) -> Produce:
        fates, costs = self.outcome.fates, self.outcome.costs if self.outcome.consume_costs else []
        per_batch = None
        if fates.parcels and not self.has_own_batches:
            per_batch = round(fates.records().sent / fates.parcels, 1)
        return Produce(
            **self._flow(
                self.produced, self.seconds, costs, lambda i: i.produce_records_per_second
            ),
            latency_ms=self.latencies.produce.latency(),
            records_per_batch=per_batch,
        )

    def _consume(self) -> Throughput:
        count = sum(each.tally.consumed for each in self.outcome.rounds)
        seconds = sum(each.consume_seconds for each in self.outcome.rounds)
        costs = self.outcome.consume_costs
        return Throughput(
            **self._flow(count, seconds, costs, lambda i: i.consume_records_per_second)
        )

    def _flow(
        self, count: int, seconds: float, costs: list[Cost], rate_in: Callable[[Interval], float]
    ) -> dict[str, Any]:
        rate, points = round(count / seconds, 1), self.series[0]
        starts = [0, *(point.seconds for point in points)]
        rates = [
            rate_in(point)
            for point, start in zip(points, starts, strict=False)
            if point.seconds - start >= _SHORTEST_PEAK_SECONDS
        ]
        flow = {
            "records_per_second": rate,
            "megabytes_per_second": round(rate * self.plan.record_size / 1e6, 3),
            "peak_records_per_second": max([rate, *rates]),
        }
        if costs:
            cost = reduce(Cost.plus, costs)
            flow["records_per_client_cpu_second"] = round(count / cost.generator.cpu_seconds)
            if cost.brokers and cost.brokers.cpu_seconds:
                flow["records_per_broker_cpu_second"] = round(count / cost.brokers.cpu_seconds)
        return flow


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
