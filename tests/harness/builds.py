"""Real processes of this build, and of the next one as e2e/next_build.py makes it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import cramjam
import msgspec
from typer.testing import CliRunner

import streamcluster_broker
from streamcluster_broker.store.sqlite import SqliteStore
from streamcluster_cli.admin import app
from streamcluster_cli.local.process import BrokerProcess
from tests.harness.cluster import LocalCluster, wait_until

SCRIPT = Path(__file__).parents[2] / "e2e" / "next_build.py"


def copy_of_the_broker(folder):
    return shutil.copytree(
        Path(streamcluster_broker.__file__).parent, folder / "streamcluster_broker"
    )


def patch(package):
    return subprocess.run([sys.executable, SCRIPT, package], capture_output=True, text=True)


def make_next_build(folder):
    result = patch(copy_of_the_broker(folder))
    assert result.returncode == 0, result.stderr
    return folder


class MixedCluster(LocalCluster):
    def __init__(self, tmp_path, next_build, upgraded=(), **shape):
        super().__init__(tmp_path, **shape)
        self.upgraded = set(upgraded)
        self._environment = {**os.environ, "PYTHONPATH": str(next_build)}

    def _launch(self, broker):
        files = self.folder.settings_file(broker), self.folder.log_file(broker)
        return BrokerProcess(*files, self._environment if broker in self.upgraded else None)

    def switch(self, broker, load):
        """Restart it as the other build."""
        assert self.stop(broker) == 0
        self.upgraded ^= {broker}
        self.start_all().wait_in_sync()
        load.wait_for_progress(20)

    def stored(self):
        value = SqliteStore(self.store_file).read().value
        return msgspec.msgpack.decode(bytes(cramjam.zstd.decompress(value)))

    def raise_format(self):
        arguments = ["raise-format", "--yes", "--config", str(self.folder.settings_file(0))]
        return CliRunner().invoke(app, arguments).output

    def last_words(self, broker):
        self.start(broker)
        wait_until(lambda: broker not in self.running(), "the refusal")
        return self.log(broker).splitlines()[-1]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
