"""The spec's thresholds, which turn a run into a gate."""

from typing import Any

from streamcluster_bench.plan import Threshold
from streamcluster_bench.result import Check, Result, Verdict


def apply_thresholds(result: Result, thresholds: list[Threshold]) -> None:
    figures = result.summary().model_dump(by_alias=True)
    checks = [_check(each, figures) for each in thresholds]
    result.thresholds = checks or None
    missed = [check for check in checks if not check.passed]
    if missed and result.verdict is Verdict.SUSTAINED:
        more = f", and {len(missed) - 1} more threshold(s) were missed" if missed[1:] else ""
        result.verdict, result.reason = Verdict.THRESHOLD_MISSED, f"{_why(missed[0])}{more}."


def _check(threshold: Threshold, figures: dict[str, Any]) -> Check:
    value: Any = figures
    for key in threshold.metric.split("."):
        value = value and value.get(key)
    low, high = threshold.min, threshold.max
    passed = value is not None and (low is None or value >= low) and (high is None or value <= high)
    return Check(metric=threshold.metric, min=low, max=high, value=value, passed=passed)


def _why(check: Check) -> str:
    if check.value is None:
        return f"{check.metric} has a threshold, but this run could not see it"
    is_low = check.min is not None and check.value < check.min
    bound = f"under {check.min:,.10g}" if is_low else f"over {check.max:,.10g}"
    return f"{check.metric} is {check.value:,.10g}, {bound}"
