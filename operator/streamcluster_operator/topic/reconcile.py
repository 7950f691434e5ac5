"""One pass over all the StreamTopics of a cluster: delete, sync, record, report."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import closing
from datetime import UTC, datetime
from http import HTTPStatus

from streamcluster_client import KafkaError
from streamcluster_operator.children import name_taken
from streamcluster_operator.cluster.entrance import entrances
from streamcluster_operator.cluster.names import OPERATOR_PORT, Names
from streamcluster_operator.events import announce
from streamcluster_operator.kinds import (
    CLUSTER,
    CONFIG_MAP,
    DEFINITION,
    NAMESPACE,
    TOPIC,
    Owner,
    annotation,
    is_terminating,
)
from streamcluster_operator.kube import Kube, RefusedError
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.cluster import PAUSED_ANNOTATION
from streamcluster_operator.resources.conditions import Finding
from streamcluster_operator.resources.model import Manifest, dump
from streamcluster_operator.topic import decide
from streamcluster_operator.topic.admin import TopicAdmin
from streamcluster_operator.topic.facts import Declared
from streamcluster_operator.topic.record import Record, record_name
from streamcluster_operator.topic.status import UNAVAILABLE, Notice, managed_id, notices, status_of
from streamcluster_operator.topic.sync import Outcome, sync

log = logging.getLogger(__name__)

# Nothing in Kubernetes changes when these pass. All else waits for a watch or the resync.
_PASSING = (UNAVAILABLE, decide.APPLYING, decide.CHANGING_REPLICATION, decide.WAITING_FOR_BROKERS)
_SOON_SECONDS = 3.0
# A broker that is ready may be just about to stop.
_ATTEMPTS = 2


# It is given the number of the attempt.
Dial = Callable[[Kube, Names, int], Awaitable[TopicAdmin]]


async def _dial(kube: Kube, named: Names, attempt: int) -> TopicAdmin:
    """A pod and not a Service, since in mid-roll only some of them have TLS."""
    if not (ready := await entrances(kube, named)):
        raise KafkaError("Unreachable", "no broker is ready")
    entrance = ready[attempt % len(ready)]
    return TopicAdmin(f"{entrance.host}:{OPERATOR_PORT}", entrance.security())


class TopicsPass:
    """It keeps nothing between passes. The cluster need not exist."""

    def __init__(self, kube: Kube, named: Names, dial: Dial = _dial) -> None:
        self._kube = kube
        self._named = named
        self._dial = dial

    async def run(self) -> float | None:
        """Returns the seconds until the next pass, if that should be before the resync."""
        namespace, name = self._named
        # First, so that whatever took a resource away already shows in the later readings.
        resources = await self._kube.find(TOPIC, namespace)
        declared = [Declared.of(each) for each in resources if each["spec"]["cluster"] == name]
        outcomes = {n: Outcome(found) for n, found in decide.objections(declared).items()}
        cluster = await self._kube.get(CLUSTER, namespace, name)
        if cluster is None or is_terminating(cluster):
            missing = Finding(False, "ClusterNotFound", f"there is no StreamCluster {name} here")
            outcomes = {each.name: Outcome(missing) for each in declared} | outcomes
            record = Record({})
        else:
            record = await self._keep(cluster, declared, outcomes)
        are_all_told = [await self._report(each, outcomes[each.name], record) for each in declared]
        is_passing = any(each.finding.reason in _PASSING for each in outcomes.values())
        return _SOON_SECONDS if is_passing or not all(are_all_told) else None

    async def _keep(
        self, cluster: Manifest, declared: list[Declared], outcomes: dict[str, Outcome]
    ) -> Record:
        """Fills in the other outcomes, and returns the record as it is then stored."""
        owner = Owner.of(cluster)
        config_map = await self._kube.get(CONFIG_MAP, owner.namespace, record_name(owner))
        stored = Record.of(config_map, owner)
        may_delete = stored.topics or any(each.deletes for each in declared)
        definition = await self._definition() if may_delete else ""
        abandoned = stored.abandoned(declared, definition)
        if abandoned and await self._is_namespace_ending():
            abandoned = {}
        outcomes |= await self._act(
            cluster, [d for d in declared if d.name not in outcomes], abandoned
        )

        doomed = {
            topic_id: each
            for each in declared
            if each.deletes and (topic_id := managed_id(each, outcomes[each.name]))
        }
        wanted = Record(abandoned | {key: each.topic for key, each in doomed.items()}, definition)
        if wanted == stored or not (wanted.topics or stored.topics):
            return stored
        try:
            if config_map and not owner.may_adopt(config_map):
                raise name_taken(config_map)
            await self._kube.apply(wanted.config_map(owner))
        except RefusedError as error:
            finding = Finding(False, "NotRecorded", f"cannot record the deletionPolicy: {error}")
            for each in declared:
                outcome = outcomes[each.name]
                topic_id = managed_id(each, outcome)
                if (topic_id in wanted.topics) != (topic_id in stored.topics):
                    outcomes[each.name] = outcome._replace(finding=finding)
            return stored
        return wanted

    async def _definition(self) -> str:
        """The CRD's uid, unless it is on its way out."""
        crd = await self._kube.get(DEFINITION, None, f"{TOPIC.plural}.{GROUP}")
        return "" if crd is None or is_terminating(crd) else str(crd["metadata"]["uid"])

    async def _is_namespace_ending(self) -> bool:
        namespace = await self._kube.get(NAMESPACE, None, self._named.namespace)
        return namespace is None or is_terminating(namespace)

    async def _act(
        self, cluster: Manifest, declared: list[Declared], abandoned: dict[str, str]
    ) -> dict[str, Outcome]:
        """Takes from `abandoned` the topics that are dealt with."""
        name = self._named.cluster
        hindrance = Finding(None, UNAVAILABLE, f"no broker of {name} answers the operator")
        if annotation(cluster, PAUSED_ANNOTATION) == "true":
            hindrance = Finding(None, "ClusterPaused", f"the StreamCluster {name} is paused")
        elif (declared or abandoned) and cluster.get("status", {}).get("readyBrokers"):
            for attempt in range(_ATTEMPTS):
                try:
                    with closing(await self._dial(self._kube, self._named, attempt)) as admin:
                        await self._delete(admin, cluster, abandoned)
                        return await sync(admin, declared, cluster["spec"]["brokers"])
                except KafkaError as error:
                    log.warning("the topics of %s/%s: %s", *self._named, error)
        return {each.name: Outcome(hindrance) for each in declared}

    async def _delete(
        self, admin: TopicAdmin, cluster: Manifest, abandoned: dict[str, str]
    ) -> None:
        results = await admin.delete(abandoned)
        for topic_id, topic in list(abandoned.items()):
            error = results.get(topic_id)
            if error and error.retriable:
                raise error
            # A refusal is final, or a change of delete.topic.enable would delete it months later.
            del abandoned[topic_id]
            if error:
                await self._tell(cluster, Notice("TopicKept", f"{topic}: {error}", is_warning=True))
            elif topic_id in results:
                message = f"deleted the topic {topic}, whose StreamTopic said Delete and is gone"
                await self._tell(cluster, Notice("TopicDeleted", message))

    async def _report(self, declared: Declared, outcome: Outcome, record: Record) -> bool:
        """False if the resource was edited during the pass."""
        deletes = managed_id(declared, outcome) in record.topics
        status = status_of(declared, outcome, deletes, datetime.now(UTC))
        for notice in notices(declared, outcome):
            await self._tell(declared.resource, notice)
        try:
            await self._kube.set_status(declared.resource, dump(status))
        except RefusedError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            return False
        return True

    async def _tell(self, about: Manifest, notice: Notice) -> None:
        reason, message, is_warning = notice
        await announce(self._kube, Owner.of(about), reason, message, warning=is_warning)
