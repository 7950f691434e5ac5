"""Where a benchmark stands."""

from datetime import datetime
from typing import NamedTuple

from streamcluster_bench.result import Summary
from streamcluster_operator.kinds import holds
from streamcluster_operator.resources.benchmark import ENDED, Phase
from streamcluster_operator.resources.model import Manifest


class Standing(NamedTuple):
    phase: Phase
    reason: str
    message: str
    result: Summary | None = None


def failed(reason: str, message: str) -> Standing:
    return Standing("Failed", reason, message)


def is_over(benchmark: Manifest) -> bool:
    return benchmark.get("status", {}).get("phase") in ENDED


def has_ended(job: Manifest) -> bool:
    return holds(job, "Complete") or holds(job, "Failed")


def seconds_since(moment: str, now: datetime) -> float:
    return (now - datetime.fromisoformat(moment)).total_seconds()
