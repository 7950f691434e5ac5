"""The steps that run on one set of topics: each rate of a ladder, or a search and its trials."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from streamcluster_bench.measure.search import RateSearch
from streamcluster_bench.plan import Plan
from streamcluster_bench.procedure import passes
from streamcluster_bench.procedure.figures import Figures
from streamcluster_bench.procedure.load import Budget, Rig
from streamcluster_bench.procedure.outcome import Ask, Outcome
from streamcluster_bench.procedure.steady import Steady
from streamcluster_bench.result import Verdict

_TRIAL_WARMUP_SHARE = 0.25
_CONFIRMATIONS = 4
_RETREAT = 0.75


class Steps:
    def __init__(
        self, plan: Plan, budget: Budget, label: str, measure: Callable[[Ask], Awaitable[Figures]]
    ) -> None:
        self._plan, self._budget, self._label, self._measure = plan, budget, label, measure
        self._done: list[Figures] = []

    async def run(self) -> list[Figures]:
        if self._plan.pace == "search":
            await self._search()
        else:
            rates: list[int | None] = [*self._plan.rates] or [None]
            for rate in rates:
                await self._step(self._in_full(rate))
        return self._done

    def _in_full(self, rate: int | None) -> Ask:
        plan = self._plan
        is_one_of_many = plan.pace == "search" or len(plan.rates) > 1
        label = f"{self._label}{rate:,}/s, " if is_one_of_many else self._label
        counts = plan.capped(plan.warmup_records, rate), plan.capped(plan.records, rate)
        return Ask(label, rate, plan.warmup, plan.duration, *counts, plan.rounds)

    async def _search(self) -> None:
        """Short trials find a rate, and a whole run must then hold it."""
        plan, search = self._plan, RateSearch(self._plan.search_from)
        warmup = plan.search_trial * _TRIAL_WARMUP_SHARE
        while rate := search.next_rate():
            trial = Ask(f"{self._label}trial at {rate:,}/s, ", rate, warmup, plan.search_trial)
            # What is left must do for the whole run too.
            needed = _records_of(trial) + _records_of(self._in_full(rate))
            if self._done and needed > self._budget.records:
                self._done[-1].outcome.was_capped = True
                break
            search.note(rate, held=await self._step(replace(trial, is_trial=True)))
        rate = search.highest_held
        for _ in range(_CONFIRMATIONS):
            if not rate or self._budget.records < _records_of(ask := self._in_full(rate)):
                break
            has_held = await self._step(ask)
            self._done[-1].step.trial = True
            rate = 0 if has_held else int(rate * _RETREAT)
        self._done[-1].step.trial = False

    async def _step(self, ask: Ask) -> bool:
        self._done.append(await self._measure(ask))
        return self._done[-1].step.verdict is Verdict.SUSTAINED


async def measure_step(rig: Rig, ask: Ask, *, has_own_batches: bool) -> Figures:
    outcome = Outcome()
    is_live = rig.plan.reading == "live"
    if ask.rate and is_live:
        await Steady(rig, in_seconds(ask, ask.rate), outcome).run()
    elif not is_live or ask.records:
        await passes.warm_up(rig, ask, outcome)
        await passes.run_rounds(rig, ask, outcome)
    elif ask.warmup_records is not None:
        await passes.warm_up(rig, ask, outcome)
        await Steady(rig, replace(ask, warmup=0), outcome).run()
    else:
        await Steady(rig, ask, outcome).run()
    return Figures(rig.plan, ask, outcome, has_own_batches)


def in_seconds(ask: Ask, rate: int) -> Ask:
    warmup = ask.warmup if ask.warmup_records is None else ask.warmup_records / rate
    duration = ask.duration if ask.records is None else ask.records / rate
    return replace(ask, warmup=warmup, duration=duration, warmup_records=None, records=None)


def _records_of(ask: Ask) -> float:
    assert ask.rate is not None
    timed = in_seconds(ask, ask.rate)
    return (timed.warmup + timed.duration * timed.rounds) * ask.rate
