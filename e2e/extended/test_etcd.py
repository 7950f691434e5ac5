"""A cluster whose register is in an etcd that asks for client certificates."""

import socket
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from e2e.demo import DEMO, Records, settle
from e2e.kube import Namespace, example, run
from e2e.nodes import ON_KIND, PINNING_NODES, new_disk, offer
from streamcluster_operator.certificates import issue, new_authority

pytestmark = pytest.mark.skipif(ON_KIND, reason="kind's pods cannot reach a server of the test's")


def free_port(host: str) -> int:
    with socket.create_server((host, 0)) as held:
        return held.getsockname()[1]


@pytest.fixture
def etcd(tmp_path: Path) -> Iterator[str]:
    """Its URL. The tests run on the control plane's network, which pods can reach."""
    host = Namespace("default").get("endpointslice/kubernetes")["endpoints"][0]["addresses"][0]
    now, day = datetime.now(UTC), timedelta(days=1)
    authority = new_authority("etcd", now, day)
    pair = issue(authority, "etcd", now, day, [host])
    files = {"ca.crt": authority.certificate, "tls.crt": pair.certificate, "tls.key": pair.key}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    url = f"https://{host}:{free_port(host)}"
    flags = {
        "data-dir": "data",
        "listen-client-urls": url,
        "advertise-client-urls": url,
        "listen-peer-urls": f"http://127.0.0.1:{free_port('127.0.0.1')}",
        "cert-file": "tls.crt",
        "key-file": "tls.key",
        "trusted-ca-file": "ca.crt",
        "client-cert-auth": "true",
        "log-level": "error",
    }
    command = ["etcd", *(f"--{name}={value}" for name, value in flags.items())]
    with subprocess.Popen(command, cwd=tmp_path) as server:
        yield url
        server.kill()


def test_the_register_is_in_etcd(namespace: Namespace, etcd: str, tmp_path: Path) -> None:
    storage = offer(namespace, [new_disk(PINNING_NODES[0])])
    store = {"endpoints": [etcd], "secretName": "etcd"}
    namespace.apply(example("cluster", brokers=1, replicationFactor=1, storage=storage, etcd=store))
    namespace.await_condition(DEMO, "Ready", "False", "EtcdSecretUnusable", "is not there")
    ca, certificate, key = files = [tmp_path / name for name in ("ca.crt", "tls.crt", "tls.key")]
    namespace.kubectl("create", "secret", "generic", "etcd", *(f"--from-file={f}" for f in files))
    settle(namespace)
    records = Records(namespace, "orders", replicas=1)
    records.write()
    records.assert_all_read_back()
    login = (f"--endpoints={etcd}", f"--cacert={ca}", f"--cert={certificate}", f"--key={key}")
    keys = run("etcdctl", *login, "get", "--prefix", "--keys-only", "/").split()
    assert f"/streamcluster/{namespace.name}/demo/register" in keys
    assert "secret/demo-register" not in namespace.names("secrets")
