"""A soak must be able to fail."""

from collections import Counter
from dataclasses import replace

import pytest

from tests.faults.soak.verdict import MIB, Report, Usage

LEVEL = [Usage(80 * MIB, 100)] * 100
SOUND = Report(Counter(kill=3), {"events": 1000}, 5, LEVEL, commits=30, aborts=10)


def test_a_warm_up_and_a_passing_peak_are_level():
    usage = [Usage(40 * MIB, 20)] * 20 + LEVEL[:70] + [Usage(200 * MIB, 900)] * 10
    assert replace(SOUND, usage=usage).failures() == []


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        ({"faults": Counter(kill=3, wipe=0)}, "no fault of the kind wipe"),
        ({"acknowledged": {"events": 1000, "flushed": 0}}, "no records were acknowledged on fl"),
        ({"elections": 0}, "no leader was elected"),
        ({"commits": 0}, "no transaction was committed"),
        ({"aborts": 0}, "no transaction was aborted"),
        ({"problems": ["lost: a"]}, "lost: a"),
        ({"usage": [Usage(80 * MIB + n * MIB // 5, 100) for n in range(100)]}, "memory is not"),
        ({"usage": [Usage(80 * MIB, 100 + n) for n in range(100)]}, "open files are not"),
        ({"usage": LEVEL[:5]}, "too briefly"),
    ],
)
def test_each_shortfall_fails_the_run(change, failure):
    report = replace(SOUND, **change)
    (found,) = report.failures()
    assert failure in found
    assert f"FAILED: {found}" in report.describe()
