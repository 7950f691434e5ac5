"""A cluster whose brokers each have a host and a disk of their own, to be broken."""

import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from streamcluster_broker.config.file import dump_settings
from streamcluster_broker.metadata.state import Partition, broker_of
from streamcluster_broker.settings import ConfigValue
from streamcluster_cli.local.folder import DEFAULT_PORT, Shape
from streamcluster_cli.local.process import COMMAND, BrokerProcess
from tests.faults.disk import MIB, Disk
from tests.faults.network import Network, address_of
from tests.faults.sandbox import run
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.replicas import TOPIC

BROKERS = range(3)


def others(broker: int) -> list[int]:
    return [other for other in BROKERS if other != broker]


class _HostedProcess(BrokerProcess):
    def __init__(self, on_host: list[str], settings_file: Path, log_file: Path) -> None:
        self._log_file = log_file
        # By SIGKILL, since a paused broker would outlive any other signal and keep the sandbox.
        bound_to_us = ["setpriv", "--pdeathsig", "KILL"]
        with log_file.open("ab") as log:
            self._log_start = log.tell()
            command = [*on_host, *bound_to_us, *COMMAND, "broker", "--config", settings_file]
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )


class Rig(LocalCluster):
    """The folder keeps only the settings, the register and the brokers' output."""

    def __init__(
        self,
        folder: Path,
        shards: int = 2,
        config: Mapping[str, ConfigValue] | None = None,
        disk_bytes: int = 256 * MIB,
    ) -> None:
        self._disk_bytes = disk_bytes
        super().__init__(folder, len(BROKERS), shards, config)

    def _lay_out(self, shape: Shape) -> None:
        self.folder.create(shape, DEFAULT_PORT)
        hardware = self.folder.path / "hardware"
        hardware.mkdir()
        with ExitStack() as undo:
            run("mount", "-t", "tmpfs", "hardware", hardware)
            undo.callback(run, "umount", "--lazy", hardware)
            self.network = Network(hardware, shape.brokers, undo)
            self.disks = [Disk(hardware / f"disk-{b}", self._disk_bytes, undo) for b in BROKERS]
            self._move_to_hosts()
            self._held.push(undo.pop_all())

    def _move_to_hosts(self) -> None:
        planned = self.folder.load()
        seeds = tuple(f"{address_of(each.broker_id)}:{each.peer_port}" for each in planned)
        for broker, settings in enumerate(planned):
            host = address_of(broker)
            moved = replace(
                settings,
                data_dir=str(self.disks[broker].path / "data"),
                seeds=seeds,
                listen_host=host,
                advertised_host=host,
                peer_host=host,
            )
            self.folder.settings_file(broker).write_text(dump_settings(moved))

    def _launch(self, broker: int) -> BrokerProcess:
        self.network.plug_in(broker)
        files = self.folder.settings_file(broker), self.folder.log_file(broker)
        return _HostedProcess(self.network.on_host(broker), *files)

    def cut_power(self, *brokers: int) -> None:
        """To all of them at one moment. Their hosts stay silent until they are started."""
        self.pause(*brokers)
        for broker in brokers:
            self.disks[broker].lose_power()
        for broker in brokers:
            self.network.unplug(broker)
            self.kill(broker)
            self.disks[broker].regain_power()

    def wipe(self, broker: int) -> None:
        self.kill(broker)
        self.disks[broker].replace()

    def partitions(self, topic: str = TOPIC) -> tuple[Partition, ...]:
        return self.register().topics[topic].partitions

    def led_by(self, broker: int, topic: str = TOPIC) -> list[int]:
        leaders = enumerate(partition.leader for partition in self.partitions(topic))
        return [index for index, node in leaders if node >= 0 and broker_of(node) == broker]

    def reason(self, broker: int) -> str:
        """What its /status says is wrong; empty also while it does not answer."""
        try:
            return self.status(broker).reason
        except AssertionError:
            return ""

    def wait_fenced(self, broker: int) -> None:
        wait_until(lambda: self.register().brokers[broker].fenced, f"broker {broker} to be fenced")

    def wait_whole(self) -> None:
        """Start whoever is down, and wait until every replica is in sync again."""

        def is_whole() -> bool:
            topics = self.register().topics.values()
            return all(len(p.isr) == len(p.replicas) for t in topics for p in t.partitions)

        self.start_all()
        wait_until(is_whole, "every replica to be in sync")
        self.wait_in_sync()
