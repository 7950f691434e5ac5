"""Brings a cluster's topics in line with their resources, in a fixed number of requests."""

from collections.abc import Sequence
from typing import NamedTuple

from streamcluster_client import KafkaError
from streamcluster_operator.resources.conditions import Finding
from streamcluster_operator.topic.admin import Refusals, TopicAdmin
from streamcluster_operator.topic.decide import APPLYING, Plan, plans
from streamcluster_operator.topic.facts import Declared, Topic
from streamcluster_wire.errors import ErrorCode


class Outcome(NamedTuple):
    finding: Finding
    # Whether the brokers were asked, so that no `topic` means that there is none.
    is_observed: bool = False
    topic: Topic | None = None
    manages: bool = False
    # What this pass carried out.
    done: Plan | None = None


async def sync(admin: TopicAdmin, declared: Sequence[Declared], brokers: int) -> dict[str, Outcome]:
    """By resource name. `brokers` is the cluster's spec.brokers."""
    if not declared:
        return {}
    names = {each.topic for each in declared}
    observed = await admin.observe(names, brokers)
    planned = plans(declared, observed, brokers)
    changes = {name: plan for name, plan in planned.items() if plan.has_changes}
    refused = await _carry_out(admin, changes)
    if changes.keys() - refused.keys():
        observed = await admin.observe(names, brokers)
        planned = plans(declared, observed, brokers)

    def outcome(name: str) -> Outcome:
        plan, topic = planned[name], observed.topics.get(name)
        if name in refused:
            finding = _finding(refused[name])
            # A broker that lags may not yet list a topic that exists.
            return Outcome(finding, topic is not None or finding.reason != APPLYING, topic)
        return Outcome(plan.finding, True, topic, plan.manages, changes.get(name))

    return {each.name: outcome(each.topic) for each in declared}


async def _carry_out(admin: TopicAdmin, changes: dict[str, Plan]) -> Refusals:
    """A topic's first refusal stops its other changes."""
    refused = await admin.create({name: p.create for name, p in changes.items() if p.create})

    def left() -> list[tuple[str, Plan]]:
        return [(name, plan) for name, plan in changes.items() if name not in refused]

    def growth() -> dict[str, int]:
        return {name: plan.partitions for name, plan in left() if plan.partitions}

    refused |= await admin.grow(growth(), validate_only=True)
    refused |= await admin.configure({name: p.settings for name, p in left() if p.settings})
    refused |= await admin.grow(growth())
    refused |= await admin.move({name: plan.moves for name, plan in left() if plan.moves})
    return refused


def _finding(error: KafkaError) -> Finding:
    may_pass = error.retriable or error.code == ErrorCode.TOPIC_ALREADY_EXISTS
    return Finding(False, APPLYING if may_pass else "Refused", str(error))
