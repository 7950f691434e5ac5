"""A StreamTopic's status and Events, from the outcome of a pass."""

from datetime import datetime
from typing import NamedTuple

from streamcluster_operator.resources.conditions import conditions_from
from streamcluster_operator.resources.topic import TopicStatus
from streamcluster_operator.topic.decide import APPLYING, CHANGING_REPLICATION, DUPLICATE, Plan
from streamcluster_operator.topic.facts import Declared
from streamcluster_operator.topic.sync import Outcome

READY = "Ready"
UNAVAILABLE = "ClusterUnavailable"
# An Event for each topic whenever its cluster is down would bury the cluster's own.
_NO_WARNING = (APPLYING, CHANGING_REPLICATION, UNAVAILABLE)


class Notice(NamedTuple):
    reason: str
    message: str
    is_warning: bool = False


def managed_id(declared: Declared, outcome: Outcome) -> str | None:
    """A conflict keeps a resource from adopting a topic, but does not take one from it."""
    known = declared.previous.topic_id
    if outcome.finding.reason == DUPLICATE:
        return None
    if not outcome.is_observed:
        return known
    if outcome.topic and (outcome.manages or outcome.topic.id == known):
        return outcome.topic.id
    return None


def status_of(declared: Declared, outcome: Outcome, deletes: bool, now: datetime) -> TopicStatus:
    previous, topic = declared.previous, outcome.topic
    generation = declared.resource["metadata"]["generation"]
    topic_id = managed_id(declared, outcome)
    status = TopicStatus(
        observed_generation=generation,
        topic_name=declared.topic,
        topic_id=topic_id,
        deletion_policy="Delete" if deletes else "Retain",
        conditions=conditions_from({READY: outcome.finding}, previous.conditions, generation, now),
    )
    if topic:
        status.partitions = len(topic.partitions)
        status.replication_factor = topic.replication_factor
    elif topic_id:
        status.partitions = previous.partitions
        status.replication_factor = previous.replication_factor
    if topic_id and topic_id == previous.topic_id:
        status.managed_config = previous.managed_config
    if topic and outcome.manages and declared.spec:
        not_yet_reset = topic.config.keys() & status.managed_config
        status.managed_config = sorted({*declared.spec.config, *not_yet_reset})
    return status


def notices(declared: Declared, outcome: Outcome) -> list[Notice]:
    """What is new since the resource's last status."""
    found = []
    known, topic, done = declared.previous.topic_id, outcome.topic, outcome.done
    if topic and outcome.manages and topic.id != known:
        is_created = done is not None and done.create is not None
        if known:
            how = "created again, empty" if is_created else "made anew, and adopted"
            message = f"the topic {declared.topic} was deleted by someone else, and has been {how}"
            found.append(Notice("Recreated", message, is_warning=True))
        elif is_created:
            found.append(Notice("Created", f"created the topic {declared.topic}"))
        else:
            found.append(Notice("Adopted", f"adopted the existing topic {declared.topic}"))
    if done and (changes := _changes(declared, done)):
        found.append(Notice("Changed", "; ".join(changes)))
    holds, reason, message = outcome.finding
    said = [(each.reason, each.message) for each in declared.previous.conditions]
    if not holds and reason not in _NO_WARNING and (reason, message) not in said:
        found.append(Notice(reason, message, is_warning=True))
    return found


def _changes(declared: Declared, done: Plan) -> list[str]:
    changes = [
        f"reset {name}" if value is None else f"set {name} to {value}"
        for name, value in done.settings.items()
    ]
    if done.partitions:
        changes.append(f"grew the topic to {done.partitions} partitions")
    if done.moves and declared.spec:
        changes.append(f"began to change replication to {declared.spec.replication_factor}")
    return changes
