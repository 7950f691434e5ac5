"""The arithmetic of the comparison with Apache Kafka."""

import json

import pytest

from tools.compare import names, options
from tools.compare.faults import longest_gap
from tools.compare.keyed import shortfall
from tools.compare.report import Report
from tools.compare.rounds import Entry, is_level
from tools.compare.search import highest_rate
from tools.compare.sides import KAFKA, OURS
from tools.compare.targets import AIM_MET, MEMORY, MET, MISSED, Target
from tools.compare.window import Cost, Reading, cost_between
from tools.compare.workload import Measurement


def measured(records: int, void: str | None = None, mib: int = 1) -> Measurement:
    return Measurement(names.KEYED, records, 1000, Cost(30, 10, 8, 15, mib << 20, void))


def report_of(*entries: Entry, rounds: int) -> Report:
    machine = {"brokerCpus": [0], "generatorCpus": [0], "system": "Linux"}
    return Report([OURS, KAFKA], rounds, 30, machine, list(entries))


def test_broker_cpu_includes_the_kernels_work_but_not_the_generators():
    start = Reading(seconds=100, machine=500, others=7, brokers=40, generator=3)
    end = Reading(seconds=130, machine=555, others=9, brokers=65, generator=23)
    cost = cost_between(start, end, 0, None)
    assert (cost.broker_cpu_seconds, cost.broker_process_cpu_seconds) == (33, 25)


def test_the_table_has_medians_spread_and_ratio_without_void_rounds():
    report = report_of(
        Entry(KAFKA, 1, measured(900_000, void="an ISR shrank")),
        *(Entry(OURS, n, measured(count)) for n, count in enumerate([3000, 9000, 4000], 1)),
        *(
            Entry(KAFKA, n, measured(count, mib=10 * n))
            for n, count in enumerate([2000, 1000, 2500], 1)
        ),
        rounds=3,
    )
    row = "| records per broker CPU-second | 400 (300 to 900) | 200 (100 to 250) | 2.00 |"
    assert row in report.markdown()
    assert "an ISR shrank" in report.markdown()
    assert json.loads(report.json())["figures"][0]["ratio"] == 2
    assert report.targets()[MEMORY] == {OURS: [1], KAFKA: [30]}
    assert report.has_passed


def test_a_side_without_a_valid_round_has_no_ratio():
    report = report_of(Entry(OURS, 1, measured(10, "x")), Entry(KAFKA, 1, measured(10)), rounds=1)
    assert "| - | 1 | - | ≥ 1.2 | ≥ 2 | **missed** (rounds are missing) |" in report.markdown()
    assert not report.has_passed


def test_the_jit_compiler_is_not_counted_and_holds_the_warm_up():
    start = Reading(seconds=0, machine=0, others=0, brokers=0, generator=0, compiler=2)
    end = Reading(seconds=30, machine=50, others=1, brokers=28, generator=19, compiler=16)
    cost = cost_between(start, end, 0, None)
    assert (cost.broker_cpu_seconds, cost.broker_process_cpu_seconds) == (16, 14)
    assert not is_level([[Measurement("produce", 100, 1000, cost)]] * 3)


def test_a_side_is_level_once_it_stops_improving():
    assert not is_level([[measured(100)]])
    assert not is_level([[measured(100)], [measured(120)]])
    assert is_level([[measured(100)], [measured(120)], [measured(122)]])


def test_a_keyed_round_must_hold_its_rate_and_read_everything():
    good = {"planned": 100, "acknowledged": 100, "received": 100, "seconds": 30.02}
    assert shortfall(good, 30) is None
    assert shortfall(good | {"seconds": 31}, 30) == "the rate was not held"
    assert shortfall(good | {"planned": 101}, 30) == "the rate was not held"
    assert shortfall(good | {"received": 98}, 30) == "2 records were never received"


@pytest.mark.parametrize(("ours", "passes"), [(119, False), (120, True)])
def test_one_missed_target_fails_the_run(ours, passes):
    entries = Entry(OURS, 1, measured(ours)), Entry(KAFKA, 1, measured(100, mib=10))
    report = report_of(*entries, rounds=1)
    assert report.has_passed is passes
    report.failures["flush"] = "a broker has exited"
    assert not report.has_passed


def test_a_verdict_follows_the_direction_of_its_target():
    more, less = Target("", "", 1.5, 2), Target("", "", 0.7, 0.33, lower_is_better=True)
    assert [more.verdict(ratio) for ratio in (None, 1.49, 1.5, 2)] == [MISSED, MISSED, MET, AIM_MET]
    assert [less.verdict(ratio) for ratio in (None, 0.71, 0.7, 0.3)] == [
        MISSED,
        MISSED,
        MET,
        AIM_MET,
    ]
    assert Target("", "").verdict(5) == ""


@pytest.mark.parametrize("limit", [3_000, 19_999, 20_000, 55_000])
def test_the_search_ends_just_under_the_limit(limit):
    found = highest_rate(lambda rate: rate <= limit, 20_000, 10)
    assert found and limit / 1.1 <= found <= limit


@pytest.mark.parametrize(("holds", "found"), [(True, 400), (False, None)])
def test_the_search_is_bounded(holds, found):
    tried = []
    assert highest_rate(lambda rate: tried.append(rate) or holds, 100, 3) == found
    assert len(tried) == 3


def test_a_gap_is_one_partitions_and_may_begin_before_the_fault():
    acknowledged = [[0, 9, 10, 11, 12, 13, 14, 15], [0, 9, 10, 14, 15]]
    assert longest_gap(acknowledged, since=10.5) == 4


@pytest.mark.parametrize(
    ("arguments", "writes"),
    [
        ("", True),
        ("--workloads b", True),
        ("--seconds 29", False),
        ("--rounds 2", False),
        ("--sides kafka", False),
        ("--rate 5000", False),
        ("--quick", False),
        ("--no-write-docs", False),
        ("--rounds 1 --write-docs", True),
    ],
)
def test_only_a_full_run_writes_the_docs_unasked(arguments, writes):
    assert options.parse(["a", "b"], arguments.split()).write_docs is writes


@pytest.mark.parametrize("arguments", ["--rounds 0", "--quick --write-docs", "--workloads c"])
def test_bad_options_are_refused(arguments):
    with pytest.raises(SystemExit):
        options.parse(["a", "b"], arguments.split())
