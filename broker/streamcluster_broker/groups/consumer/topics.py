"""From members' subscriptions to the topics that they mean."""

import hashlib
from collections.abc import Iterable

from streamcluster_broker.acl.authorizer import Authorizer, Rights
from streamcluster_broker.groups.consumer.assignors import Cohort
from streamcluster_broker.groups.consumer.catalog import Catalog, Listing
from streamcluster_broker.groups.consumer.jobs import WORK_PER_SLICE, Steps
from streamcluster_broker.groups.consumer.member import Profile, Subscription
from streamcluster_broker.patterns import Pattern, PatternError
from streamcluster_wire.acl_codes import Operation, Resource

_WORK_PER_DECISION = 3
_INSTRUCTIONS_PER_WORK = 200

# The topics that each pattern matches.
Matches = dict[str, frozenset[str]]


def matching(text: str, names: Iterable[str]) -> Steps[frozenset[str]]:
    try:
        pattern = Pattern(text)
    except PatternError:  # Only a log that another build wrote can hold one.
        return frozenset()
    yield min(len(text), WORK_PER_SLICE)
    found = []
    for name in names:
        if pattern.matches(name):
            found.append(name)
        yield 2 + len(name) * pattern.instructions // _INSTRUCTIONS_PER_WORK
    return frozenset(found)


def cohorts_of(
    profiles: list[Profile], matches: Matches, catalog: Catalog, authorizer: Authorizer | None
) -> Steps[tuple[list[Cohort], set[Listing], list[Cohort]]]:
    """The members by subscription, all their topics that exist, and the cohorts that ACLs limit."""
    cohorts: dict[tuple[Subscription, frozenset[str]], Cohort] = {}
    topics: set[Listing] = set()
    hidden_from: dict[tuple[str, str, str], frozenset[str]] = {}
    for number, profile in enumerate(profiles):
        subscription, hidden = profile.subscription, frozenset[str]()
        matched = matches.get(subscription.pattern, frozenset())
        if authorizer and matched:
            asker = profile.principal, profile.client_host, subscription.pattern
            if asker not in hidden_from:
                rights = authorizer.rights_of(profile.principal, profile.client_host)
                hidden_from[asker] = yield from _hidden(rights, matched)
            hidden = hidden_from[asker]
        if (cohort := cohorts.get((subscription, hidden))) is None:
            names = subscription.names | (matched - hidden)
            listed = [catalog.by_name[name] for name in names if name in catalog.by_name]
            cohort = cohorts[subscription, hidden] = Cohort([], listed)
            topics.update(listed)
            yield len(names)
        cohort.members.append(number)
        yield 1 + (len(subscription.names) + len(hidden)) // 16
    limited = [cohort for (_, hidden), cohort in cohorts.items() if hidden]
    return list(cohorts.values()), topics, limited


def _hidden(rights: Rights, names: Iterable[str]) -> Steps[frozenset[str]]:
    hidden = []
    for name in names:
        if not rights.allows(Operation.DESCRIBE, Resource.TOPIC, name):
            hidden.append(name)
        yield _WORK_PER_DECISION
    return frozenset(hidden)


def hash_of(topics: set[Listing], limited: list[Cohort]) -> int:
    """It also changes when ACLs hide a topic from some members, while others keep it."""
    if not topics:
        return 0
    parts = sorted(topic.id + topic.partitions.to_bytes(4) for topic in topics)
    for cohort in limited:
        if len(cohort.topics) < len(topics):
            parts += [number.to_bytes(4) for number in cohort.members]
            parts += sorted(topic.id for topic in cohort.topics)
    return int.from_bytes(hashlib.blake2b(b"".join(parts), digest_size=8).digest(), signed=True)
