"""Kafka Connect in distributed mode: two workers, a source that is exactly-once, and a sink."""

import http.client
import json
from contextlib import ExitStack, closing

import pytest

from streamcluster_cli.local.ports import reserved_ports
from tests.compat import builds
from tests.compat.inspection import values_in
from tests.compat.programs import Service

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

WORKER = """
bootstrap.servers={bootstrap}
listeners=http://127.0.0.1:{port}
group.id=connect
config.storage.topic=connect-configs
offset.storage.topic=connect-offsets
status.storage.topic=connect-status
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
exactly.once.source.support=enabled
plugin.discovery=service_load
offset.flush.interval.ms=1000
heartbeat.interval.ms=500
scheduled.rebalance.max.delay.ms=0
"""
SOURCE = {"connector.class": "FileStreamSource", "exactly.once.support": "required"}
SINK = {
    "connector.class": "FileStreamSink",
    "consumer.override.isolation.level": "read_committed",
    "consumer.override.session.timeout.ms": "10000",
}


class Worker(Service):
    def __init__(self, bootstrap, port, folder):
        self.address = f"127.0.0.1:{port}"
        settings = folder / f"worker-{port}.properties"
        settings.write_text(WORKER.format(bootstrap=bootstrap, port=port))
        main = "org.apache.kafka.connect.cli.ConnectDistributed"
        command = builds.java(main, str(settings), bundle=builds.CONNECT)
        super().__init__(command, settings.with_suffix(".log"))

    def call(self, method, path, body=None):
        """Asks again while the worker starts or rebalances."""

        def answer():
            with closing(http.client.HTTPConnection(self.address, timeout=120)) as connection:
                headers = {"Content-Type": "application/json"}
                try:
                    connection.request(method, path, body and json.dumps(body), headers)
                except ConnectionRefusedError:
                    return None
                response = connection.getresponse()
                text = response.read()
                assert response.status != 400, text
                return response.status < 300 and [json.loads(text or "null")]

        return self.wait_until(answer, f"{method} {path}")[0]

    def runner_of(self, connector):
        def running():
            tasks = self.call("GET", f"/connectors/{connector}/status")["tasks"]
            assert [task.get("trace") for task in tasks if task["state"] == "FAILED"] == []
            return next((task["worker_id"] for task in tasks if task["state"] == "RUNNING"), None)

        return self.wait_until(running, f"the task of {connector}")


def test_a_file_is_copied_through_a_topic_and_a_worker_is_killed(bootstrap, admin, tmp_path):
    topic = admin.create_topic(partitions=1)
    source, sink = tmp_path / "source.txt", tmp_path / "sink.txt"
    source.touch()
    sink.touch()
    lines = []

    def append():
        more = [f"line-{len(lines) + number}" for number in range(5000)]
        with source.open("a") as file:
            file.writelines(f"{line}\n" for line in more)
        lines.extend(more)

    def is_copied():
        return set(sink.read_text().split()) == set(lines)

    with ExitStack() as held:
        port = held.enter_context(reserved_ports(2))
        workers = [held.enter_context(Worker(bootstrap, port + n, tmp_path)) for n in range(2)]
        for worker in workers:
            worker.call("GET", "/health")
        first, second = workers
        first.call("PUT", "/connectors/in/config", {**SOURCE, "file": str(source), "topic": topic})
        second.call("PUT", "/connectors/out/config", {**SINK, "file": str(sink), "topics": topic})
        append()
        first.runner_of("out")
        first.wait_until(is_copied, "the first lines")

        victim, survivor = workers if first.runner_of("in") == first.address else workers[::-1]
        append()
        victim.kill()
        append()
        survivor.wait_until(is_copied, "the other lines")
        assert survivor.runner_of("in") == survivor.runner_of("out") == survivor.address
        assert values_in(bootstrap, topic) == lines
        (position,) = survivor.call("GET", "/connectors/in/offsets")["offsets"]
        assert position["offset"] == {"position": source.stat().st_size}

        for name in ("in", "out"):
            survivor.call("DELETE", f"/connectors/{name}")
        survivor.wait_until(lambda: survivor.call("GET", "/connectors") == [], "no connectors")
