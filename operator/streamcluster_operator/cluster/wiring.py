"""Settles a cluster's ports, certificates, addresses and store, before its children are made."""

from typing import NamedTuple

from streamcluster_operator.cluster import addresses
from streamcluster_operator.cluster.addresses import Places
from streamcluster_operator.cluster.etcd import etcd_store
from streamcluster_operator.cluster.layout import Layout, assign_ports, recorded_ports
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.observe import Sighting
from streamcluster_operator.cluster.observed import Directions
from streamcluster_operator.cluster.settings import Setup
from streamcluster_operator.cluster.tls import pem
from streamcluster_operator.cluster.tls.keeper import Certified, Keeper
from streamcluster_operator.cluster.tls.report import name_missing
from streamcluster_operator.kinds import SECRET, Owner
from streamcluster_operator.kube import Kube
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.conditions import Finding
from streamcluster_operator.resources.model import Manifest


class Wiring(NamedTuple):
    setup: Setup
    places: list[Places]
    directions: Directions
    # None if the spec has no TLS.
    certified: Certified | None
    # Why no broker may be started on this spec.
    obstacle: Finding | None


class Wirer:
    def __init__(self, kube: Kube, owner: Owner) -> None:
        self._kube = kube
        self._named = Names(owner.namespace, owner.name)
        self._keeper = Keeper(kube, owner)

    async def wire(
        self, resource: Manifest, spec: ClusterSpec, sighting: Sighting
    ) -> Wiring | Finding:
        named, observed = self._named, sighting.observed
        try:
            recorded = recorded_ports(sighting.secret(named.key))
            layout = Layout.of_spec(spec, assign_ports(spec, recorded, observed.running_doors))
        except ValueError as error:
            return Finding(False, "InvalidSpec", str(error))
        places = addresses.places_of(named, spec, layout, observed)
        setup, certified, obstacle = Setup(layout), None, None
        if layout.tls:
            needed = addresses.needed_hosts(places)
            optional = addresses.optional_hosts(named, places, observed)
            certified = await self._keeper.tend(resource, spec, sighting, needed, optional)
            obstacle = _uncertified(certified, places)
            if sighting.admin and certified.certificate:
                # A kubelet may bring it before this pass takes its step.
                sighting.admin.accept(certified.certificate)
        if spec.etcd:
            name = spec.etcd.secret_name
            secret = await self._kube.get(SECRET, named.namespace, name) if name else None
            store = etcd_store(named, spec.etcd, secret)
            if isinstance(store, Finding):
                obstacle = store
            else:
                setup = Setup(layout, store)
        directions = Directions()
        if not obstacle:
            newest = certified.certificate if certified else ""
            directions = addresses.directions(places, observed, newest)
        return Wiring(setup, places, directions, certified, obstacle)


def _uncertified(certified: Certified, places: list[Places]) -> Finding | None:
    """The names inside Kubernetes are known in advance, so no broker need start without its own."""
    if not certified.certificate:
        return certified.finding
    fixed = addresses.needed_hosts([each for each in places if not each.door.external])
    if not (missing := pem.lacking(certified.certificate, fixed)):
        return None
    lack = name_missing("the brokers' certificate", missing)
    if certified.finding.reason == lack.reason:
        return certified.finding
    return lack._replace(message=f"{lack.message}; {certified.finding.message}")
