"""The StreamCluster that the scenarios share, as Kubernetes and its own brokers show it."""

import base64
import os
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from http.client import HTTPConnection, HTTPException

import msgspec
from confluent_kafka.admin import AdminClient, NewTopic

from e2e.kube import Manifest, Namespace, eventually
from streamcluster_broker.status import ClusterView, admin_token
from streamcluster_operator.cluster.names import ADMIN_PORT, KEY_FIELD, Names

CURRENT_IMAGE = os.environ.get("E2E_IMAGE", "streamcluster:dev")
NEXT_IMAGE = f"{CURRENT_IMAGE}-next"
DEMO = "streamcluster/demo"
CHANGE_SECONDS = 600
PARTITIONS = 12


def is_up(pod: Manifest) -> bool:
    ready = any(each["ready"] for each in pod["status"].get("containerStatuses", ()))
    return ready and not is_stopping(pod)


def is_stopping(pod: Manifest) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def uid(resource: Manifest) -> str:
    return resource["metadata"]["uid"]


def in_sync(view: ClusterView, broker: int) -> bool:
    return any(each.id == broker and each.live and not each.catching_up for each in view.brokers)


class Cluster:
    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self.names = Names(namespace.name, "demo")
        self.bootstrap = self.names.bootstrap_servers

    def patch(self, **spec: object) -> None:
        self.namespace.patch(DEMO, **spec)

    def status(self) -> Manifest:
        return self.namespace.get(DEMO)["status"]

    def pods(self) -> dict[int, Manifest]:
        pods = self.namespace.get("pods", "--selector=streamcluster.io/cluster=demo")["items"]
        return {self.names.id_in(pod["metadata"]["name"]): pod for pod in pods}

    def uids(self) -> dict[int, str]:
        return {broker: uid(pod) for broker, pod in self.pods().items()}

    def nodes(self) -> dict[int, str]:
        return {broker: pod["spec"]["nodeName"] for broker, pod in self.pods().items()}

    def images(self) -> set[str]:
        """By the kubelets' word, not the spec's."""
        running = (pod["status"]["containerStatuses"][0]["image"] for pod in self.pods().values())
        return {image.rpartition("/")[2] for image in running}

    def log(self, broker: int) -> str:
        return self.namespace.kubectl("logs", self.names.broker(broker))

    def view(self, brokers: tuple[int, ...] = (0, 1, 2)) -> ClusterView:
        """From the first of these brokers that has one, so without the operator."""
        return eventually(lambda: next(filter(None, map(self._ask, brokers)), False))

    def _ask(self, broker: int) -> ClusterView | None:
        host = self.names.host(f"{self.names.broker(broker)}.{self.names.peers}")
        try:
            with closing(HTTPConnection(host, ADMIN_PORT, timeout=3)) as http:
                http.request("GET", "/cluster", headers={"Authorization": f"Bearer {self._token}"})
                reply = http.getresponse()
                body = reply.read()
        except (OSError, HTTPException):
            return None
        return msgspec.json.decode(body, type=ClusterView) if reply.status == 200 else None

    @cached_property
    def _token(self) -> str:
        secret = self.namespace.get(f"secret/{self.names.key}")
        return admin_token(base64.b64decode(secret["data"][KEY_FIELD]))

    def create_topic(self, topic: str) -> None:
        admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0})
        wanted = NewTopic(topic, PARTITIONS, 3, config={"min.insync.replicas": "2"})
        admin.create_topics([wanted])[topic].result()

    def replicas(self, topic: str) -> list[list[int]]:
        """Of each partition, the node ids that a Kafka client is told."""
        admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0})
        partitions = admin.list_topics(topic, timeout=60).topics[topic].partitions
        return [each.replicas for each in partitions.values()]

    def is_settled(self) -> bool:
        resource = self.namespace.get(DEMO)
        status = resource.get("status", {})
        assert status.get("observedGeneration") == resource["metadata"]["generation"]
        conditions = {each["type"]: each for each in status["conditions"]}
        for name in ("UpToDate", "Ready", "InSync"):
            assert conditions[name]["status"] == "True", conditions[name]
        return True

    def settle(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Until the operator says that nothing is left to do, and the brokers agree."""

        def check() -> None:
            meanwhile()
            self.is_settled()
            view = self.view()
            assert view.balanced and all(in_sync(view, each.id) for each in view.brokers), view

        eventually(check, CHANGE_SECONDS)
