"""Keeps a cluster's children as the spec wants them. Nothing here stops a broker."""

import json
import secrets

from streamcluster_operator.children import Children
from streamcluster_operator.cluster import access, names
from streamcluster_operator.cluster.budget import disruption_budget
from streamcluster_operator.cluster.layout import PORTS_ANNOTATION, Layout, recorded_ports
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.network_policy import network_policy
from streamcluster_operator.cluster.observe import Sighting
from streamcluster_operator.cluster.observed import Observed
from streamcluster_operator.cluster.ownership import ownership_patch
from streamcluster_operator.cluster.services import external_services, services, unused_services
from streamcluster_operator.cluster.settings import Setup, config_map
from streamcluster_operator.cluster.statefulset import shape_of, stateful_set
from streamcluster_operator.kinds import NETWORK_POLICY, Owner, annotation, is_terminating
from streamcluster_operator.kube import Kube
from streamcluster_operator.options import Defaults
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.model import Manifest


class Maintainer:
    def __init__(self, kube: Kube, defaults: Defaults, owner: Owner) -> None:
        self._kube = kube
        self._defaults = defaults
        self._owner = owner
        self._named = Names(owner.namespace, owner.name)
        self._children = Children(kube, owner)

    async def tend_data(self, sighting: Sighting, policy: str) -> list[Manifest]:
        """Puts the metadata of the claims and Secrets right, and returns them as they now are."""
        owner = self._owner
        in_use = {each.claim.name for each in sighting.observed.brokers if each.claim}
        tended = []
        for data in sighting.data():
            # Without our StatefulSet, a claim of that name may well be someone else's.
            ours = sighting.stateful_set is not None
            patch = ownership_patch(owner, data, policy) if ours or policy == "Retain" else {}
            if ours and data["metadata"]["name"] in in_use:
                if not data["metadata"].get("labels", {}).items() >= owner.labels().items():
                    patch["labels"] = owner.labels()
                if annotation(data, names.EMPTIED_ANNOTATION):
                    patch["annotations"] = {names.EMPTIED_ANNOTATION: None}
            change = patch and not is_terminating(data)
            tended.append(await self._kube.merge(data, {"metadata": patch}) if change else data)
        return tended

    async def apply(
        self, spec: ClusterSpec, setup: Setup, sighting: Sighting, storage_class: str, restart: str
    ) -> Manifest:
        """Returns the StatefulSet, which goes last so that its pods find all that they need."""
        owner, named, live = self._owner, self._named, sighting.stateful_set
        observed = sighting.observed
        await self._keep_secrets(spec, setup.layout, sighting)
        await self._keep_network(spec, setup.layout, observed)
        children = (
            *access.permissions(owner, named, has_register=spec.etcd is None),
            config_map(owner, named, spec, setup, observed.brokers),
        )
        await self._children.ensure_all(children)
        if live and is_terminating(live):
            return live
        shape = shape_of(spec, observed, live, storage_class, restart)
        wanted = stateful_set(owner, named, spec, self._defaults, shape, setup)
        return await self._children.ensure(wanted)

    async def _keep_secrets(self, spec: ClusterSpec, layout: Layout, sighting: Sighting) -> None:
        owner, named = self._owner, self._named
        ports = {door.name: door.port for door in layout.doors}
        noted = {"annotations": {PORTS_ANNOTATION: json.dumps(ports)}}
        key = access.key_secret(owner, named, secrets.token_hex(32))
        key["metadata"] |= noted
        for secret in (key,) if spec.etcd else (access.register(owner, named), key):
            if sighting.secret(secret["metadata"]["name"]) is None:
                secret["metadata"] |= ownership_patch(owner, secret, spec.deletion_policy)
                await self._children.ensure_exists(secret)
        if (stored := sighting.secret(named.key)) and recorded_ports(stored) != ports:
            await self._kube.merge(stored, {"metadata": noted})

    async def _keep_network(self, spec: ClusterSpec, layout: Layout, observed: Observed) -> None:
        """The policy comes first, so that no Service leads to a port that should be guarded."""
        owner, named, running = self._owner, self._named, observed.running_doors
        brokers, shards = len(observed.brokers), observed.most_shards(spec.cpus)
        policy = await self._kube.get(NETWORK_POLICY, owner.namespace, owner.name)
        if spec.network_policy is None or spec.network_policy.enabled:
            home = self._defaults.operator_namespace
            wanted = network_policy(owner, spec, layout, shards, home, running, policy)
            await self._children.put_right(wanted, policy)
        elif policy and owner.may_adopt(policy):
            await self._kube.delete(policy)
        inside = services(owner, named, brokers, shards, (*running, *layout.doors))
        outside = external_services(owner, named, spec.listeners, layout, brokers, shards)
        # First, since one of them may hold a node port that is wanted.
        for service in unused_services(named, observed, outside):
            await self._kube.delete(service)
        await self._children.ensure_all([*inside, *outside])

    async def set_budget(self, may_disrupt: int) -> None:
        await self._children.ensure(disruption_budget(self._owner, may_disrupt))
