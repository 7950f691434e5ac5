"""Whether a run held its rate and kept its records.

A stall just before the end and a cluster that is a little too slow both finish behind. To tell
them apart the load stays on for a short overtime: only the first can catch up under full load.
"""

from dataclasses import dataclass

from streamcluster_bench.result import Records, Verdict

RATE_TOLERANCE = 0.01
OVERTIME_SECONDS = 5.0
LONGEST_STALL_SECONDS = 20.0
_IN_FLIGHT_SECONDS = 0.05
# What catching up can excuse: this share of the measured load, or so many seconds' worth.
_FORGIVEN_SHARE = 0.2
FORGIVEN_SECONDS = 1.0


def holds_rate(achieved: float, target: int) -> bool:
    return achieved >= target * (1 - RATE_TOLERANCE)


def allowed_lag(measured: float) -> float:
    return max(measured * RATE_TOLERANCE, _IN_FLIGHT_SECONDS)


def is_caught_up(seconds_behind: float, measured: float, linger: float) -> bool:
    return seconds_behind <= linger + allowed_lag(measured)


@dataclass(frozen=True)
class Evidence:
    target: int | None
    """None when flat out."""
    produce_rate: float
    consume_rate: float | None
    """Of one subscription. None if the consumers were not meant to keep pace."""
    slowest_seconds: float
    records: Records
    is_idempotent: bool
    read_to_end: bool
    """Whether the consumers were seen to reach the end of every partition."""
    caught_up: bool = False
    """Whether it was on schedule in the end, whatever the mean rate over `measured_seconds`."""
    measured_seconds: float = 0
    backlog_stayed: bool = False


def judge(run: Evidence) -> tuple[Verdict, str]:
    records = run.records
    if records.lost:
        reason = f"{records.lost:,} acknowledged records were never received"
        if not run.read_to_end:
            reason += ", though they may still exist: the log could not be read to its end"
        return Verdict.RECORDS_LOST, f"{reason}."
    if shortfall := _shortfall(run):
        return Verdict.RATE_MISSED, shortfall
    if run.is_idempotent and (records.duplicated or records.reordered):
        return Verdict.THRESHOLD_MISSED, (
            f"{records.duplicated:,} records were duplicated and {records.reordered:,} reordered; "
            "idempotent producers allow none."
        )
    if run.target is None:
        return Verdict.SUSTAINED, (
            f"Flat out, {run.produce_rate:,.0f} records/s were acknowledged, and nothing was lost."
        )
    if not _held(run, run.target):
        return Verdict.SUSTAINED, (
            "The run was behind when measuring ended, caught up under full load, and lost nothing."
        )
    return Verdict.SUSTAINED, f"{run.target:,} records/s were held, and nothing was lost."


def _held(run: Evidence, target: int) -> bool:
    rates = (run.produce_rate, run.consume_rate)
    return all(rate is None or holds_rate(rate, target) for rate in rates)


def _is_excused(run: Evidence, target: int) -> bool:
    slowest = min(rate for rate in (run.produce_rate, run.consume_rate) if rate is not None)
    owed_seconds = (1 - slowest / target) * run.measured_seconds
    forgiven = max(_FORGIVEN_SHARE * run.measured_seconds, FORGIVEN_SECONDS)
    return run.caught_up and owed_seconds <= forgiven


def _shortfall(run: Evidence) -> str | None:
    rates = f"{run.produce_rate:,.0f} records/s were acknowledged"
    if run.consume_rate is not None:
        rates += f" and {run.consume_rate:,.0f} received"
    if run.target:
        rates += f", of {run.target:,} asked for"
    if run.records.failed:
        return f"{run.records.failed:,} sends failed; {rates}."
    if run.target is None:
        return None if run.produce_rate else "No record was acknowledged while it was measured."
    if not _held(run, run.target) and not _is_excused(run, run.target):
        return f"The run fell behind: {rates}."
    if run.backlog_stayed:
        return f"The consumers could not drain the backlog; {rates}."
    if run.slowest_seconds > LONGEST_STALL_SECONDS:
        return (
            f"The run fell {run.slowest_seconds:.0f} s behind; "
            f"a stall may last {LONGEST_STALL_SECONDS:.0f} s."
        )
    return None
