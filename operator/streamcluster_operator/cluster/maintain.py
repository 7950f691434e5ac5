"""Keeps a cluster's children as the spec wants them. Nothing here stops a broker."""

import secrets

from streamcluster_operator.children import Children
from streamcluster_operator.cluster import access, names
from streamcluster_operator.cluster.budget import disruption_budget
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.observe import Sighting
from streamcluster_operator.cluster.ownership import ownership_patch
from streamcluster_operator.cluster.services import services
from streamcluster_operator.cluster.settings import config_map
from streamcluster_operator.cluster.statefulset import shape_of, stateful_set
from streamcluster_operator.kinds import Owner, annotation, is_terminating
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
        self, spec: ClusterSpec, sighting: Sighting, storage_class: str, restart: str
    ) -> Manifest:
        """Returns the StatefulSet, which goes last so that its pods find all that they need."""
        owner, named, live = self._owner, self._named, sighting.stateful_set
        present = {each["metadata"]["name"] for each in sighting.secrets}
        key = access.key_secret(owner, named, secrets.token_hex(32))
        for secret in (access.register(owner, named), key):
            if secret["metadata"]["name"] not in present:
                secret["metadata"] |= ownership_patch(owner, secret, spec.deletion_policy)
                await self._children.ensure_exists(secret)
        brokers = sighting.observed.brokers
        # When `cpus` is lowered, pods that have not yet restarted still need all their ports.
        shards = max(spec.cpus, *(broker.shards for broker in brokers))
        children = (
            *access.permissions(owner, named),
            *services(owner, named, len(brokers), shards),
            config_map(owner, named, spec, len(brokers)),
        )
        await self._children.ensure_all(children)
        if live and is_terminating(live):
            return live
        shape = shape_of(spec, sighting.observed, live, storage_class, restart)
        return await self._children.ensure(stateful_set(owner, named, spec, self._defaults, shape))

    async def set_budget(self, may_disrupt: int) -> None:
        await self._children.ensure(disruption_budget(self._owner, may_disrupt))
