"""`kubectl streamcluster`, found on the PATH by the real kubectl."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from e2e.kube import Namespace, example
from e2e.nodes import ON_PLAIN_NODE, PLAIN_NODE, new_disk, offer

SHORT = ("--set", "warmup=1s", "--set", "duration=3s", "--set", "rate=200")
PLACED = (
    *("--set", f"nodeSelector.kubernetes.io/hostname={PLAIN_NODE}"),
    *("--set", "tolerations=[{operator: Exists}]"),
)


@pytest.fixture(scope="module")
def demo(shared: Namespace) -> Namespace:
    storage = offer(shared, [new_disk(PLAIN_NODE) for _ in range(4)])  # one is spare
    shared.apply(example("laptop", storage=storage, **ON_PLAIN_NODE), example("topic"))
    shared.await_condition("stc/demo", "Ready")
    shared.await_condition("streamtopic/orders", "Ready")
    return shared


def plugin(namespace: Namespace, *arguments: object, code: int = 0) -> str:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["kubectl", "streamcluster", *map(str, arguments), "-n", namespace.name]
    done = subprocess.run(
        command,
        env=os.environ | {"PATH": path},
        input="",
        capture_output=True,
        text=True,
        check=False,
    )
    print(done.stderr, done.stdout)
    assert done.returncode == code
    return done.stderr if code == 2 else done.stdout


def test_status_shows_every_broker(demo: Namespace) -> None:
    screen = plugin(demo, "status")
    assert "is Ready, with 3 of 3 brokers" in screen
    assert "1 of 1 are Ready" in screen
    assert all(pod["spec"]["nodeName"] in screen for pod in demo.brokers())
    seen = json.loads(plugin(demo, "status", "demo", "-o", "json"))
    assert [each["id"] for each in seen["brokers"]] == [0, 1, 2]
    assert plugin(demo, "status", "dmeo", code=2).endswith("only demo\n")


def test_restart_one_broker_and_then_all(demo: Namespace) -> None:
    first = demo.broker_uids()
    plugin(demo, "restart", "--broker", 1, "--wait")
    second = demo.broker_uids()
    assert [old == new for old, new in zip(first, second, strict=True)] == [True, False, True]
    plugin(demo, "restart", "--wait")
    assert not set(second) & set(demo.broker_uids())
    assert demo.condition("stc/demo", "InSync")["status"] == "True"


def test_replace_a_volume(demo: Namespace) -> None:
    old = demo.get("pvc/data-demo-2")["spec"]["volumeName"]
    assert "--yes" in plugin(demo, "replace", "--broker", 2, code=2)
    assert old in plugin(demo, "replace", "--broker", 2, "--yes", "--wait")
    assert demo.get("pvc/data-demo-2")["spec"]["volumeName"] != old
    refilled = demo.get("stc/demo")["status"]["brokers"][2]
    assert (refilled["replicas"], refilled["catchingUp"]) == (6, 0)


def test_bench_and_report(demo: Namespace, tmp_path: Path) -> None:
    impossible = ("--set", "thresholds=[{metric: endToEnd.latencyMs.p50, max: 0.001}]")
    assert "Produce" in plugin(demo, "bench", *SHORT, *PLACED, *impossible, code=1)
    (name,) = demo.names("streambenchmarks")
    plugin(demo, "report", name.partition("/")[2], "--out", tmp_path / "page.html")
    assert "<svg" in (tmp_path / "page.html").read_text()
