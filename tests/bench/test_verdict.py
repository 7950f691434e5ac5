import pytest

from streamcluster_bench.measure.verdict import Evidence, is_caught_up, judge
from streamcluster_bench.result import Records


def evidence(**changes) -> Evidence:
    counts = {name: changes.pop(name, 0) for name in Records.model_fields}
    clean = {
        "target": 5000,
        "produce_rate": 5000,
        "consume_rate": 5000,
        "measured_seconds": 30,
        "caught_up": False,
        "slowest_seconds": 0.02,
        "is_idempotent": True,
        "read_to_end": True,
    }
    return Evidence(records=Records(**counts), **clean | changes)


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "sustained"),
        ({"produce_rate": 4951}, "sustained"),
        ({"slowest_seconds": 3, "redelivered": 900}, "sustained"),
        ({"produce_rate": 4700, "caught_up": True}, "sustained"),
        ({"duplicated": 1, "is_idempotent": False}, "sustained"),
        ({"target": None, "produce_rate": 7, "slowest_seconds": 25}, "sustained"),
        ({"consume_rate": None}, "sustained"),
        ({"target": None, "produce_rate": 0}, "rate missed"),
        ({"target": None, "failed": 1}, "rate missed"),
        ({"consume_rate": None, "backlog_stayed": True}, "rate missed"),
        ({"produce_rate": 3900, "caught_up": True}, "rate missed"),
        ({"consume_rate": 150, "caught_up": True, "measured_seconds": 2}, "rate missed"),
        ({"produce_rate": 4949}, "rate missed"),
        ({"consume_rate": 4000}, "rate missed"),
        ({"failed": 1}, "rate missed"),
        ({"slowest_seconds": 25}, "rate missed"),
        ({"duplicated": 1}, "threshold missed"),
        ({"reordered": 1}, "threshold missed"),
        ({"lost": 1}, "records lost"),
        ({"lost": 1, "failed": 9, "produce_rate": 10}, "records lost"),
    ],
    ids=str,
)
def test_verdicts(changes, verdict):
    assert judge(evidence(**changes))[0] == verdict


def test_a_loss_says_when_the_log_could_not_be_read():
    assert "may still exist" in judge(evidence(lost=1, read_to_end=False))[1]
    assert "may still exist" not in judge(evidence(lost=1))[1]


@pytest.mark.parametrize("measured", [5, 30, 300])
def test_a_cluster_two_percent_too_slow_is_not_caught_up(measured):
    assert not is_caught_up(0.02 * measured, measured, linger=0.005)
    assert is_caught_up(0.02, measured, linger=0.005)
