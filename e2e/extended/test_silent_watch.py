"""The operator behind a proxy on which every watch hangs open and says nothing."""

import re
import socket
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from e2e.kube import CHART, Namespace, eventually, example


@contextmanager
def process(*command: object, **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(list(map(str, command)), **options) as started:
        try:
            yield started
        finally:
            started.terminate()


@pytest.fixture
def silent_api(tmp_path: Path) -> Iterator[tuple[Path, list[str]]]:
    """A kubeconfig, and the watches that have been left hanging."""
    watches: list[str] = []
    over = threading.Event()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    class Handler(BaseHTTPRequestHandler):
        def relay(self) -> None:
            if "watch=true" in self.path:
                watches.append(self.path)
                self.send_response(200)
                self.end_headers()
                over.wait()
                return
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            headers = {"Content-Type": self.headers.get("Content-Type", "application/json")}
            request = urllib.request.Request(api + self.path, body, headers, method=self.command)
            try:
                answer = direct.open(request)
            except urllib.error.HTTPError as error:
                answer = error
            with answer:
                self.send_response(answer.status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_PUT = do_POST = do_PATCH = relay  # noqa: N815

    with (
        process("kubectl", "proxy", "--port=0", stdout=subprocess.PIPE, text=True) as proxy,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        api = "http://" + re.search(r"127\S+", proxy.stdout.readline())[0]
        threading.Thread(target=server.serve_forever).start()
        kubeconfig = tmp_path / "kubeconfig"
        kubeconfig.write_text(
            "current-context: c\ncontexts: [{name: c, context: {cluster: c, user: c}}]\n"
            "users: [{name: c, user: {token: unused}}]\n"
            f"clusters: [{{name: c, cluster: {{server: 'http://127.0.0.1:{server.server_port}'}}}}]"
        )
        yield kubeconfig, watches
        over.set()
        server.shutdown()


@pytest.fixture
def _no_other_operator(operator: Namespace, chart_values: dict) -> Iterator[None]:
    operator.helm("uninstall", "streamcluster")
    eventually(lambda: not any("test" not in pod for pod in operator.names("pods")))
    yield
    operator.helm("install", "streamcluster", CHART, "--wait", values=chart_values)


@pytest.mark.usefixtures("_no_other_operator")
def test_a_new_resource_and_an_edit_are_still_reconciled(
    namespace: Namespace, silent_api: tuple[Path, list[str]]
) -> None:
    kubeconfig, watches = silent_api
    with socket.create_server(("", 0)) as health, socket.create_server(("", 0)) as metrics:
        ports = (
            f"--health-port={health.getsockname()[1]}",
            f"--metrics-port={metrics.getsockname()[1]}",
        )
    command = (Path(sys.executable).with_name("streamcluster"), "operator", *ports)
    with process(*command, f"--lease-namespace={namespace.name}", env={"KUBECONFIG": kubeconfig}):
        eventually(lambda: any("/streamclusters" in path for path in watches))
        namespace.apply(example("cluster", storage={"className": "absent"}))
        eventually(lambda: namespace.condition("streamcluster/demo", "Ready"), seconds=60)
        namespace.patch("streamcluster/demo", memory="2Gi")
        eventually(lambda: namespace.condition("streamcluster/demo", "Ready"), seconds=30)
