"""Whole passes over StreamTopics: real brokers, and an API server in memory."""

import copy
import itertools
from http import HTTPStatus

from streamcluster_operator.cluster.names import Names
from streamcluster_operator.kinds import Kind, condition_of
from streamcluster_operator.kube import RefusedError
from streamcluster_operator.topic.admin import TopicAdmin
from streamcluster_operator.topic.reconcile import TopicsPass
from tests.harness.cluster import LocalCluster

CRD = "streamtopics.streamcluster.io"


class Rig:
    """It is the `Kube` that the pass is given."""

    def __init__(self, brokers: LocalCluster) -> None:
        self.brokers = brokers
        self.address = brokers.address(0)
        self.objects: dict[tuple[str, str], dict] = {}
        self.events: list[tuple[str, str, str]] = []
        self.writes = 0
        self.requests: list[str] = []
        self.has_quota = True
        self._numbers = itertools.count()
        self.put("CustomResourceDefinition", CRD)
        self.put("Namespace", "shop")
        self.add_cluster()

    def put(self, kind: str, name: str, **body: object) -> dict:
        number = next(self._numbers)
        metadata = {
            "name": name,
            "namespace": "shop",
            "uid": f"uid-{number}",
            "generation": 1,
            "creationTimestamp": f"{number:06}",
        }
        made = {"apiVersion": "v1", "kind": kind, "metadata": metadata, **body}
        self.objects[kind, name] = made
        return made

    def add_cluster(self) -> None:
        count = self.brokers.brokers
        self.cluster = self.put(
            "StreamCluster", "demo", spec={"brokers": count}, status={"readyBrokers": count}
        )

    def declare(self, name: str, **spec: object) -> None:
        """Creates the resource, or replaces its spec."""
        resource = self.objects.get(("StreamTopic", name)) or self.put("StreamTopic", name)
        resource["spec"] = {"cluster": "demo", **spec}
        resource["metadata"]["generation"] += 1

    def remove(self, name: str) -> None:
        del self.objects["StreamTopic", name]

    def status(self, name: str) -> dict:
        return self.objects["StreamTopic", name]["status"]

    def ready(self, name: str) -> dict:
        return condition_of(self.objects["StreamTopic", name], "Ready")

    def reasons(self, name: str) -> list[str]:
        return [reason for about, reason, _ in self.events if about == name]

    async def run(self) -> float | None:
        requests = self.requests

        class Counting(TopicAdmin):
            async def _call(self, request):
                requests.append(type(request).__name__)
                return await super()._call(request)

        async def dial(*_):
            return Counting(self.address)

        return await TopicsPass(self, Names("shop", "demo"), dial).run()

    async def get(self, kind: Kind, _: str | None, name: str) -> dict | None:
        return copy.deepcopy(self.objects.get((kind.name, name)))

    async def find(self, kind: Kind, _: str) -> list[dict]:
        return [copy.deepcopy(each) for each in self.objects.values() if each["kind"] == kind.name]

    async def apply(self, manifest: dict) -> dict:
        if not self.has_quota:
            raise RefusedError(HTTPStatus.FORBIDDEN, "exceeded quota")
        self.writes += 1
        self.objects[manifest["kind"], manifest["metadata"]["name"]] = manifest
        return manifest

    async def create(self, event: dict) -> dict:
        self.writes += 1
        self.events.append((event["involvedObject"]["name"], event["reason"], event["message"]))
        return event

    async def set_status(self, resource: dict, status: dict) -> None:
        self.writes += resource.get("status") != status
        self.objects[resource["kind"], resource["metadata"]["name"]]["status"] = status
