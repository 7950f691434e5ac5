"""A cluster of real `streamcluster broker` processes on free loopback ports."""

import http.client
import os
import signal
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import msgspec
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamcluster_broker.config.file import dump_settings, read_key
from streamcluster_broker.metadata.encoding import decode_state
from streamcluster_broker.metadata.state import ClusterState, broker_of, node_id, shard_of
from streamcluster_broker.settings import ConfigValue
from streamcluster_broker.status import BrokerStatus, ClusterView, admin_token
from streamcluster_broker.store.sqlite import SqliteStore
from streamcluster_cli.admin import connect_admin
from streamcluster_cli.local.folder import ClusterFolder, Shape, bootstrap_address
from streamcluster_cli.local.ports import reserved_ports
from streamcluster_cli.local.process import BrokerProcess
from streamcluster_wire.message import Message
from streamcluster_wire.messages.cluster import (
    MetadataRequest,
    MetadataRequestTopic,
    MetadataResponse,
)
from streamcluster_wire.messages.topics import (
    CreatableTopic,
    CreatableTopicConfig,
    CreateTopicsRequest,
)
from tests.harness.raw import RawClient

T = TypeVar("T")

PATIENCE_SECONDS = 60.0
# Two shards take every path that one takes, and more.
SHARD_COUNTS = [
    pytest.param(1, id="1-shard", marks=pytest.mark.long),
    pytest.param(2, id="2-shards"),
]


def wait_until(
    condition: Callable[[], T | None], what: str, timeout: float = PATIENCE_SECONDS
) -> T:
    """The first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(0.05)
    return value


def has_ended(process: psutil.Process) -> bool:
    """A zombie counts, once its last thread has gone and so has closed its files."""
    try:
        zombie = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return zombie or not process.is_running()
    except psutil.NoSuchProcess:
        return True


class LocalCluster:
    """`with LocalCluster(tmp_path) as cluster: cluster.start_all()`.

    Leaving the block kills the brokers, and fails if one of them logged a traceback.
    """

    # For the hook that shows the brokers' logs when a test fails.
    open_clusters: ClassVar[list["LocalCluster"]] = []

    def __init__(
        self,
        tmp_path: Path,
        brokers: int = 3,
        shards: int = 1,
        config: Mapping[str, ConfigValue] | None = None,
    ) -> None:
        self.brokers = brokers
        self.shards = shards
        self.folder = ClusterFolder(tmp_path)
        self._held = ExitStack()
        self._lay_out(Shape(brokers, shards, dict(config or {})))
        self.settings = self.folder.load()
        self.bootstrap = bootstrap_address(self.settings)
        self.key = read_key(self.settings[0].key_file)
        self.store_file = Path(self.settings[0].store.path)
        self._processes: dict[int, BrokerProcess] = {}
        self._paused: set[int] = set()
        # A broker is stopped when the thread that started it ends, and a test's threads do.
        self._starter = self._held.enter_context(ThreadPoolExecutor(1))
        self.open_clusters.append(self)

    def _lay_out(self, shape: Shape) -> None:
        self.folder.create(shape, self._held.enter_context(reserved_ports(shape.port_count)))

    def _launch(self, broker: int) -> BrokerProcess:
        return BrokerProcess(self.folder.settings_file(broker), self.folder.log_file(broker))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.open_clusters.remove(self)
        for process in self._processes.values():
            process.kill_all_shards()
        self._held.close()
        if failure:
            print(self.recent_logs())
            return
        for broker in range(self.brokers):
            _, marker, rest = self.log(broker).partition("Traceback (most recent call last)")
            traceback = rest[:4000].replace("\\n", "\n")
            assert not marker, f"broker {broker} logged a traceback{traceback}"

    def start(self, broker: int) -> None:
        """Start it and return at once; see `wait_ready`."""
        assert broker not in self.running(), f"broker {broker} is running already"
        self._processes[broker] = self._starter.submit(self._launch, broker).result()

    def add_broker(self) -> int:
        """Lay out one more, which is in no other broker's seeds. Returns its id; see `start`."""
        broker, first = self.brokers, self.settings[0]
        port = self._held.enter_context(reserved_ports(Shape(1, self.shards).port_count))
        peer_port = port + self.shards
        settings = msgspec.structs.replace(
            first,
            broker_id=broker,
            data_dir=str(self.folder.path / f"broker-{broker}"),
            seeds=(*self.settings[-1].seeds, f"{first.peer_host}:{peer_port}"),
            port=port,
            peer_port=peer_port,
            admin_port=peer_port + self.shards,
            metrics_port=peer_port + self.shards + 1,
        )
        self.folder.settings_file(broker).write_text(dump_settings(settings))
        self.settings.append(settings)
        self.brokers += 1
        return broker

    def reconfigure(self, broker: int, **changes: Any) -> None:
        """Change fields of its settings file, for its next start."""
        self.settings[broker] = msgspec.structs.replace(self.settings[broker], **changes)
        self.folder.settings_file(broker).write_text(dump_settings(self.settings[broker]))

    def start_all(self) -> Self:
        """Start those that are not running, and wait until all are ready."""
        for broker in sorted(set(range(self.brokers)) - set(self.running())):
            self.start(broker)
        self.wait_ready()
        return self

    def kill(self, broker: int) -> None:
        """SIGKILL to its first process. Returns when the other shards have followed."""
        self._end(broker, signal.SIGKILL)

    def stop(self, broker: int) -> int:
        """SIGTERM. Returns the exit code."""
        return self._end(broker, signal.SIGTERM)

    def pause(self, *brokers: int) -> None:
        # Frozen in the middle of a swap, it would keep SQLite's lock from all the others.
        with self.store_locked():
            for broker in brokers:
                os.killpg(self.pid(broker), signal.SIGSTOP)
                self._paused.add(broker)
            family = [process for broker in brokers for process in self.processes(broker)]
            wait_until(lambda: all(p.status() == psutil.STATUS_STOPPED for p in family), "a stop")

    def resume(self, broker: int) -> None:
        os.killpg(self.pid(broker), signal.SIGCONT)
        self._paused.discard(broker)

    def _end(self, broker: int, number: signal.Signals) -> int:
        family = self.processes(broker)
        family[0].send_signal(number)
        if broker in self._paused:
            with suppress(ProcessLookupError):
                self.resume(broker)
        code = self._processes.pop(broker).process.wait(PATIENCE_SECONDS)
        wait_until(lambda: all(map(has_ended, family)), f"the shards of broker {broker} to end")
        return code

    def running(self) -> list[int]:
        return sorted(broker for broker, process in self._processes.items() if process.running)

    def pid(self, broker: int) -> int:
        return self._processes[broker].process.pid

    def processes(self, broker: int) -> list[psutil.Process]:
        first = psutil.Process(self.pid(broker))
        return [first, *first.children(recursive=True)]

    @contextmanager
    def store_locked(self) -> Iterator[None]:
        """Meanwhile no broker can read or write the register."""
        with closing(sqlite3.connect(self.store_file, PATIENCE_SECONDS)) as database:
            database.execute("BEGIN EXCLUSIVE")
            yield

    def register(self) -> ClusterState:
        return decode_state(SqliteStore(self.store_file).read().value)

    def address(self, node: int) -> str:
        settings = self.settings[broker_of(node)]
        return f"{settings.advertised_host}:{settings.port + shard_of(node)}"

    def connect(self, node: int | None = None) -> RawClient:
        """A connection to this node, or to any that can answer."""
        return RawClient(self.address(self._awake()[0] if node is None else node))

    def call(self, request: Message, version: int | None = None, node: int | None = None) -> Any:
        with self.connect(node) as client:
            return client.call(request, version)

    def status(self, broker: int) -> BrokerStatus:
        code, body = self.admin(broker, "GET", "/status")
        assert code == 200, body
        return msgspec.json.decode(body, type=BrokerStatus)

    def admin(
        self, broker: int, method: str, path: str, body: bytes | None = None
    ) -> tuple[int, str]:
        authorization = {"Authorization": f"Bearer {admin_token(self.key)}"}
        port = self.settings[broker].admin_port
        return self._get(broker, port, path, authorization, method, body)

    def view(self) -> ClusterView:
        code, body = self.admin(self._awake()[0], "GET", "/cluster")
        assert code == 200, body
        return msgspec.json.decode(body, type=ClusterView)

    def intend(self, **parts: Any) -> tuple[int, str]:
        """`PUT /intent` with these fields of `Intent`."""
        return self.admin(self._awake()[0], "PUT", "/intent", msgspec.json.encode(parts))

    def metrics(self, broker: int) -> dict[str, float]:
        """Each metric's sum over its labels, and each series as `name{label="value",...}`."""
        code, body = self._get(broker, self.settings[broker].metrics_port, "/metrics")
        assert code == 200, body
        values: dict[str, float] = {}
        for family in text_string_to_metric_families(body + "\n"):
            for sample in family.samples:
                values[sample.name] = values.get(sample.name, 0) + sample.value
                if labels := ",".join(f'{k}="{v}"' for k, v in sorted(sample.labels.items())):
                    values[f"{sample.name}{{{labels}}}"] = sample.value
        return values

    def log(self, broker: int) -> str:
        """All that it has written, over every start."""
        file = self.folder.log_file(broker)
        return file.read_text(errors="replace") if file.exists() else ""

    def recent_logs(self, lines: int = 40) -> str:
        return "\n".join(
            line
            for broker in range(self.brokers)
            for line in (
                f"--- {self.folder.log_file(broker)}",
                *self.log(broker).splitlines()[-lines:],
            )
        )

    def metadata(self, *topics: str, node: int | None = None) -> MetadataResponse:
        """Of these topics, or of all. It never creates one."""
        asked = [MetadataRequestTopic(name=name) for name in topics] or None
        return self.call(MetadataRequest(topics=asked, allow_auto_topic_creation=False), node=node)

    def create_topic(
        self,
        name: str,
        partitions: int = 1,
        rf: int = -1,
        config: Mapping[str, object] | None = None,
    ) -> bytes:
        """Returns the topic's id, once every node that is awake knows the topic."""
        topic = CreatableTopic(
            name=name,
            num_partitions=partitions,
            replication_factor=rf,
            configs=[CreatableTopicConfig(name=k, value=str(v)) for k, v in (config or {}).items()],
        )
        (result,) = self.call(CreateTopicsRequest(topics=[topic], timeout_ms=25_000)).topics
        assert result.error_code == 0, result.error_message
        self._wait_for_views(
            lambda view: view.topics[0].topic_id == result.topic_id, f"topic {name}", name
        )
        return result.topic_id

    def leader(self, topic: str, partition: int = 0) -> int:
        """The leader's node id, once all agree on one that is awake. See also `broker_of`."""

        def agreed() -> set[int] | None:
            leaders = {
                view.topics[0].partitions[partition].leader_id if view.topics[0].partitions else -1
                for view in self._views(topic)
            }
            return leaders if len(leaders) == 1 and leaders <= set(self._awake_nodes()) else None

        return wait_until(agreed, f"a leader of {topic}-{partition}").pop()

    def wait_ready(self, brokers: Iterable[int] | None = None) -> None:
        """Wait for these brokers, or all that are awake, to be ready and known to each other."""
        awaited = (
            [b for b in self._processes if b not in self._paused] if brokers is None else brokers
        )
        for broker in awaited:

            def ready(broker: int = broker) -> bool:
                process = self._processes[broker]
                assert process.running, f"broker {broker} ended: {process.why_it_ended()}"
                return self._get(broker, self.settings[broker].metrics_port, "/readyz")[0] == 200

            wait_until(ready, f"broker {broker} to be ready")
        if brokers is None:
            nodes = set(self._awake_nodes())
            self._wait_for_views(
                lambda view: nodes <= {node.node_id for node in view.brokers}, "all brokers"
            )

    def wait_in_sync(self) -> None:
        """Wait until every replica on a broker that is awake is in its in-sync set."""
        nodes = set(self._awake_nodes())
        self._wait_for_views(
            lambda view: all(
                nodes.intersection(partition.replica_nodes) <= set(partition.isr_nodes)
                for topic in view.topics
                for partition in topic.partitions
            ),
            "every replica in sync",
        )

    def _get(
        self,
        broker: int,
        port: int,
        path: str,
        headers: dict[str, str] | None = None,
        method: str = "GET",
        body: bytes | None = None,
    ) -> tuple[int, str]:
        """Status and body, or 0 and why there was no answer."""
        settings = self.settings[broker]
        connection = http.client.HTTPConnection(settings.advertised_host, port, timeout=20)
        if settings.tls and port == settings.admin_port:
            connection = connect_admin(settings, settings.advertised_host)
        with closing(connection):
            try:
                connection.request(method, path, body, headers or {})
                response = connection.getresponse()
                return response.status, response.read().decode(errors="replace").strip()
            except (OSError, http.client.HTTPException) as error:
                return 0, f"no answer from port {port} ({error})"

    def _awake(self) -> list[int]:
        return [broker for broker in self.running() if broker not in self._paused]

    def _awake_nodes(self) -> list[int]:
        return [node_id(broker, shard) for broker in self._awake() for shard in range(self.shards)]

    def _views(self, *topics: str) -> list[MetadataResponse]:
        """Every awake node's metadata, or none if one of them is not serving yet."""
        try:
            return [self.metadata(*topics, node=node) for node in self._awake_nodes()]
        except ConnectionError:
            return []

    def _wait_for_views(
        self, holds: Callable[[MetadataResponse], bool], what: str, *topics: str
    ) -> None:
        wait_until(
            lambda: (views := self._views(*topics)) and all(map(holds, views)),
            f"every node to see {what}",
        )
