"""The arithmetic of the comparison with Apache Kafka."""

import json

from tools.compare.keyed import shortfall
from tools.compare.report import Report
from tools.compare.rounds import Entry, is_level
from tools.compare.sides import KAFKA, OURS
from tools.compare.window import Cost, Reading, cost_between
from tools.compare.workload import Measurement


def measured(records: int, void: str | None = None) -> Measurement:
    return Measurement("produce", records, 1000, Cost(30, 10, 8, 15, 1 << 20, void))


def report_of(*entries: Entry, rounds: int) -> Report:
    machine = {"brokerCpus": [0], "generatorCpus": [0], "system": "Linux"}
    return Report([OURS, KAFKA], rounds, 30, machine, {OURS: 1, KAFKA: 2}, list(entries))


def test_broker_cpu_includes_the_kernels_work_but_not_the_generators():
    start = Reading(seconds=100, machine=500, others=7, brokers=40, generator=3)
    end = Reading(seconds=130, machine=555, others=9, brokers=65, generator=23)
    cost = cost_between(start, end, 0, None)
    assert (cost.broker_cpu_seconds, cost.broker_process_cpu_seconds) == (33, 25)


def test_the_table_has_medians_spread_and_ratio_without_void_rounds():
    report = report_of(
        Entry(KAFKA, 1, measured(900_000, void="an ISR shrank")),
        *(Entry(OURS, n, measured(count)) for n, count in enumerate([3000, 9000, 4000], 1)),
        *(Entry(KAFKA, n, measured(count)) for n, count in enumerate([2000, 1000, 2500], 1)),
        rounds=3,
    )
    row = "| produce | records per broker CPU-second | 400 (300 to 900) | 200 (100 to 250) | 2.00 |"
    assert row in report.markdown()
    assert "an ISR shrank" in report.markdown()
    assert json.loads(report.json())["figures"][0]["ratio"] == 2
    assert report.is_complete


def test_a_side_without_a_valid_round_has_no_ratio():
    report = report_of(Entry(OURS, 1, measured(10, "x")), Entry(KAFKA, 1, measured(10)), rounds=1)
    assert "| no valid round | 1 | - |" in report.markdown()
    assert not report.is_complete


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
