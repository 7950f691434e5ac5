"""`kubectl streamcluster`, against an API server on loopback. e2e has it against a real one."""

import io
import json
import socket
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from rich.console import Console
from typer.testing import CliRunner

from streamcluster_cli import stream_benchmarks
from streamcluster_cli.plugin.commands import app
from streamcluster_cli.plugin.overview import overview
from streamcluster_cli.plugin.screen import draw
from streamcluster_operator.resources.cluster import ClusterStatus
from tests.operator.test_kubernetes_clients import merged, result

THEN = "2026-01-01T00:00:00Z"
WAITING = "demo-1 waits for partition orders-3: broker 2 is out of sync"
RESTART = "streamcluster.io/restart"


def conditions(**wrong):
    names = ("Ready", "UpToDate", "InSync", "VolumesAvailable", "CPUsPinned", "Paused")
    return [
        {
            "type": name,
            "status": str((name in wrong) == (name == "Paused")),
            "reason": "Because",
            "message": wrong.get(name, "fine"),
            "observedGeneration": 1,
            "lastTransitionTime": THEN,
        }
        for name in names
    ]


def cluster(name="demo", **wrong):
    brokers = [
        {
            "name": f"{name}-{n}",
            "id": n,
            "node": f"ip-10-120-{n}-217.eu-central-1.compute.internal",
            "zone": f"eu-central-1{'abc'[n]}",
            "ready": True,
            "live": True,
            "controller": n == 0,
            "image": f"registry.example/streamcluster:0.{1 + n // 2}.0",
            "upToDate": n == 2,
            "replicas": 1200,
            "leaders": 400,
            "catchingUp": 37 * (n == 2),
            "pinned": True,
            "disk": "nvme1n1",
            "diskUsedPercent": 41,
            "capacity": "1740Gi",
        }
        for n in range(3)
    ]
    status = {
        "observedGeneration": 1,
        "bootstrapServers": f"{name}-bootstrap.shop.svc:9092",
        "readyBrokers": 3,
        "underReplicatedPartitions": 37,
        "offlinePartitions": 0,
        "brokers": brokers,
        "conditions": conditions(**wrong),
    }
    ClusterStatus.model_validate(status)
    return thing(name, kind="StreamCluster", spec={"brokers": 3}, status=status)


def thing(name, uid="first", **body):
    return {"metadata": {"name": name, "namespace": "shop", "uid": uid, "generation": 1}, **body}


def pod(name, uid):
    return thing(name, uid, status={"conditions": [{"type": "Ready", "status": "True"}]})


class Server(ThreadingHTTPServer):
    """`steps` play the operator: after a patch, one runs for each listing of the pods."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects = {
            "streamclusters": {"demo": cluster()},
            "pods": {f"demo-{n}": pod(f"demo-{n}", f"old-{n}") for n in range(3)},
            "persistentvolumeclaims": {
                "data-demo-1": thing("data-demo-1", spec={"volumeName": "v"})
            },
            **{
                plural: {}
                for plural in ("events", "streamtopics", "streambenchmarks", "configmaps")
            },
        }
        self.forbidden = set()
        self.patched = []
        self.steps = []
        self.outcome = result()

    def answer(self, method, path, body):
        namespace, plural, name = [*path.partition("/namespaces/")[2].split("/"), ""][:3]
        if plural in self.forbidden:
            return 403, {"message": f'{plural} is forbidden: User "guest" cannot get it'}
        if plural not in self.objects:
            return 404, {"message": "404 page not found"}
        objects = self.objects[plural] if namespace == "shop" else {}
        if method == "POST":
            return 201, self._run(body)
        if not name:
            if plural == "pods" and self.patched and self.steps:
                self.steps.pop(0)()
            return 200, {"items": list(objects.values())}
        if method == "PATCH":
            self.patched.append((name, body["metadata"]["annotations"]))
            objects[name] = merged(objects[name], body)
        return (200, objects[name]) if name in objects else (404, {"message": "not found"})

    def _run(self, body):
        name = body["metadata"]["name"] = body["metadata"]["generateName"] + "x7k2p"
        self.objects["streambenchmarks"][name] = body
        body["status"] = {"phase": "Failed", "message": "cannot pull the image"}
        if self.outcome:
            self.objects["configmaps"][name] = {"data": {"result.json": self.outcome.to_json()}}
            body["status"] |= {"result": {}, "resultConfigMap": name}
        return body


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        code, answer = self.server.answer(self.command, self.path.partition("?")[0], body)
        self.send_response(code)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = respond  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with Server() as made, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ports = {"up": made.server_port, "down": deaf.getsockname()[1]}
        kubeconfig = {
            "current-context": "up",
            "contexts": [
                {"name": n, "context": {"cluster": n, "namespace": "shop"}} for n in ports
            ],
            "clusters": [
                {"name": name, "cluster": {"server": f"http://127.0.0.1:{port}"}}
                for name, port in ports.items()
            ],
        }
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("KUBECONFIG", "kubeconfig")
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr(stream_benchmarks, "_POLL_SECONDS", 0.01)
        threading.Thread(target=made.serve_forever, args=(0.01,)).start()
        yield made
        made.shutdown()


def plugin(line):
    done = CliRunner().invoke(app, line.split())
    assert isinstance(done.exception, SystemExit | None), done.exception
    return done.exit_code, done.output


@pytest.mark.parametrize("width", [80, 120])
def test_the_status_fits_one_screen(width):
    events = [
        {
            "lastTimestamp": THEN,
            "type": "Normal",
            "reason": "Restarting",
            "message": f"step {n}\x1b[2J",
        }
        for n in range(9)
    ]
    topics = [thing("orders", spec={"cluster": "demo"}), thing("b", spec={"cluster": "other"})]
    console = Console(file=io.StringIO(), width=width)
    seen = overview(cluster(UpToDate=WAITING), events, topics)
    draw(console, seen, datetime(2026, 1, 1, 0, 5, tzinfo=UTC))
    text = console.file.getvalue()
    lines = text.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= width
    assert "\x1b" not in text
    (row,) = (line.split() for line in lines if line.startswith("2 "))
    assert row[2].startswith("ip-10-120-2-217")
    assert {"ready", "400/1200", "37", "yes", "nvme1n1", "1740Gi", "41%"} <= set(row)
    words = " ".join(text.split())
    assert f"5m UpToDate=False {WAITING}" in words
    assert "0 of 1 are Ready; not orders (New)" in words
    assert "step 8" in words


def test_the_status_needs_only_the_resource(server):
    server.forbidden = {"events", "streamtopics", "pods"}
    code, text = plugin("status")
    assert (code, "Nothing is blocked." in text, "could not be read" in text) == (0, True, True)
    seen = json.loads(plugin("-n shop status demo -o json")[1])
    assert (seen["ready"], seen["problems"], seen["events"]) == (True, [], None)
    del server.objects["streamclusters"]["demo"]["status"]
    assert "has not seen the latest spec" in plugin("status")[1]


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("status --kubeconfig nowhere", "there is no kubeconfig at nowhere"),
        ("status --kubeconfig list.yaml", "list.yaml"),
        ("--context nope status", "nope"),
        ("status --context down", "Kubernetes does not answer"),
        ("status -n empty", "the namespace empty has no StreamCluster"),
        ("status dmeo", "has no StreamCluster dmeo, only demo"),
        ("status ../pods", "is not the name of a StreamCluster"),
        ("status -o yaml", "the only format is json"),
        ("restart --broker 3", "no broker 3, only 0 to 2"),
        ("restart --wait --timeout soon", "--timeout: 'soon' is not a duration"),
        ("replace --broker 2 --yes", "there is no PersistentVolumeClaim data-demo-2"),
        ("bench nosuch", "nosuch"),
        ("bench --set partitons=3", "partitons"),
        ("bench --set tolerations=[", "not valid YAML"),
        ("bench --cluster other", "no StreamCluster other"),
        ("bench --out missing/page.html", "no such folder"),
        ("report nosuch", "there is no StreamBenchmark nosuch"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(server, tmp_path, line, saying):
    (tmp_path / "list.yaml").write_text("[1, 2]")
    code, text = plugin(line)
    assert (code, text.count("\n")) == (2, 1), text
    assert saying in text
    assert not server.patched
    assert not server.objects["streambenchmarks"]


def test_what_kubernetes_lacks_or_forbids_gets_one_line(server):
    server.objects["streamclusters"]["other"] = cluster("other")
    assert plugin("status")[1].endswith("name one of demo, other\n")
    server.objects["streamclusters"]["other"]["metadata"]["annotations"] = {
        "streamcluster.io/paused": "true"
    }
    assert "other is paused" in plugin("restart other")[1]
    del server.objects["streamclusters"], server.objects["streambenchmarks"]
    for line in ("status", "status demo", "report a", "bench --set bootstrapServers=kafka"):
        assert "CRDs are not installed" in plugin(line)[1]
    server.forbidden.add("streamclusters")
    assert plugin("status") == (
        2,
        'error: streamclusters is forbidden: User "guest" cannot get it\n',
    )


def test_a_restart_is_followed_past_a_status_that_predates_it(server):
    clusters, pods = server.objects["streamclusters"], server.objects["pods"]
    server.steps = [
        lambda: None,
        lambda: clusters.update(demo=cluster(UpToDate=WAITING)),
        lambda: pods.update({name: pod(name, f"new-{name}") for name in pods}),
        lambda: clusters.update(demo=cluster()),
    ]
    code, text = plugin("restart --wait")
    assert (code, server.steps, text.count(WAITING)) == (0, [], 1)
    assert plugin("restart")[0] == 0
    code, text = plugin("restart --broker 1 --wait --timeout 50ms")
    assert (code, "the request stands" in text) == (2, True)
    assert [name for name, _ in server.patched] == ["demo", "demo", "demo-1"]
    assert len({annotations[RESTART] for _, annotations in server.patched}) == 3


def test_a_replacement_is_explained_first_and_needs_a_yes(server):
    code, text = plugin("replace --broker 1")
    assert (code, server.patched) == (2, [])
    assert "copy its 1,200 partitions back" in text
    claims = server.objects["persistentvolumeclaims"]
    server.steps = [
        lambda: None,
        claims.clear,
        lambda: claims.update({"data-demo-1": thing("", "b")}),
    ]
    assert plugin("replace --broker 1 --yes --wait")[0] == 0
    assert server.steps == []
    assert server.patched == [("data-demo-1", {"streamcluster.io/replace": "true"})]


def test_a_benchmark_is_built_from_files_and_flags(server, tmp_path):
    manifest = "kind: StreamBenchmark\nmetadata: {name: Gate}\nspec: {rate: '9', labels: {a: b}}\n"
    (tmp_path / "gate.yaml").write_text("\ufeff" + manifest, newline="\r\n")
    line = "bench quick -f gate.yaml --set partitions=6 --set labels.x.io/n=1 --out page.html"
    assert plugin(line)[0] == 0
    spec = server.objects["streambenchmarks"]["gate-x7k2p"]["spec"]
    wanted = {"cluster": "demo", "preset": "quick", "rate": 9, "partitions": 6}
    assert spec.items() >= (wanted | {"labels": {"a": "b", "x.io/n": "1"}}).items()
    assert plugin("report gate-x7k2p --out -")[1] == (tmp_path / "page.html").read_text()
    assert "5,000" in plugin("report gate-x7k2p")[1]


def test_a_benchmark_takes_its_credentials_from_a_secret_only(server, tmp_path):
    (tmp_path / "omb.yaml").write_text("commonConfig: sasl.password=marked7f3a\n")
    refused = plugin("bench -f omb.yaml")
    assert refused[0] == 2
    assert "give --credentials-secret" in str(refused)
    accepted = plugin("bench -f omb.yaml --listener apps --credentials-secret 123")
    made = server.objects["streambenchmarks"]["omb-x7k2p"]
    assert (made["spec"]["listener"], made["spec"]["credentialsSecret"]) == ("apps", "123")
    assert "marked7f3a" not in str([refused, accepted, made])


def test_a_benchmark_exits_as_bench_run_does(server):
    assert plugin("bench --detach") == (0, "quick-x7k2p\n")
    server.outcome = result(verdict="rate missed")
    assert plugin("bench")[0] == 1
    server.outcome = None
    code, text = plugin("bench")
    assert (code, text.endswith("has no result: cannot pull the image\n")) == (2, True)


def test_the_status_lists_the_listeners():
    demo, screen = cluster(), io.StringIO()
    listener = {"type": "NodePort", "tls": True, "authentication": "tls"}
    demo["status"]["listeners"] = [
        listener | {"name": "a", "bootstrapServers": "node:31000", "ready": True},
        listener | {"name": "b", "tls": False, "authentication": "none"},
    ]
    draw(Console(file=screen, width=100), overview(demo, [], []), datetime.now(UTC))
    assert "Listener a  node:31000: NodePort, TLS, client certificates\n" in screen.getvalue()
    assert "no address: NodePort, no TLS, no authentication, not ready\n" in screen.getvalue()
