"""A consumer group's epochs, and the target assignment that follows them.

The group's epoch rises when its members, their subscriptions or their topics change. A job then
computes the target for that epoch from a snapshot, and installs it in one step.
"""

import logging
import math
from collections import Counter
from collections.abc import Iterable

from streamcluster_broker.groups.budget import NAME_OVERHEAD, PARTITION_OVERHEAD, Budget
from streamcluster_broker.groups.consumer import records
from streamcluster_broker.groups.consumer.assignors import ASSIGNORS, Shares
from streamcluster_broker.groups.consumer.catalog import Catalog, Place
from streamcluster_broker.groups.consumer.context import Context
from streamcluster_broker.groups.consumer.jobs import Steps
from streamcluster_broker.groups.consumer.member import FIRST_EPOCH, Member, Profile, Subscription
from streamcluster_broker.groups.consumer.records import Kind
from streamcluster_broker.groups.consumer.roster import Roster
from streamcluster_broker.groups.consumer.topics import Matches, cohorts_of, hash_of, matching
from streamcluster_broker.groups.store import GroupStore
from streamcluster_broker.groups.writer import Entry
from streamcluster_broker.runtime import Timer

log = logging.getLogger(__name__)

NO_ROOM_PAUSE_SECONDS = 30.0
_UNSEEN = -1


class Planner:
    def __init__(
        self, group_id: str, context: Context, store: GroupStore, budget: Budget, members: Roster
    ) -> None:
        self.epoch = self.target_epoch = FIRST_EPOCH
        self.empty_since_ms = 0
        self._group_id = group_id
        self._context = context
        self._runtime = context.runtime
        self._store = store
        self._budget = budget
        self._members = members
        self._topics_hash = 0
        self._matches: Matches = {}
        self._catalog_version = _UNSEEN
        self._charged = 0
        self._assigned_ms = 0
        self._not_before = -math.inf
        self._job: Steps[None] | None = None
        self._timer: Timer | None = None

    def restore(self, image: records.Image) -> None:
        self.epoch, self.target_epoch = image.group.epoch, image.target.epoch
        self.empty_since_ms = image.group.empty_since_ms
        self._topics_hash = image.group.topics_hash
        self._assigned_ms = image.target.assigned_ms
        self._charge(len(self._members.owners) * PARTITION_OVERHEAD)

    def close(self) -> None:
        if self._job is not None:
            self._job.close()
        if self._timer is not None:
            self._timer.cancel()
        self._job = self._timer = None
        self._matches, self._catalog_version = {}, _UNSEEN
        self._charge(0)

    def save(self) -> None:
        group = records.GroupValue(
            epoch=self.epoch, topics_hash=self._topics_hash, empty_since_ms=self.empty_since_ms
        )
        target = records.TargetEpochValue(epoch=self.target_epoch, assigned_ms=self._assigned_ms)
        self._store.put(
            [
                (records.key(Kind.GROUP, self._group_id), records.encode(group)),
                (records.key(Kind.TARGET_EPOCH, self._group_id), records.encode(target)),
            ]
        )

    def bump(self) -> None:
        self.epoch += 1
        self.empty_since_ms = 0
        if not self._members:
            # Nothing is left to run, so nothing is written behind the group's deletion.
            self.close()
            self.target_epoch, self._topics_hash = self.epoch, 0
            self.empty_since_ms = self._runtime.wall_ms()
            self._not_before = -math.inf
        self.save()

    def catch_up(self) -> None:
        """Start on a new target if one may be due. A small group has it on return."""
        if self._job or self._timer or not self._members:
            return
        if self.epoch == self.target_epoch and not self._topics_changed():
            return
        if (wait := self._not_before - self._runtime.now()) > 0:
            self._timer = self._runtime.call_later(wait, self._start)
        else:
            self._start()

    def look_again(self) -> None:
        """At what the subscriptions mean. The epoch rises only if that has changed."""
        self._catalog_version = _UNSEEN

    def subscribed_topics(self) -> set[str] | None:
        """None while some pattern has yet to be matched against today's topics."""
        patterns = self._members.patterns
        if patterns and (self._topics_changed() or patterns.keys() - self._matches.keys()):
            return None
        topics = {name for pattern in patterns for name in self._matches[pattern]}
        return topics.union(*{member.profile.subscription.names for member in self._members})

    def assignor_for(self, profiles: Iterable[Profile]) -> str:
        """The one that most members ask for. Ties go by the order of the setting."""
        votes = Counter(profile.assignor for profile in profiles)
        return max(self._context.config.group_consumer_assignors, key=lambda name: votes[name])

    def within(self, subscription: Subscription, places: Iterable[Place]) -> frozenset[Place]:
        """Those of the partitions that are known to be subscribed to."""
        names = self._context.catalog.names
        matched = self._matches.get(subscription.pattern, frozenset())
        return frozenset(
            place
            for place in places
            if (name := names.get(place[0])) in subscription.names or name in matched
        )

    def _topics_changed(self) -> bool:
        return self._catalog_version != self._context.catalog.version

    def _start(self) -> None:
        self._timer = None
        self._job = self._run()
        self._context.jobs.start(self._job)

    def _run(self) -> Steps[None]:
        yield from self._plan()
        self._job = None
        if self.epoch > self.target_epoch:
            wait = max(self._not_before - self._runtime.now(), 0)
            self._timer = self._runtime.call_later(wait, self._start)

    def _plan(self) -> Steps[None]:
        epoch, catalog = self.epoch, self._context.catalog
        members = sorted(self._members, key=_rank)
        profiles = [member.profile for member in members]
        yield len(members)
        matches = yield from self._match(profiles, catalog)
        authorizer = self._context.authorizer
        cohorts, topics, limited = yield from cohorts_of(profiles, matches, catalog, authorizer)
        weight = PARTITION_OVERHEAD * sum(topic.partitions for topic in topics)
        weight += NAME_OVERHEAD * sum(map(len, matches.values()))
        if not self._budget.allows(weight - self._charged):
            log.warning("group %r keeps its assignment: the next is over budget", self._group_id)
            self._not_before = self._runtime.now() + NO_ROOM_PAUSE_SECONDS
            return
        self._charge(weight)
        self._matches, self._catalog_version = matches, catalog.version
        if (topics_hash := hash_of(topics, limited)) != self._topics_hash:
            self._topics_hash = topics_hash
            if self.epoch == self.target_epoch:
                self.bump()
                epoch = self.epoch
            elif epoch == self.target_epoch:
                return  # The members changed meanwhile, and the next job covers both.
        if epoch > self.target_epoch:
            assign = ASSIGNORS[self.assignor_for(profiles)]
            shares = yield from assign(cohorts, [member.target for member in members])
            yield from self._install(epoch, members, profiles, shares)

    def _match(self, profiles: list[Profile], catalog: Catalog) -> Steps[Matches]:
        known = self._matches if catalog.version == self._catalog_version else {}
        matches = {}
        for pattern in dict.fromkeys(profile.subscription.pattern for profile in profiles):
            if pattern in known:
                matches[pattern] = known[pattern]
            elif pattern:
                matches[pattern] = yield from matching(pattern, catalog.by_name)
        return matches

    def _install(
        self, epoch: int, members: list[Member], profiles: list[Profile], shares: Shares
    ) -> Steps[None]:
        changes = []
        for member, profile, share in zip(members, profiles, shares, strict=True):
            if (target := frozenset(share)) != member.target:
                changes.append((member, profile.subscription, target, records.target_value(target)))
            yield 4 + len(share)
        entries: list[Entry] = []
        for member, subscription, target, value in changes:
            if self._members.get(member.id) is not member:
                continue
            if member.profile.subscription != subscription:
                target = self.within(member.profile.subscription, target)
                value = records.target_value(target)
            member.target = target
            entries.append((records.key(Kind.TARGET, self._group_id, member.id), value))
        self._store.put(entries)
        self.target_epoch, self._assigned_ms = epoch, self._runtime.wall_ms()
        self.save()
        interval_ms = self._context.setting(self._group_id, "consumer.assignment.interval.ms")
        self._not_before = self._runtime.now() + interval_ms / 1000

    def _charge(self, weight: int) -> None:
        self._budget.charge(weight - self._charged)
        self._charged = weight


def _rank(member: Member) -> tuple[bool, str]:
    """Static members go by their instance, so that a restart does not shift their ranges."""
    instance_id = member.profile.instance_id
    return instance_id is None, instance_id or member.id
