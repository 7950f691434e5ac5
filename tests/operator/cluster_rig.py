"""Whole passes over a StreamCluster, with the API server, kubelets and brokers in memory."""

import base64
import copy
import hashlib
import itertools
import json
from http import HTTPStatus

import msgspec
from msgspec import structs

from streamcluster_broker.settings import BrokerSettings
from streamcluster_broker.status import BrokerView, ClusterView, Intent
from streamcluster_operator.cluster.entrance import Entrance
from streamcluster_operator.cluster.reconcile import ClusterReconciler
from streamcluster_operator.cluster.tls import pem
from streamcluster_operator.kinds import Kind, Owner, condition_of, secret_field
from streamcluster_operator.kube import RefusedError
from streamcluster_operator.options import Defaults
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.model import dump
from tests.operator import samples


class Rig:
    """It is the `Kube` that the passes are given. Broker N runs on node N."""

    def __init__(self, monkeypatch) -> None:
        self.objects: dict[tuple[str, str], dict] = {}
        self.intent = Intent()
        self.writes = 0
        self.restarted: list[str] = []
        self.may_evict = True
        self.has_prompt_kubelets = False
        # By pod: the certificate that its kubelet has brought it.
        self.mounted: dict[str, str] = {}
        self._numbers = itertools.count(30000)
        monkeypatch.setattr(Entrance, "admin", lambda entrance, _: _Admin(self, entrance))
        self.put("StorageClass", "local", volumeBindingMode="WaitForFirstConsumer")
        for n in range(4):
            self.address_node(n, InternalIP=f"10.0.0.{n}")
        self.create_resource()

    def create_resource(self) -> None:
        self.resource = self.put("StreamCluster", "demo")
        defaults = Defaults("image:1", storage_class="local", operator_namespace="system")
        self._reconciler = ClusterReconciler(self, None, defaults, Owner.of(self.resource))

    def put(self, kind: str, name: str, **body: object) -> dict:
        return self._store({"kind": kind, "metadata": {"name": name, "namespace": "shop"}, **body})

    def address_node(self, n: int, **addresses: str) -> None:
        listed = [{"type": kind, "address": each} for kind, each in addresses.items()]
        self.put("Node", f"node-{n}", status={"addresses": listed})

    def balance(self, service: str, **ingress: str) -> None:
        self.objects["Service", service]["status"] = {"loadBalancer": {"ingress": [ingress]}}

    def refresh_mounts(self) -> None:
        self.mounted = dict.fromkeys(self.mounted, self._certificate())

    async def want(self, **spec: object) -> None:
        self.resource["spec"] = dump(ClusterSpec.model_validate(spec))
        await self.settle()

    async def settle(self) -> None:
        """Until a pass writes nothing."""
        for _ in range(30):
            before = self.writes
            await self._reconciler.reconcile(copy.deepcopy(self.resource))
            if not self._start_pods() and self.writes == before:
                return
        raise AssertionError("the operator never stops writing")

    def condition(self, name: str) -> tuple[str, str]:
        found = condition_of(self.resource, name)
        return found["reason"], found["message"]

    def names(self, kind: str) -> set[str]:
        return {name for each, name in self.objects if each == kind}

    def ports(self, service: str) -> list[int]:
        return [each["port"] for each in self.objects["Service", service]["spec"]["ports"]]

    def settings_text(self, pod: str) -> str:
        """What its container would start with now."""
        path = self.objects["Pod", pod]["spec"]["containers"][0]["args"][1]
        file = path.rpartition("/")[2].replace("$(POD_NAME)", pod)
        return self.objects["ConfigMap", "demo-settings"]["data"][file]

    def settings(self, pod: str) -> BrokerSettings:
        return msgspec.json.decode(self.settings_text(pod), type=BrokerSettings)

    def _certificate(self) -> str:
        serving = self.objects.get(("Secret", "demo-serving"))
        return pem.leaf(secret_field(serving, "tls.crt").decode()) if serving else ""

    def _start_pods(self) -> bool:
        live = self.objects.get(("StatefulSet", "demo"))
        wanted = range(live["spec"]["replicas"] if live else 0)
        absent = [n for n in wanted if ("Pod", f"demo-{n}") not in self.objects]
        for n in absent:
            name, template = f"demo-{n}", copy.deepcopy(live["spec"]["template"])
            pod = samples.pod(name, revision=live["status"]["updateRevision"], node=f"node-{n}")
            labels = template["metadata"]["labels"]
            pod["metadata"]["labels"] |= labels
            pod["metadata"]["annotations"] = template["metadata"]["annotations"]
            pod["spec"] |= template["spec"]
            pod["status"]["podIP"] = f"10.1.0.{n}"
            self._store(pod | {"kind": "Pod"})
            claim = samples.claim(n).manifest | {"kind": "PersistentVolumeClaim"}
            claim["metadata"]["labels"] = labels
            self._store(claim)
            self.mounted[name] = self._certificate()
        return bool(absent)

    def _store(self, manifest: dict) -> dict:
        key = manifest["kind"], manifest["metadata"]["name"]
        old = self.objects.get(key, {"metadata": {"uid": f"uid-{next(self._numbers)}"}})
        version = {"resourceVersion": str(next(self._numbers)), "generation": 1}
        manifest["metadata"] |= {"uid": old["metadata"]["uid"], **version}
        self.objects[key] = manifest
        self.writes += 1
        return manifest

    async def get(self, kind: Kind, _: str | None, name: str) -> dict | None:
        return copy.deepcopy(self.objects.get((kind.name, name)))

    async def find(self, kind: Kind, _: str | None, labels: dict | None = None) -> list[dict]:
        return [
            copy.deepcopy(each)
            for (found, _), each in self.objects.items()
            if found == kind.name
            and each["metadata"].get("labels", {}).items() >= (labels or {}).items()
        ]

    async def last_warning(self, _: dict) -> str:
        return ""

    async def create(self, manifest: dict) -> dict:
        if manifest["kind"] == "Event":
            self.writes += 1
            return manifest
        if (manifest["kind"], manifest["metadata"]["name"]) in self.objects:
            raise RefusedError(HTTPStatus.CONFLICT, "it already exists")
        for field, text in manifest.pop("stringData", {}).items():
            manifest.setdefault("data", {})[field] = base64.b64encode(text.encode()).decode()
        return copy.deepcopy(self._store(manifest))

    async def apply(self, wanted: dict) -> dict:
        manifest = copy.deepcopy(wanted)
        old = self.objects.get((manifest["kind"], manifest["metadata"]["name"]), {})
        manifest["status"] = old.get("status", {})
        if manifest["kind"] == "StatefulSet":
            template = json.dumps(manifest["spec"]["template"], sort_keys=True).encode()
            revision = hashlib.sha256(template).hexdigest()
            manifest["status"] = {"observedGeneration": 1, "updateRevision": revision}
        if manifest["kind"] == "Service" and "type" in manifest["spec"]:
            kept = {each["name"]: each["nodePort"] for each in old.get("spec", {}).get("ports", ())}
            for port in manifest["spec"]["ports"]:
                port.setdefault("nodePort", kept.get(port["name"]) or next(self._numbers))
        return copy.deepcopy(self._store(manifest))

    async def merge(self, manifest: dict, patch: dict) -> dict:
        live = self.objects[manifest["kind"], manifest["metadata"]["name"]]
        version = live["metadata"]["resourceVersion"]
        if patch.get("metadata", {}).get("resourceVersion", version) != version:
            raise RefusedError(HTTPStatus.CONFLICT, "the object has been modified")
        for field, changes in patch.items():
            live[field] |= changes
        return copy.deepcopy(self._store(live))

    async def delete(self, manifest: dict, **_: object) -> None:
        self.writes += 1
        del self.objects[manifest["kind"], manifest["metadata"]["name"]]

    async def evict(self, pod: dict) -> None:
        if not self.may_evict:
            raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, "the budget is spent")
        self.restarted.append(pod["metadata"]["name"])
        await self.delete(pod)

    async def set_status(self, resource: dict, status: dict) -> None:
        self.writes += resource.get("status") != status
        self.resource["status"] = status


class _Admin:
    def __init__(self, rig: Rig, entrance: Entrance) -> None:
        self._rig = rig
        self._id = int(entrance.host.rpartition(".")[2])
        self.certificate = ""
        self._accepted = list(entrance.certificates or ())
        if entrance.certificates is not None:
            self.certificate = rig.mounted[f"demo-{self._id}"]
            assert self.certificate in entrance.certificates

    def accept(self, certificate: str) -> None:
        self._accepted.append(certificate)

    async def status(self):
        return samples.report(self._id)

    async def view(self) -> ClusterView:
        brokers = tuple(
            BrokerView(id=int(name[-1]), live=True, incarnation=1, disk_id="disk")
            for name in sorted(self._rig.names("Pod"))
        )
        intent = self._rig.intent
        return ClusterView(
            cluster_id="id", revision=1, controller=2, format=1, intent=intent, brokers=brokers
        )

    async def set_intent(self, intent: Intent) -> None:
        if self._rig.has_prompt_kubelets:
            self._rig.refresh_mounts()
            assert self._rig.mounted[f"demo-{self._id}"] in self._accepted
        given = {name: each for name, each in structs.asdict(intent).items() if each is not None}
        self._rig.intent = structs.replace(self._rig.intent, **given)
        self._rig.writes += 1
