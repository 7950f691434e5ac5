"""Looks at a cluster's objects, and asks its brokers how they are."""

import asyncio
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import aiohttp

from streamcluster_broker.settings import MAX_BROKERS
from streamcluster_broker.status import ClusterView
from streamcluster_operator.admin import AdminClient, AdminError
from streamcluster_operator.cluster import names
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.claim import Claim, node_queries, proof_of_loss
from streamcluster_operator.cluster.entrance import entrance_of
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.observed import Observed
from streamcluster_operator.cluster.plans.scaling import brokers_to_run
from streamcluster_operator.cluster.tls.keyring import Keyring
from streamcluster_operator.kinds import (
    CLAIM,
    NODE,
    POD,
    SECRET,
    SERVICE,
    STATEFUL_SET,
    VOLUME,
    Kind,
    Owner,
    owned_by,
)
from streamcluster_operator.kube import Kube
from streamcluster_operator.pods import is_being_created
from streamcluster_operator.resources.model import Manifest


@dataclass(frozen=True)
class Sighting:
    """All that one look found."""

    observed: Observed
    stateful_set: Manifest | None
    # Those of the register, the key and the authority that exist.
    secrets: tuple[Manifest, ...]
    # Of the brokers that answered, by id.
    admins: dict[int, AdminClient]
    # That of the broker which gave the view.
    admin: AdminClient | None

    def secret(self, name: str) -> Manifest | None:
        return next((each for each in self.secrets if each["metadata"]["name"] == name), None)

    def data(self) -> list[Manifest]:
        """The objects that `deletionPolicy` is about."""
        brokers = self.observed.everyone
        return [*self.secrets, *(each.claim.manifest for each in brokers if each.claim)]


class Observer:
    def __init__(self, kube: Kube, http: aiohttp.ClientSession, owner: Owner) -> None:
        self._kube = kube
        self._http = http
        self._owner = owner
        self._named = Names(owner.namespace, owner.name)

    async def stateful_set(self) -> Manifest | None:
        live = await self._get(STATEFUL_SET, self._owner.name)
        return live if live and self._owner.may_adopt(live) else None

    async def class_of_claims(self) -> str | None:
        """A StatefulSet that is made anew keeps to it, whatever the default class is by now."""
        claims = (await self._by_id(CLAIM)).values()
        return next((each["spec"].get("storageClassName") for each in claims), None)

    async def look(self, live: Manifest | None, wanted: int, *, founded: bool) -> Sighting:
        """`wanted` is the least number of brokers to run."""
        register, key, authority, (known, external) = await asyncio.gather(
            self._own_secret(self._named.register),
            self._own_secret(self._named.key),
            self._own_secret(self._named.authority),
            self._objects(live),
        )
        ring = Keyring.of(authority)
        admins = {
            each.id: entrance.admin(self._http)
            for each in known.values()
            if each.pod and (entrance := entrance_of(each.pod, key, ring))
        }
        asked = await asyncio.gather(*(ask(admin, known[n]) for n, admin in admins.items()))
        known |= {each.id: each for each in asked}
        admins = {each.id: admins[each.id] for each in asked if each.report}
        view, admin, no_view = await newest_view(asked, admins)
        for seen in view.brokers if view else ():
            if 0 <= seen.id < MAX_BROKERS:
                known[seen.id] = replace(known.get(seen.id) or self._broker(seen.id), view=seen)

        count = brokers_to_run(wanted, live["spec"]["replicas"] if live else None, known.values())
        everyone = [known.get(n) or self._broker(n) for n in sorted({*range(count), *known})]
        everyone = await asyncio.gather(*(self._complete(each, live) for each in everyone))
        observed = Observed(
            now=datetime.now(UTC),
            brokers=tuple(everyone[:count]),
            departed=tuple(everyone[count:]),
            view=view,
            no_view=no_view,
            founded=founded or any(each.report and each.report.cluster_id for each in asked),
            external_services=external,
        )
        secrets = tuple(filter(None, (register, key, authority)))
        return Sighting(observed, live, secrets, admins, admin)

    def _broker(self, broker_id: int) -> Broker:
        return Broker(broker_id, self._named.broker(broker_id))

    async def _get(self, kind: Kind, name: str) -> Manifest | None:
        return await self._kube.get(kind, self._owner.namespace, name)

    async def _own_secret(self, name: str) -> Manifest | None:
        """A cluster named api must not mount, or delete with itself, someone's Secret api-key."""
        found = await self._get(SECRET, name)
        return found if found and self._owner.may_adopt(found) else None

    async def _by_id(self, kind: Kind, *, labelled: bool = True) -> dict[int, Manifest]:
        selector = self._owner.selector() if labelled else None
        found = await self._kube.find(kind, self._owner.namespace, selector)
        return self._numbered(found, f"{names.VOLUME}-" if kind == CLAIM else "")

    def _numbered(self, found: list[Manifest], prefix: str = "") -> dict[int, Manifest]:
        ids = (self._named.id_in(each["metadata"]["name"], prefix) for each in found)
        return {n: each for n, each in zip(ids, found, strict=True) if n is not None}

    async def _objects(
        self, live: Manifest | None
    ) -> tuple[dict[int, Broker], dict[str, Manifest]]:
        """The brokers, and the Services to the outside."""
        # Pods first: a claim is made before its pod, so one that is missing then is truly gone.
        pods = {
            n: pod
            for n, pod in (await self._by_id(POD)).items()
            if not pod["metadata"].get("ownerReferences")
            or (live and owned_by(pod, live["metadata"]["uid"]))
        }
        # Claims that were made by hand, to restore a cluster, have no labels at first.
        claims, found = await asyncio.gather(
            self._by_id(CLAIM, labelled=live is not None),
            self._kube.find(SERVICE, self._owner.namespace, self._owner.selector()),
        )
        services = self._numbered(found)
        external = {
            each["metadata"]["name"]: each
            for each in found
            if names.LISTENER_LABEL in each["metadata"]["labels"]
        }
        for n in pods.keys() - claims.keys():
            if claim := await self._get(CLAIM, self._named.claim(n)):
                claims[n] = claim
        brokers = {
            n: replace(
                self._broker(n),
                pod=pods.get(n),
                claim=Claim(claims[n]) if n in claims else None,
                service=services.get(n),
            )
            for n in {*pods, *claims, *services}
        }
        return brokers, external

    async def _complete(self, broker: Broker, live: Manifest | None) -> Broker:
        if broker.node and (node := await self._kube.get(NODE, None, broker.node)):
            zone = node["metadata"].get("labels", {}).get(names.ZONE_LABEL)
            listed = node.get("status", {}).get("addresses", [])
            addresses = {each["type"]: each["address"] for each in reversed(listed)}
            broker = replace(broker, placed=True, zone=zone, node_addresses=addresses)
        claim = broker.claim
        if claim and claim.volume and not claim.emptied and not (broker.ready and broker.report):
            broker = replace(broker, claim=await self._with_volume(claim))
        if broker.pod is None and live and broker.id < live["spec"]["replicas"]:
            return replace(broker, warning=await self._kube.last_warning(live))
        if broker.pod and is_being_created(broker.pod):
            return replace(broker, warning=await self._kube.last_warning(broker.pod))
        return broker

    async def _with_volume(self, claim: Claim) -> Claim:
        volume = await self._kube.get(VOLUME, None, claim.volume)
        if volume is None:
            return claim
        found = [await self._kube.search(NODE, None, query) for query in node_queries(volume)]
        return replace(
            claim,
            lost=proof_of_loss(volume, [node for nodes in found for node in nodes]),
            recycled=volume["spec"].get("persistentVolumeReclaimPolicy") == "Delete",
        )


async def ask(admin: AdminClient, broker: Broker) -> Broker:
    """The broker with its report, or with the reason why it gave none."""
    try:
        report = await admin.status()
    except AdminError as error:
        return replace(broker, silence=str(error))
    if report.broker_id != broker.id:  # a dead pod's address may have gone to another
        return replace(broker, silence=f"has given up its address to broker {report.broker_id}")
    return replace(broker, report=report, certificate=admin.certificate)


async def newest_view(
    asked: list[Broker], admins: dict[int, AdminClient]
) -> tuple[ClusterView | None, AdminClient | None, str]:
    """The view and who gave it, or else why there is none."""
    reports = [(each.report, each) for each in asked if each.report]
    reports.sort(key=lambda pair: (-pair[0].revision, pair[1].id))
    least = max((report.revision for report, _ in reports if report.ready), default=0)
    causes = []
    for _, broker in reports:
        try:
            view = await admins[broker.id].view()
        except AdminError as error:
            causes.append(f"{broker.name} {error}")
            continue
        if view.revision >= least:
            return view, admins[broker.id], ""
        causes.append(f"{broker.name} has outdated metadata")
    causes += sorted(f"{each.name} {each.silence}" for each in asked if each.silence)
    return None, None, causes[0] if causes else "no broker is running"
