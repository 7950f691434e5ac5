"""A running StreamCluster named demo: its brokers, its Events, and records that must survive."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from e2e.kube import PATIENCE_SECONDS, CommandError, Manifest, Namespace, eventually
from e2e.nodes import ON_KIND, on_node

DEMO = "streamcluster/demo"
PARTITIONS = 4


def settle(demo: Namespace) -> None:
    demo.await_condition(DEMO, "UpToDate")
    demo.await_condition(DEMO, "Ready")
    eventually(lambda: demo.get("pdb/demo")["status"]["disruptionsAllowed"] == 1)


def summary(demo: Namespace, broker: int) -> Manifest:
    return demo.get(DEMO)["status"]["brokers"][broker]


def uid(demo: Namespace, what: str) -> str:
    return demo.get(what)["metadata"]["uid"]


def claims(demo: Namespace) -> dict[str, str]:
    """The uids of those that are not being deleted, by name."""
    found = (each["metadata"] for each in demo.get("pvc")["items"])
    return {each["name"]: each["uid"] for each in found if "deletionTimestamp" not in each}


def events(demo: Namespace, reason: str) -> list[str]:
    about = f"--field-selector=involvedObject.kind=StreamCluster,reason={reason}"
    found = demo.get("events", about)["items"]
    found.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
    return [event["message"] for event in found]


def evict(demo: Namespace, pod: str, *, dry_run: bool = False) -> None:
    """The call that `kubectl drain` makes."""
    path = f"/api/v1/namespaces/{demo.name}/pods/{pod}/eviction{'?dryRun=All' * dry_run}"
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    demo.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))


def signal(demo: Namespace, pod: str, name: str) -> None:
    found = demo.get(f"pod/{pod}")
    container = found["status"]["containerStatuses"][0]["containerID"].partition("//")[2]
    kill = ("ctr", "--namespace=k8s.io", "tasks", "kill", "--all", f"--signal={name}")
    on_node(found["spec"]["nodeName"], *kill, container)


@contextmanager
def frozen(demo: Namespace, pod: str) -> Iterator[None]:
    signal(demo, pod, "SIGSTOP")
    try:
        yield
    finally:
        with suppress(CommandError):  # the liveness probe may have ended it meanwhile
            signal(demo, pod, "SIGCONT")


class Records:
    """A topic, and every record of it that was acknowledged."""

    def __init__(self, demo: Namespace, topic: str, replicas: int = 3) -> None:
        if ON_KIND:
            pytest.skip("kind's Services cannot be reached from outside its nodes")
        self.topic = topic
        self._client = {"bootstrap.servers": f"demo-bootstrap.{demo.name}.svc:9092", "log_level": 0}
        self._acknowledged: list[bytes] = []
        admin = AdminClient(self._client)
        admin.create_topics([NewTopic(topic, PARTITIONS, replicas)])[topic].result()

    def write(self, count: int = 400) -> None:
        producer, errors = Producer(self._client | {"enable.idempotence": True}), []
        first = len(self._acknowledged)
        values = [b"%d" % n for n in range(first, first + count)]
        for n, value in enumerate(values):
            producer.produce(
                self.topic, value, partition=n % PARTITIONS, callback=lambda e, _: errors.append(e)
            )
        producer.flush(PATIENCE_SECONDS)
        assert errors == [None] * count
        self._acknowledged += values

    def assert_all_read_back(self) -> None:
        options = {"group.id": "none", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self._client | options)
        consumer.assign([TopicPartition(self.topic, n, 0) for n in range(PARTITIONS)])
        read, ended, deadline = Counter(), set(), time.monotonic() + PATIENCE_SECONDS
        while len(ended) < PARTITIONS and time.monotonic() < deadline:
            for message in consumer.consume(1000, 1):
                if not message.error():
                    read[message.value()] += 1
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    ended.add(message.partition())
        consumer.close()
        assert read == Counter(self._acknowledged)

    def leaders(self) -> set[int]:
        admin = AdminClient(self._client)
        try:
            partitions = admin.list_topics(self.topic, 30).topics[self.topic].partitions
        except KafkaException as error:
            raise AssertionError(error) from None
        return {partition.leader for partition in partitions.values()}

    def delete(self) -> None:
        admin = AdminClient(self._client)
        admin.delete_topics([self.topic])[self.topic].result()
