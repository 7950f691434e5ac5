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


def holds_rate(achieved: float, target: int) -> bool:
    return achieved >= target * (1 - RATE_TOLERANCE)


def is_caught_up(seconds_behind: float, measured: float, linger: float) -> bool:
    return seconds_behind <= linger + max(measured * RATE_TOLERANCE, _IN_FLIGHT_SECONDS)


@dataclass(frozen=True)
class Evidence:
    target: int
    produce_rate: float
    consume_rate: float
    caught_up_in_overtime: bool
    slowest_seconds: float
    records: Records
    is_idempotent: bool
    read_to_end: bool
    """Whether the consumers were seen to reach the end of every partition."""


def judge(run: Evidence) -> tuple[Verdict, str]:
    records = run.records
    if records.lost:
        reason = f"{records.lost:,} acknowledged records were never received"
        if not run.read_to_end:
            reason += ", though they may still exist: the log could not be read to its end"
        return Verdict.RECORDS_LOST, f"{reason}."

    rates = (
        f"{run.produce_rate:,.0f} records/s were acknowledged and {run.consume_rate:,.0f} "
        f"received, of {run.target:,} asked for"
    )
    held = holds_rate(min(run.produce_rate, run.consume_rate), run.target)
    if records.failed:
        return Verdict.RATE_MISSED, f"{records.failed:,} sends failed; {rates}."
    if not held and not run.caught_up_in_overtime:
        return Verdict.RATE_MISSED, f"Only {rates}."
    if run.slowest_seconds > LONGEST_STALL_SECONDS:
        return Verdict.RATE_MISSED, (
            f"The run fell {run.slowest_seconds:.0f} s behind; "
            f"a stall may last {LONGEST_STALL_SECONDS:.0f} s."
        )
    if run.is_idempotent and (records.duplicated or records.reordered):
        return Verdict.THRESHOLD_MISSED, (
            f"{records.duplicated:,} records were duplicated and {records.reordered:,} reordered; "
            "idempotent producers allow none."
        )
    if not held:
        return Verdict.SUSTAINED, (
            "The run was behind when measuring ended, caught up under full load, and lost nothing."
        )
    return Verdict.SUSTAINED, f"{run.target:,} records/s were held, and nothing was lost."
