import gzip
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from streamcluster_bench.report.reading import parse_result
from streamcluster_cli.commands import app
from tests.bench.results import result, step

GOOD = result().to_json(indent=2)


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old.json").write_text(GOOD)
    Path("slow.json").write_text(result([4000], [9]).to_json())
    Path("ladder.json").write_text(result(steps=[step(1000), step(2000)]).to_json())
    Path("error.json").write_text('{"error": "nothing answers at b:9092"}')


def bench(line, stdin=None):
    return CliRunner().invoke(app, ["bench", *line.split()], stdin, catch_exceptions=False)


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(GOOD.encode()),
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.replace('"lost": 0', '"lost": "0"').encode(),
        GOOD.replace('"p50"', '"newer": {"a": 1}, "p50"').replace("{", '{"b": 1,', 1).encode(),
    ],
    ids=["gzip", "crlf and bom", "utf-16", "quoted number", "newer keys"],
)
def test_every_form_of_a_result_reads_the_same(data):
    assert parse_result(data) == result()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "it is empty"),
        (GOOD[:200], "not JSON (line"),
        (b"\x89PNG\xff", "not JSON"),
        ("[" * 100_000, "not JSON"),
        (gzip.compress(GOOD.encode())[:-30], "damaged or cut short"),
        ("[1]", "not a benchmark result"),
        ('{"publishRate": []}', "OMB's format"),
        ('{"error": "a\\nb"}', "could not run: a"),
        (result().summary().to_json(), "only a summary"),
        (GOOD.replace('"lost"', '"gone"'), "records.lost is missing"),
        (GOOD.replace('"p99": 4.0', '"p99": NaN'), "NaN is not a figure"),
        (GOOD.replace('"p99": 4.0', '"p99": "NaN"'), "is not a figure"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "file",
)
def test_what_is_no_result_gets_one_line(data, cause):
    Path("x.json").write_bytes(data if isinstance(data, bytes) else data.encode())
    ran = bench("report x.json")
    assert ran.exit_code == 2
    [line] = ran.stderr.splitlines()
    assert line.startswith("error: x.json: ")
    assert cause in line
    assert not Path("x.html").exists()


def test_the_page_goes_beside_the_result_or_through_a_pipe():
    assert bench("report old.json").stderr == "Wrote old.html\n"
    piped = bench("report -", gzip.compress(GOOD.encode()))
    assert piped.stdout == Path("old.html").read_text(encoding="utf-8")
    assert piped.stdout.startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("compare old.json old.json", 0, "Result: no regression"),
        ("compare old.json old.json slow.json", 1, "Result: 3 regressions"),
        ("compare old.json slow.json --tolerance 25% --latency-tolerance 50%", 0, "over 25% lower"),
        ("compare old.json slow.json --tolerance 25% --latency-floor 3ms", 0, "3 ms higher"),
        ("compare old.json slow.json --format markdown", 1, "| old.json (baseline) | slow.json |"),
        ("compare old.json error.json", 2, "could not run: nothing answers at b:9092"),
        ("compare old.json ladder.json", 2, "no judged figure in common"),
        ("compare old.json gone.json", 2, "cannot read gone.json: no such file"),
        ("compare old.json", 2, "at least two"),
        ("compare - -", 2, "only one"),
        ("compare old.json slow.json --tolerance 0.1", 2, "write it like 5%"),
        ("compare old.json slow.json --format pdf", 2, "'pdf' is not"),
        ("compare old.json slow.json --out x.txt", 2, "--out needs --format"),
        ("compare old.json slow.json --out no/x.md", 2, "cannot write no/x.md"),
        ("compare old.json slow.json --format csv --out ./old.json", 2, "one of the results"),
        ("report old.json --out old.json", 2, "one of the results"),
    ],
)
def test_exit_codes_tell_pass_regression_and_failure_apart(line, code, said):
    ran = bench(line)
    assert ran.exit_code == code
    assert said in ran.output
    assert json.loads(Path("old.json").read_text())


@pytest.mark.parametrize(("name", "start"), [("c.html", "<!doc"), ("c.md", "## "), ("c.csv", '"r')])
def test_the_format_follows_the_name_of_the_file(name, start):
    assert bench(f"compare old.json slow.json --out {name}").exit_code == 1
    assert Path(name).read_text(encoding="utf-8").startswith(start)
