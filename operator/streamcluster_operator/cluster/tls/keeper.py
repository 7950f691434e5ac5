"""Keeps a cluster's keyring, and the two objects that are made from it."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from streamcluster_operator.children import Children
from streamcluster_operator.cluster import names
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.observe import Sighting
from streamcluster_operator.cluster.ownership import ownership_patch
from streamcluster_operator.cluster.tls import pem
from streamcluster_operator.cluster.tls.keyring import KEYRING_FIELD, Keyring
from streamcluster_operator.cluster.tls.report import name_missing, tls_status, validity
from streamcluster_operator.cluster.tls.rotation import Situation, advance
from streamcluster_operator.cluster.tls.supplied import Supplied, public_roots, read_supplied
from streamcluster_operator.kinds import CONFIG_MAP, SECRET, Owner, annotation
from streamcluster_operator.kube import Kube
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.conditions import Finding
from streamcluster_operator.resources.model import Manifest
from streamcluster_operator.resources.security import (
    RENEW_ANNOTATION,
    REPLACE_CA_ANNOTATION,
    Tls,
    TlsStatus,
)


class Certified(NamedTuple):
    finding: Finding
    status: TlsStatus | None = None
    # What a broker that starts now gets; empty if there is none.
    certificate: str = ""


class Keeper:
    def __init__(self, kube: Kube, owner: Owner) -> None:
        self._kube = kube
        self._owner = owner
        self._named = Names(owner.namespace, owner.name)
        self._children = Children(kube, owner)

    async def tend(
        self,
        resource: Manifest,
        spec: ClusterSpec,
        sighting: Sighting,
        needed: Sequence[str],
        optional: Sequence[str],
    ) -> Certified:
        """Clients are sent to the `needed` hosts. Only our own certificate has the others too."""
        named, stored = self._named, sighting.secret(self._named.authority)
        before = Keyring.of(stored) if stored else Keyring()
        if before is None:
            message = f"Secret {named.authority} is damaged; restore it, or delete it for a new one"
            return Certified(Finding(False, "AuthorityUnreadable", message))
        settings, observed = spec.tls or Tls(), sighting.observed
        supplied, fault = None, None
        if name := settings.secret_name:
            secret = await self._kube.get(SECRET, named.namespace, name)
            found = read_supplied(name, secret, observed.now, public_roots())
            supplied, fault = _judge(name, found, before, needed)
        published = await self._kube.get(CONFIG_MAP, named.namespace, named.bundle)
        # A pod mounts its certificate as soon as it has a node.
        holders = (each for each in observed.everyone if each.node and each.layout.tls)
        seen = Situation(
            now=observed.now,
            cluster=named.cluster,
            settings=settings,
            hosts=(*needed, *optional),
            supplied=supplied,
            published=published.get("data", {}).get(names.CA_FIELD, "") if published else None,
            served=tuple(each.certificate for each in holders),
            renew=annotation(resource, RENEW_ANNOTATION),
            replace_ca=annotation(resource, REPLACE_CA_ANNOTATION),
        )
        ring = advance(before, seen)
        if ring != before:
            await self._store(ring, stored, spec.deletion_policy)
        if ring.serving:
            await self._children.ensure_all(derived(self._owner, named, ring))
        return Certified(
            validity(ring, seen, fault), tls_status(named, ring, seen), ring.certificate
        )

    async def _store(self, ring: Keyring, stored: Manifest | None, policy: str) -> None:
        data = _encoded({KEYRING_FIELD: msgspec.json.encode(ring).decode()})
        if stored:
            unchanged = {"resourceVersion": stored["metadata"]["resourceVersion"]}
            await self._kube.merge(stored, {"metadata": unchanged, "data": data})
        else:
            secret = self._owner.child(SECRET, self._named.authority, outlives=True, data=data)
            secret["metadata"] |= ownership_patch(self._owner, secret, policy)
            await self._kube.create(secret)


def _judge(
    name: str, found: Supplied | Finding, ring: Keyring, needed: Sequence[str]
) -> tuple[Supplied | None, Finding | None]:
    """One that lacks a name is still taken, unless clients can use that name today."""
    if isinstance(found, Finding):
        return None, found
    if not (missing := pem.lacking(found.pair.certificate, needed)):
        return found, None
    is_no_worse = not ring.serving or pem.lacking(ring.certificate, missing) == missing
    return found if is_no_worse else None, name_missing(
        f"the certificate in Secret {name}", missing
    )


def derived(owner: Owner, named: Names, ring: Keyring) -> list[Manifest]:
    """The bundle comes first, so that no broker gets ahead of it."""
    assert ring.serving
    for_brokers = {
        names.CERTIFICATE_FIELD: ring.serving.certificate,
        names.PRIVATE_KEY_FIELD: ring.serving.key,
        names.CLIENTS_CA_FIELD: "".join(each.certificate for each in ring.client_authorities),
    }
    return [
        owner.child(CONFIG_MAP, named.bundle, data={names.CA_FIELD: ring.bundle}),
        owner.child(SECRET, named.serving, data=_encoded(for_brokers)),
    ]


def _encoded(fields: dict[str, str]) -> dict[str, str]:
    return {name: base64.b64encode(text.encode()).decode() for name, text in fields.items()}
