"""Apache Kafka from Maven: its command-line tools, and a cluster on loopback.

`python -m tools.kafka` runs a cluster until Ctrl-C.
`python -m tools.kafka kafka-topics ARGS` runs one of the tools.
"""

import base64
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Self

from tools.cache import cached

VERSION = "4.4.0"
_POM = Path(__file__).with_name("kafka-pom.xml")
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"

# The flags of kafka-run-class.sh and kafka-server-start.sh.
JVM_FLAGS = [
    "-server",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
    "-Djava.awt.headless=true",
]
_SERVER_HEAP = ["-Xmx1G", "-Xms1G"]
_TOOL_HEAP = ["-Xmx512M"]
# Halves a short command's start-up. Tools that measure keep the full compiler.
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]

TOOLS = {
    "kafka-acls": "org.apache.kafka.tools.AclCommand",
    "kafka-broker-api-versions": "org.apache.kafka.tools.BrokerApiVersionsCommand",
    "kafka-cluster": "org.apache.kafka.tools.ClusterTool",
    "kafka-configs": "org.apache.kafka.tools.ConfigCommand",
    "kafka-console-consumer": "org.apache.kafka.tools.consumer.ConsoleConsumer",
    "kafka-console-producer": "org.apache.kafka.tools.ConsoleProducer",
    "kafka-consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
    "kafka-consumer-perf-test": "org.apache.kafka.tools.ConsumerPerformance",
    "kafka-delete-records": "org.apache.kafka.tools.DeleteRecordsCommand",
    "kafka-dump-log": "org.apache.kafka.tools.DumpLogSegments",
    "kafka-features": "org.apache.kafka.tools.FeatureCommand",
    "kafka-get-offsets": "org.apache.kafka.tools.GetOffsetShell",
    "kafka-groups": "org.apache.kafka.tools.GroupsCommand",
    "kafka-leader-election": "org.apache.kafka.tools.LeaderElectionCommand",
    "kafka-log-dirs": "org.apache.kafka.tools.LogDirsCommand",
    "kafka-metadata-quorum": "org.apache.kafka.tools.MetadataQuorumCommand",
    "kafka-producer-perf-test": "org.apache.kafka.tools.ProducerPerformance",
    "kafka-reassign-partitions": "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
    "kafka-storage": "kafka.tools.StorageTool",
    "kafka-topics": "org.apache.kafka.tools.TopicCommand",
    "kafka-transactions": "org.apache.kafka.tools.TransactionsCommand",
    "kafka-verifiable-consumer": "org.apache.kafka.tools.VerifiableConsumer",
    "kafka-verifiable-producer": "org.apache.kafka.tools.VerifiableProducer",
}


class KafkaError(Exception):
    """Apache Kafka could not be fetched or started."""


class Bundle(NamedTuple):
    """The jars of one profile of the POM."""

    profile: str
    version: str = VERSION


BROKER_AND_TOOLS = Bundle("kafka")


def classpath(bundle: Bundle = BROKER_AND_TOOLS) -> str:
    """Its jars as a Java class path. The first call fetches them."""
    name = f"{bundle.profile}-{bundle.version}"

    def fetch(folder: Path) -> None:
        command = [_program("mvn"), "--batch-mode", "--quiet", "--file", str(_POM)]
        command += [_COPY_DEPENDENCIES, "--activate-profiles", bundle.profile]
        command += [f"-Dkafka.version={bundle.version}", f"-DoutputDirectory={folder}"]
        maven = subprocess.run(command, capture_output=True, text=True)
        if maven.returncode:
            raise KafkaError(f"Maven could not fetch {name}:\n{maven.stdout}{maven.stderr}")

    return str(cached(name, fetch) / "*")


def _program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise KafkaError(f"{name} is not on PATH; Apache Kafka needs Java 17 or later, and Maven")
    return path


def java_command(
    main: str, *args: str, flags: list[str], log_level: str = "WARN", classes: str | None = None
) -> list[str]:
    """Runs a class or a single source file, by default with the broker's and tools' jars.

    Logs go to standard error.
    """
    logging = Path(__file__).with_name("kafka-log4j2.properties")
    options = [f"-Dlog4j2.configurationFile={logging}", f"-Dlog.level={log_level}"]
    return [_program("java"), *flags, *options, "-cp", classes or classpath(), main, *args]


def tool_command(tool: str, *args: str) -> list[str]:
    """The command line that Kafka's `bin/TOOL.sh ARGS` would run."""
    if tool not in TOOLS:
        raise KafkaError(f"unknown tool {tool}; known: {', '.join(TOOLS)}")
    flags = JVM_FLAGS if tool.endswith("-perf-test") else QUICK_START
    return java_command(TOOLS[tool], *args, flags=[*_TOOL_HEAP, *flags])


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        listeners = [
            held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


class KafkaCluster:
    """Combined KRaft nodes 0, 1, ... on free loopback ports, running inside a `with` block.

    Without a `directory`, data and logs live in a temporary one that is removed on exit.
    In a value of `config`, {usual} stands for the value that it replaces.
    A test that measures nothing saves CPU with `flags=QUICK_START`.
    With `wait=False` the block begins as soon as the processes exist.
    """

    def __init__(
        self,
        directory: Path | None = None,
        *,
        nodes: int = 3,
        config: Mapping[str, object] | None = None,
        flags: Sequence[str] = JVM_FLAGS,
        wait: bool = True,
    ) -> None:
        self._is_temporary = directory is None
        self.directory = directory or Path(tempfile.mkdtemp(prefix="kafka-"))
        self._config = config or {}
        self._flags = flags
        self._waits = wait
        self.launched_at = 0.0
        ports = _free_ports(2 * nodes)
        self.ports, self._controller_ports = ports[:nodes], ports[nodes:]
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    @property
    def bootstrap(self) -> str:
        return ",".join(f"127.0.0.1:{port}" for port in self.ports)

    @property
    def pids(self) -> list[int]:
        return [process.pid for process in self._processes.values()]

    def log_path(self, node: int) -> Path:
        return self.directory / f"node-{node}.log"

    def __enter__(self) -> Self:
        try:
            self._format()
            self.launched_at = time.monotonic()
            for node in range(len(self.ports)):
                self._launch(node)
            if self._waits:
                for node in range(len(self.ports)):
                    self._wait_until_serving(node)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # An orderly stop of a whole quorum waits out long timeouts, and nothing here is kept.
        for node in list(self._processes):
            self.stop(node, signal.SIGKILL)
        if self._is_temporary:
            shutil.rmtree(self.directory)

    def start(self, node: int) -> None:
        """Starts a stopped node again, and waits until it serves."""
        self._launch(node)
        self._wait_until_serving(node)

    def stop(self, node: int, how: signal.Signals = signal.SIGTERM) -> None:
        process = self._processes.pop(node)
        process.send_signal(how)
        process.wait()

    def _properties_path(self, node: int) -> Path:
        return self.directory / f"node-{node}.properties"

    def _properties(self, node: int) -> dict[str, object]:
        voters = [f"{i}@127.0.0.1:{port}" for i, port in enumerate(self._controller_ports)]
        clients = f"PLAINTEXT://127.0.0.1:{self.ports[node]}"
        replicas = min(3, len(self.ports))
        usual = {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{clients},CONTROLLER://127.0.0.1:{self._controller_ports[node]}",
            "advertised.listeners": clients,
            "log.dirs": self.directory / f"node-{node}",
            "default.replication.factor": replicas,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": min(2, replicas),
        }
        return usual | {
            name: str(value).replace("{usual}", str(usual.get(name)))
            for name, value in self._config.items()
        }

    def _format(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")

        def format_node(node: int) -> None:
            path = self._properties_path(node)
            path.write_text("".join(f"{k}={v}\n" for k, v in self._properties(node).items()))
            arguments = ["format", f"--cluster-id={cluster_id}", f"--config={path}"]
            done = subprocess.run(
                tool_command("kafka-storage", *arguments), capture_output=True, text=True
            )
            if done.returncode:
                raise KafkaError(f"could not format node {node}:\n{done.stdout}{done.stderr}")

        with ThreadPoolExecutor() as threads:
            list(threads.map(format_node, range(len(self.ports))))

    def _launch(self, node: int) -> None:
        command = java_command(
            "kafka.Kafka",
            str(self._properties_path(node)),
            flags=[*_SERVER_HEAP, *self._flags],
            log_level="INFO",
        )
        with self.log_path(node).open("wb") as log:
            self._processes[node] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _wait_until_serving(self, node: int, timeout: float = 300) -> None:
        deadline = time.monotonic() + timeout
        while b"Kafka Server started" not in (log := self.log_path(node).read_bytes()):
            if self._processes[node].poll() is not None or time.monotonic() > deadline:
                ending = log[-3000:].decode(errors="replace")
                raise KafkaError(f"Kafka node {node} did not start. Its log ends:\n{ending}")
            time.sleep(0.25)


def main(arguments: list[str]) -> None:
    if arguments:
        command = tool_command(*arguments)
        os.execv(command[0], command)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), KafkaCluster() as cluster:
        print(cluster.bootstrap, flush=True)
        signal.pause()


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KafkaError as error:
        sys.exit(str(error))
