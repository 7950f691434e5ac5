import csv
import io

import pytest
from markdown_it import MarkdownIt

from streamcluster_bench.report.comparison import Tolerances, compare
from streamcluster_bench.report.comparison_text import as_csv, markdown, print_comparison
from tests.bench.results import HOSTILE, SETTINGS, hostile_result, result, step


def against(baseline, run, **tolerances):
    return compare([("old", baseline), ("new", run)], Tolerances(**tolerances))


def test_a_run_passes_against_itself_without_a_warning():
    comparison = against(result(), result())
    assert (comparison.regressions, comparison.warnings, comparison.unmatched) == ([], [], [])


def test_a_fall_in_rate_is_named_with_its_size():
    assert against(result([5000]), result([4000])).regressions == [
        "new: produce rate fell from 5,000 to 4,000 records/s (-20.0%)",
        "new: consume rate fell from 5,000 to 4,000 records/s (-20.0%)",
    ]


@pytest.mark.parametrize(
    ("old", "new", "regressed"),
    [
        ({"rates": [5000]}, {"rates": [4500]}, False),
        ({"rates": [5000]}, {"rates": [4499]}, True),
        ({"rates": [5000]}, {"rates": [9000]}, False),
        ({"rates": [5000, 5100, 4100]}, {"rates": [4000, 3900, 4200]}, False),
        ({"rates": [5000, 5100, 4300]}, {"rates": [4000, 3900, 4200]}, True),
        ({"p99s": [8]}, {"p99s": [10]}, False),
        ({"p99s": [8]}, {"p99s": [10.1]}, True),
        ({"p99s": [8]}, {"p99s": [1]}, False),
        ({"p99s": [0.2]}, {"p99s": [0.7]}, False),
        ({"p99s": [0.2]}, {"p99s": [0.8]}, True),
        ({"p99s": [8, 8, 30]}, {"p99s": [20, 20, 20]}, False),
        ({"p99s": [8, 8, 8]}, {"p99s": [8.5, 8.5, 300]}, False),
        ({"queueing": True}, {"p99s": [900], "queueing": True}, False),
        ({"queueing": True}, {"rates": [4000], "queueing": True}, True),
        ({}, {"verdict": "records lost"}, True),
    ],
)
def test_a_regression_is_beyond_tolerance_floor_and_spread(old, new, regressed):
    assert bool(against(result(**old), result(**new)).regressions) is regressed


def test_tolerances_apply_to_their_own_figures():
    old, new = result([5000], [8]), result([4000], [16])
    assert [each.split()[2] for each in against(old, new, throughput=0.3).regressions] == ["p99"]
    assert [each.split()[2] for each in against(old, new, latency=1).regressions] == ["rate"] * 2


def test_steps_are_matched_by_rate_and_flush_not_by_order():
    old = [step(1000), step(1000, 40, flush=True), step(5000)]
    new = [step(1000, 40, flush=True), step(1000, 12)]
    comparison = against(result(steps=old), result(steps=new))
    assert comparison.regressions == [
        "new: end-to-end p99 at 1,000/s rose from 6.00 to 12.0 ms (+100.0%)"
    ]
    assert "not compared: produce rate at 5,000/s" in comparison.warnings[0]


def test_flat_out_steps_are_judged_by_rate_for_each_count_of_shards():
    old = [step(None, rate=1e6, shards=1), step(None, rate=2e6, shards=2)]
    new = [step(None, 500, rate=1e6, shards=1), step(None, rate=1e6, shards=2)]
    disk = {"driver": "disk"}
    found = against(result(steps=old, settings=disk), result(steps=new, settings=disk)).regressions
    assert found
    assert all("rate at 2 shards fell" in each for each in found)


@pytest.mark.parametrize(("found", "regressed"), [(20_000, False), (8000, True), (None, True)])
def test_searches_are_judged_by_the_rate_found(found, regressed):
    def searched(rate, p99):
        search = {"records_per_second": rate, "latency_target_ms": 50, "percentile": "p99"}
        return result(p99s=[p99], search=search)

    assert bool(against(searched(10_000, 6), searched(found, 45)).regressions) is regressed


def test_runs_with_nothing_in_common_do_not_pass():
    comparison = against(result(), result(steps=[step(1000), step(2000)]))
    assert comparison.unmatched == ["new"]
    assert markdown(comparison).startswith("## Benchmark comparison: not comparable")


def test_unlike_settings_and_machines_are_warned_of_but_not_addresses():
    changed = {"acks": "1", "topicConfig": {}, "bootstrapServers": "b:9092"}
    new = result(settings=SETTINGS | changed)
    new.environment.cpu_model = "Model B"
    assert against(result(), new).warnings == [
        "new: unlike settings: topicConfig.min.insync.replicas unset (baseline: 2); "
        "acks 1 (baseline: all)",
        "new: unlike environments: cpuModel Model B (baseline: Model A)",
    ]


@pytest.mark.parametrize("text", HOSTILE)
def test_names_stay_text_in_markdown(text):
    def tokens(name):
        source = markdown(compare([("old", result()), (name, hostile_result(name))]))
        return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)

    def shape(blocks):
        return [(each.type, [child.type for child in each.children or []]) for each in blocks]

    assert shape(tokens(text)) == shape(tokens("harmless"))
    shown = [child.content for each in tokens(text) for child in each.children or []]
    assert text in shown or not text.isprintable()


def test_markdown_makes_no_link_or_mention_of_a_bare_name():
    source = markdown(compare([("old", result()), ("https://a.test www.b.test @me", result())]))
    assert r"https\://a.test www\.b.test \@me" in source


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", 'a",=1\n=2'])
def test_names_are_no_formulas_in_csv(name):
    text = as_csv(compare([("old", result()), (name, result([4000]))]))
    rows = list(csv.DictReader(io.StringIO(text)))
    assert len(rows) == text.count("\n") - 1
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row.values())
    rate = next(row for row in rows if row["run"] != "old")
    assert (rate["value"], rate["ratio"], rate["change"]) == ("4000.0", "0.8", "regression")


@pytest.mark.parametrize("text", HOSTILE)
def test_names_stay_text_on_the_terminal(text, capsys):
    print_comparison(compare([("old", result()), (text, hostile_result(text))]))
    shown = capsys.readouterr().out
    assert shown.replace("\n", "").isprintable()
    assert f"regression: {text}:" in shown or not text.isprintable()
