import socket
import subprocess
import sys

import pytest

from streamcluster_cli.local.process import COMMAND
from tests.harness.cluster import LocalCluster


@pytest.fixture
def lone(tmp_path):
    with LocalCluster(tmp_path, brokers=1) as cluster:
        yield cluster


def complaint(settings_file):
    """The one line that a broker prints as it refuses to start."""
    ended = subprocess.run(
        [*COMMAND, "broker", "--config", settings_file], capture_output=True, text=True, timeout=60
    )
    assert (ended.returncode, ended.stdout) == (1, "")
    assert len(ended.stderr.splitlines()) == 1, ended.stderr
    return ended.stderr


def test_a_bad_settings_file(lone):
    file = lone.folder.settings_file(0)
    file.write_text(file.read_text().replace("config: {}", "config: {log.retention.hour: 1}"))
    assert complaint(file) == (
        f"streamcluster broker: {file}: config: 'log.retention.hour' is not a broker setting "
        "of StreamCluster; did you mean log.retention.hours?\n"
    )


def test_a_missing_key(lone):
    (lone.folder.path / "cluster.key").unlink()
    assert "cluster.key: cannot read the key file" in complaint(lone.folder.settings_file(0))


@pytest.mark.parametrize("field", ["port", "metrics_port"])
def test_a_busy_port(lone, field):
    port = getattr(lone.settings[0], field)
    with socket.create_server(("127.0.0.1", port)):
        line = complaint(lone.folder.settings_file(0))
    assert str(port) in line
    assert "in use" in line


def test_a_file_in_place_of_the_data_folder(lone):
    (lone.folder.path / "broker-0").touch()
    assert lone.settings[0].data_dir in complaint(lone.folder.settings_file(0))


def test_a_data_folder_in_use(lone, tmp_path):
    lone.start_all()
    data_dir = lone.settings[0].data_dir
    with LocalCluster(tmp_path / "other", brokers=1) as other:
        file = other.folder.settings_file(0)
        file.write_text(file.read_text().replace("dataDir: broker-0", f"dataDir: {data_dir}"))
        line = complaint(file)
    assert data_dir in line
    assert "in use" in line
    assert lone.status(0).ready


def test_a_broker_imports_nothing_heavy():
    script = """
import sys
from streamcluster_cli.main import main
import streamcluster_broker.server
sys.argv[1:] = ["broker", "--config", ""]
try:
    main()
except SystemExit:
    print(*sys.modules)
"""
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "streamcluster_cli.broker" in modules
    assert not {"typer", "rich", "pydantic", "numpy", "aiohttp", "kubernetes"} & {*modules.split()}
