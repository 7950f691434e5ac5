import io

import pytest
from rich.console import Console
from rich.live import Live

from streamcluster_bench.report.progress import Display, show_progress, sparkline
from streamcluster_bench.report.table import print_result
from streamcluster_bench.result import Interval, Latency
from tests.bench.results import HOSTILE, hostile_result, point, result, step


@pytest.fixture
def printed(capsys):
    def lines(run):
        print_result(run)
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return lines


def test_the_table_gives_rates_percentiles_and_ends_with_the_verdict(printed):
    lines = printed(result())
    assert "End to end 5,000 5.12 3.00 4.20 6.00 12.0 24.0" in lines
    assert "Brokers CPU and memory cannot be seen" in lines
    assert lines[-1] == "Verdict: sustained. The rate was held and every record arrived."


def test_what_the_driver_did_not_time_is_left_out(printed):
    run = result(end_to_end={}, settings={})
    run.produce.latency_ms = Latency(mean=1, p50=1, p95=2, p99=3, p999=4, max=5)
    lines = printed(run)
    assert "records/s MB/s p50 ms p99 ms p99.9 ms max ms" in lines
    assert "Consume 5,000 5.12 - - - -" in lines


def test_a_ladder_has_a_table_with_and_one_without_flush(printed):
    missed = step(2000, 80, rate=900, flush=True, verdict="rate missed")
    lines = printed(result(steps=[step(1000), step(2000), missed]))
    with_flush = lines.index("Records/s, and end-to-end latency in ms, with flush.messages=1")
    assert "2,000 2,000 2,000 2.40 3.00 4.20 6.00 12.0 sustained" in lines[:with_flush]
    assert "2,000 900 900 2.40 3.00 4.20 80.0 160 rate missed" in lines[with_flush:]


def test_findings_and_cautions_are_stated(printed):
    run = result(
        search={"latency_target_ms": 1, "percentile": "p99"},
        backlog={"records": 9000, "build_seconds": 2, "drain_records_per_second": 10},
        thresholds=[{"metric": "a.b", "max": 10, "value": 10.004, "passed": False}],
        scaled_down=["partitions 100 to 12"],
        queueing=True,
        notes=["The load was flat out, so the latencies measure queueing."],
    )
    lines = printed(run)
    assert "Search No rate held end-to-end p99 within 1 ms" in lines
    assert "Backlog 9,000 records built up in 2.00 s, never drained; read at 10 records/s" in lines
    assert "a.b - 10 10.004 missed" in lines
    assert "Scaled down partitions 100 to 12" in lines
    assert [line.split()[0] for line in lines if "queueing" in line] == ["Queueing"]


@pytest.mark.parametrize("text", HOSTILE)
def test_names_stay_text_in_the_table(text, printed):
    lines = printed(hostile_result(text))
    assert all(line.isprintable() for line in lines)
    assert f"Note {text}" in lines or not text.isprintable()


def test_a_log_gets_one_plain_line_for_each_event(capsys):
    with show_progress() as progress:
        progress.warn("a\x1b[2J\nb")
        progress.interval("draining", None, Interval(**point(1, produce_latency_ms=None)))
    assert [" ".join(line.split()) for line in capsys.readouterr().err.splitlines()] == [
        r"warning: a\x1b[2J\nb",
        "draining produce 5,000/s p50 - p99 - ms consume 5,000/s p50 3.00 p99 6.00 ms "
        "backlog 12 cores: generator 0.25",
    ]


@pytest.mark.parametrize(("width", "encoding"), [(80, "utf-8"), (40, "utf-8"), (80, "ascii")])
def test_the_live_view_keeps_its_height_on_any_terminal(width, encoding):
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    console = Console(file=file, width=width, force_terminal=True, color_system=None)
    with Live(console=console, auto_refresh=False) as live:
        display = Display(live)
        for second in range(70):
            display.interval("[red]", 0.5, Interval(**point(second)))
    with console.capture() as last:
        console.print(live.get_renderable())
    lines = last.get().splitlines()
    assert len(lines) == 8
    assert " 50%" in lines[0]
    assert (" 5,000 records/s  " + "█" * 34 in lines[2]) is ((width, encoding) == (80, "utf-8"))


def test_a_sparkline_starts_at_zero_and_leaves_gaps():
    assert sparkline([0, 7, None, 3]) == "▁█ ▄"
    assert sparkline([0, 0]) == "▁▁"
