"""What a run and `bench nightly` ask of Kubernetes, against a small API server on loopback."""

import asyncio
import base64
import json
import os
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from streamcluster_bench import result_map
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.in_cluster import InCluster
from streamcluster_bench.kube_api import KubeApi
from streamcluster_bench.report.reading import parse_result
from streamcluster_bench.result import Result
from streamcluster_cli.commands import app
from tests.operator.test_benchmark_decisions import RATES, SUMMARY

SERIES = "streamcluster.io/nightly"


def result(rate: int = 5000, verdict: str = "sustained", notes: tuple = ()) -> Result:
    rates, spread = (
        RATES | {"recordsPerSecond": rate},
        dict.fromkeys(("median", "min", "max"), rate),
    )
    whole = SUMMARY | {
        "verdict": verdict,
        "produce": rates,
        "consume": rates,
        "name": "quick",
        "startedAt": "2026-01-01T00:00:00Z",
        "acrossRounds": {"produceRecordsPerSecond": spread, "consumeRecordsPerSecond": spread},
        "environment": {"versions": {}, "system": "Linux", "kernelSettings": {}},
        "notes": notes,
        **{name: {} for name in ("settings", "errors", "histograms")},
        **{name: [] for name in ("series", "rounds")},
    }
    return parse_result(json.dumps(whole).encode())


def merged(old: dict, patch: dict) -> dict:
    new = old | {
        k: merged(old.get(k, {}), v) if isinstance(v, dict) else v for k, v in patch.items()
    }
    return {key: value for key, value in new.items() if value is not None}


class Server(ThreadingHTTPServer):
    """Plays the operator too: a new benchmark ends at once, as `outcome` says."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects: dict[str, dict] = {}
        self.outcome: Result | str | None = result()
        self.outages = 0
        self.open = threading.Event()
        self.open.set()

    def add(self, plural: str, name: str, **metadata: object) -> dict:
        made = {"metadata": {"name": name, "creationTimestamp": "2026-01-01T00:00:00Z"} | metadata}
        self.objects[f"{plural}/{name}"] = made
        return made

    def named(self, plural: str) -> list[str]:
        return [key.partition("/")[2] for key in self.objects if key.startswith(plural)]

    def answer(self, method: str, key: str, query: str, body: dict) -> dict | None:
        if method == "POST":
            made = self.add(key, **body["metadata"])
            if key == "streambenchmarks":
                made |= {"spec": body["spec"], "status": self._run(body["metadata"]["name"])}
            return made
        if "/" not in key:
            assert query == f"labelSelector={SERIES}%3Dnightly"
            found = [each for name, each in self.objects.items() if name.startswith(key)]
            return {"items": [e for e in found if SERIES in e["metadata"].get("labels", {})]}
        if method == "PATCH" and key in self.objects:
            self.objects[key] = merged(self.objects[key], body)
        return self.objects.pop(key, None) if method == "DELETE" else self.objects.get(key)

    def _run(self, name: str) -> dict:
        if not isinstance(self.outcome, Result):
            return {"phase": "Failed" if self.outcome else "Queued", "message": self.outcome}
        self.add("configmaps", name)["data"] = {"result.json": self.outcome.to_json()}
        return {"phase": "Complete", "message": "", "result": {}, "resultConfigMap": name}


class Handler(BaseHTTPRequestHandler):
    def respond(self) -> None:
        self.server.open.wait()
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        key, _, query = self.path.partition("/namespaces/shop/")[2].partition("?")
        self.server.outages -= (down := self.server.outages > 0)
        found = None if down else self.server.answer(self.command, key, query, body)
        self.send_response(503 if down else 200 if found else 404)
        self.end_headers()
        self.wfile.write(json.dumps(found or {"message": f"{key} not found"}).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = respond  # noqa: N815

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture
def server(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Server]:
    with Server() as made:
        kubeconfig = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "namespace": "shop"}}],
            "clusters": [
                {"name": "test", "cluster": {"server": f"http://127.0.0.1:{made.server_port}"}}
            ],
        }
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
        threading.Thread(target=made.serve_forever, args=(0.01,)).start()
        yield made
        made.open.set()
        made.shutdown()


@pytest.fixture
def nightly(server: Server, tmp_path: Path):
    def run(*options: str, spec: str = "{cluster: demo, workers: '2'}") -> tuple[int, str]:
        file = tmp_path / "benchmark.yaml"
        text = f"\ufeffkind: StreamBenchmark\r\nmetadata: {{name: nightly}}\r\nspec: {spec}\r\n"
        file.write_bytes(text.encode())
        done = CliRunner().invoke(app, ["bench", "nightly", "-f", str(file), *options])
        assert isinstance(done.exception, SystemExit | None), done.exception
        return done.exit_code, done.output

    return run


@pytest.mark.parametrize(("notes", "field"), [(["é"], "data"), (["é" * 600_000], "binaryData")])
def test_a_result_is_stored_through_an_outage(server: Server, notes: list, field: str) -> None:
    server.add("configmaps", "quick-result")
    server.outages = 1
    InCluster(KubeApi.like_kubectl()).store_result("quick-result", result(notes=notes))
    stored = server.objects["configmaps/quick-result"]
    assert [name for name in ("data", "binaryData") if stored[name]] == [field]
    assert parse_result(result_map.unpack(stored)) == result(notes=notes)


def test_a_result_that_cannot_be_stored_or_read_says_why(server: Server) -> None:
    pod = InCluster(KubeApi.like_kubectl())
    with pytest.raises(BenchmarkError, match=r"in ConfigMap absent: .*not found"):
        pod.store_result("absent", result())
    with pytest.raises(BenchmarkError, match="too many for a ConfigMap"):
        pod.store_result("absent", result(notes=[os.urandom(1 << 20).hex()]))
    cut = {"result.json.gz": base64.b64encode(b"\x1f\x8b\x08").decode()}
    with pytest.raises(BenchmarkError, match="damaged"):
        result_map.unpack({"metadata": {"name": "cut"}, "binaryData": cut})


@pytest.mark.usefixtures("server")
def test_outside_a_pod() -> None:
    with pytest.raises(BenchmarkError, match="not in a pod"):
        InCluster()


async def test_a_restart_does_not_hold_up_the_load(server: Server) -> None:
    pod = InCluster(KubeApi.like_kubectl())
    server.add("pods", "demo-1")
    server.open.clear()
    asyncio.get_running_loop().call_later(0.05, server.open.set)
    await pod.restart_pod("demo-1")
    assert server.named("pods") == []
    with pytest.raises(BenchmarkError, match=r"cannot restart pod demo-1: .*not found"):
        await pod.restart_pod("demo-1")


def test_only_the_first_sustained_night_becomes_the_baseline(server: Server, nightly) -> None:
    def night(outcome: Result | str) -> tuple[int, str]:
        server.outcome = outcome
        return nightly()

    assert night(result(100, "rate missed"))[0] == 1
    assert night(result(5000))[0] == 0
    assert night(result(4900))[0] == 0
    code, output = night(result(4000))
    assert (code, "fell from 5,000 to 4,000" in output) == (1, True), output
    assert night(result(5000, "records lost"))[0] == 1
    code, output = night("the brokers refused the topic")
    assert (code, output.endswith("no result: the brokers refused the topic\n")) == (2, True)
    assert (
        parse_result(result_map.unpack(server.objects["configmaps/nightly-baseline"])) == result()
    )


def test_only_the_newest_runs_of_the_series_are_kept(server: Server, nightly) -> None:
    server.add("streambenchmarks", "unrelated")
    for day in (2, 3, 1):
        made = f"2025-12-0{day}T00:00:00Z"
        server.add("streambenchmarks", f"day{day}", creationTimestamp=made, labels={SERIES: "x"})
    assert nightly("--keep=2")[0] == 0
    *older, tonight = server.named("streambenchmarks")
    assert older == ["unrelated", "day3"]
    assert server.objects[f"streambenchmarks/{tonight}"]["spec"]["workers"] == 2


def test_a_run_that_does_not_end_is_deleted(server: Server, nightly) -> None:
    server.outcome = None
    code, output = nightly("--timeout=10ms")
    assert (code, "did not end within" in output) == (2, True)
    assert server.named("streambenchmarks") == []


def test_bad_input_starts_no_run(server: Server, nightly) -> None:
    assert "unknown field spec.rat;" in nightly(spec="{cluster: demo, rat: 5}")[1]
    assert "set either cluster or bootstrapServers" in nightly(spec="{rate: 5}")[1]
    assert nightly("--timeout=soon")[1].startswith("error: --timeout: ")
    server.add("configmaps", "nightly-baseline")["data"] = {"result.json": "{"}
    code, output = nightly()
    assert (code, output.startswith("error: the baseline in ConfigMap nightly-base")) == (2, True)
    assert server.named("streambenchmarks") == []
