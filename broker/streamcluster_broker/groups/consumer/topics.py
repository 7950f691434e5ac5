"""From members' subscriptions to the topics that they mean."""

import hashlib
from collections.abc import Iterable

from streamcluster_broker.groups.consumer.assignors import Cohort
from streamcluster_broker.groups.consumer.catalog import Catalog, Listing
from streamcluster_broker.groups.consumer.jobs import WORK_PER_SLICE, Steps
from streamcluster_broker.groups.consumer.member import Profile, Subscription
from streamcluster_broker.patterns import Pattern, PatternError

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
    profiles: list[Profile], matches: Matches, catalog: Catalog
) -> Steps[tuple[list[Cohort], set[Listing]]]:
    """The members by subscription, and all their topics that exist."""
    cohorts: dict[Subscription, Cohort] = {}
    topics: set[Listing] = set()
    for number, profile in enumerate(profiles):
        subscription = profile.subscription
        if (cohort := cohorts.get(subscription)) is None:
            names = subscription.names.union(matches.get(subscription.pattern, ()))
            listed = [catalog.by_name[name] for name in names if name in catalog.by_name]
            cohort = cohorts[subscription] = Cohort([], listed)
            topics.update(listed)
            yield len(names)
        cohort.members.append(number)
        yield 1 + len(subscription.names) // 16
    return list(cohorts.values()), topics


def hash_of(topics: set[Listing]) -> int:
    if not topics:
        return 0
    parts = sorted(topic.id + topic.partitions.to_bytes(4) for topic in topics)
    return int.from_bytes(hashlib.blake2b(b"".join(parts), digest_size=8).digest(), signed=True)
