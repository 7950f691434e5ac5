"""Whole passes over StreamUsers: a simulated broker, and an API server in memory."""

import base64
import copy
import itertools
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

import msgspec

from streamcluster_broker.metadata.declared_users import stamps
from streamcluster_broker.status import UserChanges, UserRefusals
from streamcluster_operator.admin import AdminError
from streamcluster_operator.certificates import issue, new_authority
from streamcluster_operator.cluster.entrance import Entrance
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.tls.keyring import KEYRING_FIELD, Anchor, Keyring
from streamcluster_operator.kinds import Kind, condition_of, owned_by
from streamcluster_operator.kube import RefusedError
from streamcluster_operator.user import reconcile
from tests.security import rig as simulated

YEAR = timedelta(days=365)


def listener(name: str, authentication: str, **fields: object) -> dict:
    given = {"name": name, "authentication": authentication, "bootstrapServers": f"{name}:9400"}
    return {"type": "Internal", "port": 9400, "tls": True, "ready": True, **given, **fields}


def encoded(**fields: str | bytes) -> dict[str, str]:
    raw = {name: each.encode() if isinstance(each, str) else each for name, each in fields.items()}
    return {name: base64.b64encode(each).decode() for name, each in raw.items()}


class Rig:
    """It is both the `Kube` and the `AdminClient` that a pass is given."""

    def __init__(self, monkeypatch) -> None:
        self.broker = simulated.Rig()
        self.now = datetime.now(UTC)
        self.objects: dict[tuple[str, str], dict] = {}
        self.events: list[tuple[str, str, str]] = []
        self.writes = 0
        self.sent: list[bytes] = []
        self.answers = True
        self.takes_secrets = True
        self._numbers = itertools.count()

        async def entrances(*_):
            return [Entrance("broker", b"the cluster's key")]

        monkeypatch.setattr(reconcile, "entrances", entrances)
        monkeypatch.setattr(Entrance, "admin", lambda *_: self)
        self.listeners = [
            listener("open", "none"),
            listener("outside", "scram-sha-256", type="NodePort"),
            listener("apps", "scram-sha-512"),
            listener("simple", "plain"),
            listener("mutual", "tls"),
        ]
        status = {"readyBrokers": 1, "listeners": self.listeners}
        self.cluster = self.put(
            "StreamCluster", "demo", spec={"authorization": "acl"}, status=status
        )
        self.new_authorities()

    def new_authorities(self, lifetime: timedelta = 10 * YEAR) -> None:
        ours, clients = (new_authority(name, self.now, lifetime) for name in ("brokers", "clients"))
        self.bundle = ours.certificate
        ring = Keyring(
            serving=issue(ours, "demo", self.now, YEAR, ["demo"]),
            anchors=(Anchor(ours.certificate),),
            client_authorities=(clients,),
        )
        data = encoded(**{KEYRING_FIELD: msgspec.json.encode(ring)})
        self.put("Secret", "demo-authority", data=data)

    def put(self, kind: str, name: str, **body: object) -> dict:
        metadata = body.pop("metadata", {}) | {"name": name, "namespace": "shop", "generation": 1}
        metadata |= {"uid": f"uid-{next(self._numbers)}", "resourceVersion": "1"}
        self.objects[kind, name] = made = {"kind": kind, "metadata": metadata, **body}
        return made

    async def declare(self, name: str, **spec: object) -> tuple[str, str]:
        """Creates the resource or replaces its spec, and runs a pass."""
        resource = self.objects.get(("StreamUser", name)) or self.put("StreamUser", name)
        resource["spec"] = {"cluster": "demo", **spec}
        await self.run()
        return self.ready(name)

    async def rotate(self, name: str, value: str) -> None:
        notes = {"streamcluster.io/rotate": value} if value else {}
        self.objects["StreamUser", name]["metadata"]["annotations"] = notes
        await self.run()

    def remove(self, name: str) -> None:
        """With its Secret, as the garbage collector would."""
        uid = self.objects.pop(("StreamUser", name))["metadata"]["uid"]
        self.objects = {key: each for key, each in self.objects.items() if not owned_by(each, uid)}

    def status(self, name: str) -> dict:
        return self.objects["StreamUser", name]["status"]

    def ready(self, name: str) -> tuple[str, str]:
        found = condition_of(self.objects["StreamUser", name], "Ready")
        return found["reason"], found["message"]

    def secret(self, name: str) -> dict[str, str]:
        data = self.objects["Secret", name]["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def reasons(self, name: str) -> list[str]:
        return [reason for about, reason, _ in self.events if about == name]

    async def run(self) -> float | None:
        """Also checks that a second pass finds nothing to write."""

        async def once() -> float | None:
            return await reconcile.UsersPass(self, None, Names("shop", "demo"), self.now).run()

        delay = await once()
        before = self.writes, self.broker.store.state.revision
        await once()
        assert not self.takes_secrets or (self.writes, self.broker.store.state.revision) == before
        return delay

    async def users(self):
        if not self.answers:
            raise AdminError("does not answer on port 9292")
        return stamps(self.broker.store.state)

    async def change_users(self, changes: UserChanges) -> UserRefusals:
        self.sent.append(msgspec.json.encode(changes))
        assert len(self.sent[-1]) <= 512 * 1024
        taken = msgspec.json.decode(self.sent[-1], type=UserChanges)
        return UserRefusals(refused=self.broker.declare(taken.put, taken.delete))

    async def get(self, kind: Kind, namespace: str, name: str) -> dict | None:
        assert namespace == "shop"
        return copy.deepcopy(self.objects.get((kind.name, name)))

    async def find(self, kind: Kind, namespace: str) -> list[dict]:
        assert (namespace, kind.name == "Secret") == ("shop", False)
        return [copy.deepcopy(each) for each in self.objects.values() if each["kind"] == kind.name]

    def _write(self, secret: dict) -> None:
        if not self.takes_secrets:
            raise RefusedError(HTTPStatus.FORBIDDEN, f"admission webhook denied {secret}")
        self.writes += 1

    async def create(self, manifest: dict) -> dict:
        if manifest["kind"] == "Event":
            self.writes += 1
            about = manifest["involvedObject"]["name"]
            self.events.append((about, manifest["reason"], manifest["message"]))
            return manifest
        self._write(manifest)
        name = manifest["metadata"]["name"]
        assert ("Secret", name) not in self.objects
        made = self.put("Secret", name, metadata=manifest["metadata"], data=manifest["data"])
        return copy.deepcopy(made)

    async def merge(self, manifest: dict, patch: dict) -> dict:
        self._write(patch)
        live = self.objects["Secret", manifest["metadata"]["name"]]
        for part, field, changes in (
            (live, "data", patch["data"]),
            (live["metadata"], "annotations", patch["metadata"]["annotations"]),
        ):
            part[field] = {k: v for k, v in (part[field] | changes).items() if v is not None}
        return copy.deepcopy(live)

    async def set_status(self, resource: dict, status: dict) -> None:
        self.writes += resource.get("status") != status
        self.objects["StreamUser", resource["metadata"]["name"]]["status"] = status
