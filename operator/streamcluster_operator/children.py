"""Keeps child objects as they are wanted, and writes nothing while they are."""

import asyncio
from collections.abc import Sequence
from http import HTTPStatus

from streamcluster_operator.kinds import ROLE, ROLE_BINDING, SERVICE_ACCOUNT, Owner, kind_of
from streamcluster_operator.kube import Kube, RefusedError
from streamcluster_operator.resources.model import Manifest


class Children:
    """The children of one owner."""

    def __init__(self, kube: Kube, owner: Owner) -> None:
        self.owner = owner
        self._kube = kube
        # By kind and name: what was last applied, and the resourceVersion that it left.
        self._applied: dict[tuple[str, str], tuple[Manifest, str]] = {}

    async def ensure(self, wanted: Manifest) -> Manifest:
        """The live object. Someone else's object of the same name is refused, never taken."""
        return await self.put_right(wanted, await self._get(wanted))

    async def ensure_all(self, wanted: Sequence[Manifest]) -> None:
        """They are read at once, and written in order."""
        found = await asyncio.gather(*map(self._get, wanted))
        for each, live in zip(wanted, found, strict=True):
            await self.put_right(each, live)

    async def _get(self, wanted: Manifest) -> Manifest | None:
        name = wanted["metadata"]["name"]
        return await self._kube.get(kind_of(wanted), self.owner.namespace, name)

    async def put_right(self, wanted: Manifest, live: Manifest | None) -> Manifest:
        kind, name = kind_of(wanted), wanted["metadata"]["name"]
        if live and not self.owner.may_adopt(live):
            raise name_taken(live)
        if live and self._applied.get((kind.name, name)) == (wanted, _version(live)):
            return live
        live = await self._kube.apply(wanted)
        self._applied[kind.name, name] = (wanted, _version(live))
        return live

    async def ensure_exists(self, wanted: Manifest) -> Manifest:
        """The live object, which is never written to once it exists."""
        live = await self._get(wanted)
        if live and not self.owner.may_adopt(live):
            raise name_taken(live)
        return live or await self._kube.create(wanted)


def account_with(owner: Owner, name: str, rules: list[Manifest]) -> list[Manifest]:
    """A ServiceAccount, a Role and the binding between them."""
    return [
        owner.child(SERVICE_ACCOUNT, name),
        owner.child(ROLE, name, rules=rules),
        owner.child(
            ROLE_BINDING,
            name,
            roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            subjects=[{"kind": "ServiceAccount", "name": name, "namespace": owner.namespace}],
        ),
    ]


def name_taken(live: Manifest) -> RefusedError:
    message = f"{live['kind']} {live['metadata']['name']} exists and belongs to something else"
    return RefusedError(HTTPStatus.CONFLICT, message)


def _version(live: Manifest) -> str:
    return str(live["metadata"]["resourceVersion"])
