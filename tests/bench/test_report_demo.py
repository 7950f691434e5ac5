import subprocess

from streamcluster_bench.report.page import render
from streamcluster_bench.report.reading import read_result
from streamcluster_cli.local.process import COMMAND


def test_the_demo_ends_with_the_page_of_its_run(tmp_path):
    page, saved = tmp_path / "page.html", tmp_path / "result.json"
    load = ["--rate=200", "--warmup=0s", "--duration=1s", f"--out={saved}"]
    ran = subprocess.run(
        [*COMMAND, "local", "demo", "--report", page, *load], capture_output=True, text=True
    )
    assert ran.returncode in (0, 1), ran.stderr  # a busy machine may miss the rate
    assert ran.stdout.splitlines()[-1].endswith(page.as_uri())
    assert page.read_text(encoding="utf-8").strip() == render(read_result(saved)).strip()
