"""The store against a stand-in that can be made to fail. e2e/ runs it on a real API server."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from streamcluster_broker.errors import StartupError
from streamcluster_broker.store.base import StoreUnavailableError
from streamcluster_broker.store.kubernetes import KubernetesStore
from tests.harness.store_contract import StoreContract
from tests.harness.tools import require


class SecretHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer(None)

    def do_PATCH(self):
        self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def answer(self, patch):
        with self.server.lock:
            self.server.clients.add(self.client_address)
            status, document = self.decide(patch)
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = self.server.hangs_up

    def decide(self, patch):
        server = self.server
        if self.headers["Authorization"] != f"Bearer {server.token}":
            return 401, {"message": "Unauthorized"}
        if self.path != "/api/v1/namespaces/kafka/secrets/register":
            return 404, {"message": "not found"}
        if patch:
            # As the API server does: no version means any, and the same bytes keep the version.
            if patch["metadata"]["resourceVersion"] not in ("", "0", str(server.version)):
                return 409, {"message": "the object has been modified"}
            server.version += patch["data"] != server.data
            server.data = patch["data"]
        return 200, {"metadata": {"resourceVersion": str(server.version)}, "data": server.data}

    def log_message(self, *_):
        pass


class ApiServer(ThreadingHTTPServer):
    def __init__(self, certificate):
        super().__init__(("127.0.0.1", 0), SecretHandler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.lock, self.hung_up = threading.Lock(), threading.Event()
        self.token, self.version, self.data = "first", 7, None
        self.clients, self.hangs_up = set(), False

    def shutdown_request(self, request):
        super().shutdown_request(request)
        self.hung_up.set()


def self_signed(path):
    options = "req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [require("openssl"), *options.split(), "-out", path]
    subprocess.run([*command, "-keyout", path.with_suffix(".key")], check=True, capture_output=True)
    return path


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls") / "server.crt")


@pytest.fixture
def server(certificate):
    with ApiServer(certificate) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def connect(server, certificate, tmp_path):
    (tmp_path / "token").write_text("first\n")
    stores = []

    def connect(name="register", ca_file=certificate):
        url = f"https://127.0.0.1:{server.server_port}"
        stores.append(
            KubernetesStore(
                "kafka", name, url=url, ca_file=ca_file, token_file=tmp_path / "token", timeout=30
            )
        )
        return stores[-1]

    yield connect
    for store in stores:
        store.close()


class TestKubernetesStore(StoreContract):
    pass


def test_one_connection_follows_a_rotating_token(server, connect, tmp_path):
    store = connect()
    store.read()
    server.token = "second"
    with pytest.raises(StoreUnavailableError, match="HTTP 401: Unauthorized"):
        store.read()
    (tmp_path / "token").write_text("second")
    assert store.read().version == "7"
    assert len(server.clients) == 1


def test_a_connection_closed_while_idle_costs_no_swap(server, connect):
    store = connect()
    server.hangs_up = True
    version = store.read().version
    assert server.hung_up.wait(30)
    assert store.swap(version, b"value") == "8"


def test_a_missing_secret_is_named(connect):
    with pytest.raises(StoreUnavailableError, match=r"kafka/absent, .* does not exist"):
        connect("absent").read()


def test_a_server_of_another_authority_gets_no_token(server, connect, tmp_path):
    with pytest.raises(StoreUnavailableError, match="certificate verify failed"):
        connect(ca_file=self_signed(tmp_path / "other.crt")).read()
    assert not server.clients


def test_outside_a_pod_it_says_so(monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    with pytest.raises(StartupError, match="works only in a pod"):
        KubernetesStore("kafka", "register")
