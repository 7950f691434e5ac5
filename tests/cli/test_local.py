import os
import signal
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager
from importlib.metadata import version

import psutil
import pytest
from typer.testing import CliRunner

from streamcluster_broker.errors import StartupError
from streamcluster_cli.commands import app
from streamcluster_cli.local.folder import ClusterFolder, Shape
from streamcluster_cli.local.ports import reserved_ports
from streamcluster_cli.local.process import COMMAND, http_get
from streamcluster_wire.messages.cluster import MetadataRequest
from tests.harness.cluster import has_ended, wait_until
from tests.harness.raw import RawClient

RESOURCE = """\
apiVersion: streamcluster.io/v1alpha1
kind: StreamCluster
metadata: {name: demo}
spec:
  brokers: 2
  replicationFactor: 2
  cpus: "2"
  config: {log.retention.hours: 24}
"""


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


@pytest.fixture
def port():
    with reserved_ports(Shape().port_count) as first:
        yield first


@contextmanager
def local_up(*arguments):
    command = [*COMMAND, "local", "up", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as up:
        try:
            yield up
        finally:
            up.terminate()


def test_version():
    assert run("--version").output == f"streamcluster {version('streamcluster')}\n"


def test_init_takes_one_block_of_ports_and_keeps_the_key_private(tmp_path):
    path = tmp_path / "a new" / "folder"
    assert run("local", "init", path).exit_code == 0
    assert (path / "bootstrap").read_text() == "127.0.0.1:9092,127.0.0.1:9093,127.0.0.1:9094\n"
    assert stat.S_IMODE((path / "cluster.key").stat().st_mode) == 0o600
    brokers = ClusterFolder(path).load()
    fields = ("port", "peer_port", "admin_port", "metrics_port")
    assert [getattr(b, field) for field in fields for b in brokers] == list(range(9092, 9104))
    assert brokers[1].data_dir == str(path / "broker-1")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_init_reads_the_resource_that_kubectl_takes(tmp_path, encoding):
    (tmp_path / "cluster.yaml").write_text(RESOURCE, encoding, newline="\r\n")
    options = ["-f", tmp_path / "cluster.yaml", "--port", 7000]
    assert run("local", "init", tmp_path, *options).exit_code == 0
    _, second = ClusterFolder(tmp_path).load()
    assert (second.shards, second.port, second.peer_port) == (2, 7002, 7006)
    assert second.config["log.retention.hours"] == 24
    assert second.config["default.replication.factor"] == 2


@pytest.mark.parametrize(
    ("resource", "options", "message"),
    [
        (RESOURCE.replace("hours", "hour"), [], "did you mean log.retention.hours?"),
        (RESOURCE.replace("StreamCluster", "Pod"), [], "kind: StreamCluster"),
        (RESOURCE, ["--port", 65530], "leaves no room for 12 ports"),
    ],
    ids=["setting", "kind", "port"],
)
def test_bad_input_is_one_line_and_writes_nothing(tmp_path, resource, options, message):
    (tmp_path / "cluster.yaml").write_text(resource)
    ended = run("local", "init", tmp_path / "new", "-f", tmp_path / "cluster.yaml", *options)
    (line,) = ended.output.splitlines()
    assert ended.exit_code == 1
    assert message in line
    assert not (tmp_path / "new").exists()


def test_an_existing_cluster_is_never_overwritten_or_quietly_used(tmp_path, port):
    path = tmp_path / "cluster"
    (tmp_path / "cluster.yaml").write_text(RESOURCE)
    run("local", "init", path, "--port", port)
    before = contents(path)
    for command in (["init"], ["up", "--port", port + 1], ["up", "-f", tmp_path / "cluster.yaml"]):
        ended = run("local", *command, path)
        assert ended.exit_code == 1
        assert "already holds a cluster" in ended.output
    assert contents(path) == before


def test_reservations_do_not_overlap(monkeypatch):
    with reserved_ports(4) as first:
        monkeypatch.setattr("streamcluster_cli.local.ports._SEARCHED", range(first, first + 6))
        with pytest.raises(StartupError, match="no 2 free ports"), reserved_ports(2):
            pass


def test_up_outlives_a_broker_and_stops_the_rest_on_ctrl_c(tmp_path, port):
    with local_up(tmp_path, "--port", port) as up:
        ready = up.stdout.readline()
        assert ready == f"Ready. Bootstrap servers: {(tmp_path / 'bootstrap').read_text()}"
        family = psutil.Process(up.pid).children(recursive=True)
        pids = [int(up.stderr.readline().split("pid ")[1].split(",")[0]) for _ in range(3)]

        os.kill(pids[1], signal.SIGKILL)
        assert up.stderr.readline().startswith("broker 1 ended: it was killed by signal 9.")
        with RawClient(f"127.0.0.1:{port}") as client:
            wait_until(lambda: len(client.call(MetadataRequest()).brokers) == 2, "two brokers")

        with local_up(tmp_path) as second:
            assert second.wait(60) == 1
            assert second.stdout.read() == ""
        assert http_get(ClusterFolder(tmp_path).load()[0].metrics_port, "/healthz")[0] == 200

        up.send_signal(signal.SIGINT)
        assert up.wait(60) == 0
    assert all(map(has_ended, family))
    assert "Traceback" not in "".join(log.read_text() for log in tmp_path.glob("*.log"))


def test_up_says_why_a_broker_did_not_start(tmp_path, port):
    with socket.create_server(("127.0.0.1", port + 2)), local_up(tmp_path, "--port", port) as up:
        assert up.wait(60) == 1
        (line,) = up.stderr.readlines()
    assert line.startswith("streamcluster local: broker 2 did not start: ")
    assert str(port + 2) in line


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a child of its parent's end")
def test_killing_up_leaves_no_orphan(tmp_path, port):
    ClusterFolder(tmp_path).create(Shape(brokers=1, shards=2), port)
    with local_up(tmp_path) as up:
        assert up.stdout.readline().startswith("Ready.")
        family = psutil.Process(up.pid).children(recursive=True)
        up.kill()
    assert len(family) >= 2
    wait_until(lambda: all(map(has_ended, family)), "the shards to end")
