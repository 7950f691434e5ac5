"""One pass over a StreamCluster: put its children right, observe, take one step, report."""

import base64
import logging
import secrets
from datetime import UTC, datetime

import aiohttp

from streamcluster_operator.children import Children
from streamcluster_operator.cluster import access, names
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.budget import disruption_budget
from streamcluster_operator.cluster.decide import Action, Observed, Step, decide, why_none_may_stop
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.observe import observe_brokers
from streamcluster_operator.cluster.services import services
from streamcluster_operator.cluster.settings import config_map
from streamcluster_operator.cluster.statefulset import claimed_class, stateful_set
from streamcluster_operator.cluster.status import findings
from streamcluster_operator.cluster.storage_class import Choice, choose_class
from streamcluster_operator.kinds import POD, SECRET, STATEFUL_SET, STORAGE_CLASS, Owner
from streamcluster_operator.kube import Kube, RefusedError
from streamcluster_operator.options import Defaults
from streamcluster_operator.resources.cluster import ClusterSpec, ClusterStatus
from streamcluster_operator.resources.conditions import Finding, conditions_from
from streamcluster_operator.resources.model import Manifest, dump, parse

log = logging.getLogger(__name__)

# Replica lag shows in no Kubernetes object, so the brokers are polled.
_SETTLED_SECONDS = 10.0
_UNSETTLED_SECONDS = 2.0


class ClusterReconciler:
    """Looks after one StreamCluster for as long as it exists."""

    def __init__(
        self, kube: Kube, http: aiohttp.ClientSession, defaults: Defaults, owner: Owner
    ) -> None:
        self.owner = owner
        self._kube = kube
        self._http = http
        self._defaults = defaults
        self._named = Names(owner.namespace, owner.name)
        self._children = Children(kube, owner)

    async def reconcile(self, resource: Manifest) -> float:
        """Returns the seconds until the next pass. A refused spec still gets a true status."""
        given = resource["spec"]
        live = await self._kube.get(STATEFUL_SET, self.owner.namespace, self.owner.name)
        if live and not self.owner.may_adopt(live):
            live = None
        choice = await self._storage_class(given, live)
        blocked = None
        try:
            spec = parse(ClusterSpec, given, "spec")
        except ValueError as error:
            blocked = Finding(False, "InvalidSpec", str(error))
        else:
            if choice.name is None:
                blocked = choice.finding
            else:
                try:
                    live = await self._apply(spec, choice.name)
                except RefusedError as error:
                    blocked = Finding(False, "ApplyRefused", str(error))

        brokers = await observe_brokers(
            self._kube, self._http, self.owner, live, given["brokers"], await self._key()
        )
        in_sync = why_none_may_stop(brokers) is None
        if live:
            try:
                await self._children.ensure(disruption_budget(self.owner, 1 if in_sync else 0))
            except RefusedError as error:
                blocked = blocked or Finding(False, "ApplyRefused", str(error))
        up_to_date = blocked or await self._take(decide(Observed(brokers, _revision(live))))
        found = findings(
            brokers, up_to_date, choice.finding, require_isolation=given["isolation"] == "Required"
        )
        await self._report(resource, brokers, found)
        settled = blocked or (in_sync and up_to_date.holds)
        return _SETTLED_SECONDS if settled else _UNSETTLED_SECONDS

    async def _storage_class(self, given: Manifest, live: Manifest | None) -> Choice:
        classes = await self._kube.find(STORAGE_CLASS, None)
        if live:  # a default that changes later does not move a cluster
            name = claimed_class(live)
            return Choice(name, choose_class(name, classes).finding)
        return choose_class(
            given["storage"].get("className", self._defaults.storage_class), classes
        )

    async def _apply(self, spec: ClusterSpec, storage_class: str) -> Manifest:
        """Returns the StatefulSet, which goes last so that its pods find all that they need."""
        owner, named = self.owner, self._named
        await self._children.ensure_exists(access.register(owner, named))
        await self._children.ensure_exists(access.key_secret(owner, named, secrets.token_hex(32)))
        for child in (
            *access.permissions(owner, named),
            *services(owner, named, spec.brokers, max(spec.cpus, await self._most_shards())),
            config_map(owner, named, spec),
        ):
            await self._children.ensure(child)
        return await self._children.ensure(
            stateful_set(owner, named, spec, self._defaults, storage_class)
        )

    async def _most_shards(self) -> int:
        """When `cpus` is lowered, pods that have not yet restarted still need all their ports."""
        pods = await self._kube.find(POD, self.owner.namespace, self.owner.selector())
        counts = (
            pod["metadata"].get("annotations", {}).get(names.SHARDS_ANNOTATION, "") for pod in pods
        )
        return max((int(count) for count in counts if count.isdecimal()), default=1)

    async def _key(self) -> bytes:
        secret = await self._kube.get(SECRET, self.owner.namespace, self._named.key) or {}
        return base64.b64decode(secret.get("data", {}).get(names.KEY_FIELD, ""))

    async def _take(self, step: Step) -> Finding:
        if step.broker and step.broker.pod:
            stop = self._kube.evict if step.action is Action.EVICT else self._kube.delete
            try:
                await stop(step.broker.pod)
            except RefusedError as error:
                message = f"waiting to restart {step.broker.name}: {error}"
                return Finding(False, "WaitingToRestart", message)
            log.info("%s/%s: %s", self.owner.namespace, self.owner.name, step.message)
        return Finding(step.action is Action.NONE, step.reason, step.message)

    async def _report(
        self, resource: Manifest, brokers: tuple[Broker, ...], found: dict[str, Finding]
    ) -> None:
        previous = ClusterStatus.model_validate(resource.get("status", {}), extra="ignore")
        generation = resource["metadata"]["generation"]
        ids = (each.report.cluster_id for each in brokers if each.report and each.report.ready)
        status = ClusterStatus(
            observed_generation=generation,
            bootstrap_servers=self._named.bootstrap_servers,
            cluster_id=next(ids, previous.cluster_id),
            ready_brokers=sum(broker.ready for broker in brokers),
            conditions=conditions_from(found, previous.conditions, generation, datetime.now(UTC)),
        )
        await self._kube.set_status(resource, dump(status))


def _revision(live: Manifest | None) -> str | None:
    if live and live.get("status", {}).get("observedGeneration") == live["metadata"]["generation"]:
        return str(live["status"]["updateRevision"])
    return None
