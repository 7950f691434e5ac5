"""Who is in a consumer group: their records, their clocks and the room that they take."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial

from streamcluster_broker.groups.budget import MEMBER_OVERHEAD, NAME_OVERHEAD, Budget
from streamcluster_broker.groups.consumer import records
from streamcluster_broker.groups.consumer.context import Context
from streamcluster_broker.groups.consumer.member import Member, Owners, Profile, RefusedError
from streamcluster_broker.groups.consumer.records import Kind
from streamcluster_broker.groups.store import GroupStore, stored_size
from streamcluster_wire.errors import ErrorCode

MAX_PATTERNS = 100
# All of a group fits in one batch of 8 MiB: these two, and the cluster's partitions at about 60
# bytes each. The backlog is what bounds the tombstones of members that have gone.
MAX_STORED_BYTES = 6 * 1024 * 1024
_MAX_BACKLOG_BYTES = 1024 * 1024
_EMPTY_ASSIGNMENT_BYTES = 16


class Roster:
    def __init__(
        self,
        group_id: str,
        context: Context,
        store: GroupStore,
        budget: Budget,
        expired: Callable[[Member, str], None],
    ) -> None:
        self.owners: Owners = {}
        self.classic_count = 0
        # How many members use each pattern, and speak each classic protocol.
        self.patterns: Counter[str] = Counter()
        self.speakers: Counter[str] = Counter()
        self._group_id = group_id
        self._context = context
        self._runtime = context.runtime
        self._store = store
        self._budget = budget
        self._expired = expired
        self._by_id: dict[str, Member] = {}
        self._by_instance: dict[str, Member] = {}
        self._stored_bytes = 0

    def __len__(self) -> int:
        return len(self._by_id)

    def __iter__(self) -> Iterator[Member]:
        return iter(self._by_id.values())

    def get(self, member_id: str) -> Member | None:
        return self._by_id.get(member_id)

    def of_instance(self, instance_id: str | None) -> Member | None:
        return None if instance_id is None else self._by_instance.get(instance_id)

    def identify(self, member_id: str, instance_id: str | None) -> Member:
        member = self.get(member_id) if instance_id is None else self.of_instance(instance_id)
        if member is None:
            name = member_id if instance_id is None else f"with instance id {instance_id}"
            message = f"Member {name} is not a member of group {self._group_id}."
            raise RefusedError(ErrorCode.UNKNOWN_MEMBER_ID, message)
        if member.id != member_id:
            message = f"Instance id {instance_id} now belongs to member {member.id}."
            raise RefusedError(ErrorCode.FENCED_INSTANCE_ID, message)
        return member

    def shares_a_protocol(self, names: Collection[str], replacing: Member | None) -> bool:
        """Whether every other classic member speaks one of these."""
        terms = replacing and replacing.profile.classic
        former = dict(terms.protocols) if terms else {}
        others = self.classic_count - bool(terms)
        return any(self.speakers[name] - (name in former) == others for name in names)

    def check_room(self, member_id: str, profile: Profile, former: Member | None) -> None:
        """Refuses a member, or a change to one, that would pass a limit."""
        most = self._context.config.group_consumer_max_size
        if former is None and len(self) >= most:
            raise _full(f"{most} members (group.consumer.max.size)")
        pattern = profile.subscription.pattern
        if pattern and pattern not in self.patterns and len(self.patterns) >= MAX_PATTERNS:
            raise _full(f"{MAX_PATTERNS} different regular expressions")
        weight, stored = self.measure(member_id, profile)
        if former is not None:
            weight, stored = weight - former.weight, stored - former.stored_bytes
        if stored > 0 and self._stored_bytes + stored > MAX_STORED_BYTES:
            raise _full(f"{MAX_STORED_BYTES >> 20} MiB of stored member data")
        if not self._budget.allows(weight):
            raise _full("memory, or its coordinator has")
        self.check_backlog()

    def check_backlog(self) -> None:
        if self._store.unwritten_bytes > _MAX_BACKLOG_BYTES:
            message = "The group's changes are coming faster than they can be stored."
            raise RefusedError(ErrorCode.COORDINATOR_LOAD_IN_PROGRESS, message)

    def measure(self, member_id: str, profile: Profile) -> tuple[int, int]:
        """A member's bytes in memory and in the log, apart from its partitions."""
        value = len(records.profile_value(profile))
        key = records.key(Kind.PROFILE, self._group_id, member_id)
        stored = 3 * (stored_size(key, None) + _EMPTY_ASSIGNMENT_BYTES) + value
        names = len(profile.subscription.names)
        return MEMBER_OVERHEAD + len(member_id) + value + names * NAME_OVERHEAD, stored

    def add(self, member: Member) -> None:
        """In memory only. A partition that another member owns is taken from it."""
        self._list(member)
        for held in (member.assigned, member.revoking):
            for place in list(held):
                if place in self.owners:
                    del held[place]
                else:
                    self.owners[place] = member
        self.heard(member)

    def amend(self, member: Member, member_id: str, profile: Profile) -> None:
        """Another id means that a static member's successor takes its place."""
        self._unlist(member)
        if member_id != member.id:
            self._store.put(records.member_tombstones(self._group_id, member.id))
        member.id, member.profile = member_id, profile
        self._list(member)

    def remove(self, member: Member) -> None:
        self._store.put(records.member_tombstones(self._group_id, member.id))
        self._forget(member)

    def close(self) -> None:
        for member in list(self):
            self._forget(member)

    def save(self, member: Member) -> None:
        self._save(member, Kind.PROFILE, records.profile_value(member.profile))
        self._save(member, Kind.TARGET, records.target_value(member.target))
        self.save_progress(member)

    def save_progress(self, member: Member) -> None:
        self._save(member, Kind.CURRENT, records.current_value(member))

    def heard(self, member: Member) -> None:
        if terms := member.profile.classic:
            session_ms = terms.session_timeout_ms
        else:
            session_ms = self._context.setting(self._group_id, "consumer.session.timeout.ms")
        member.session_ends_at = self._runtime.now() + session_ms / 1000
        self._watch(member)

    def expect_step(self, member: Member) -> None:
        """Give it its rebalance timeout, unless that is running already."""
        if member.due_at == math.inf:
            member.due_at = self._runtime.now() + member.profile.rebalance_timeout_ms / 1000
            self._watch(member)

    def _save(self, member: Member, kind: Kind, value: bytes) -> None:
        self._store.put([(records.key(kind, self._group_id, member.id), value)])
        member.mark = self._store.mark

    def _list(self, member: Member) -> None:
        self._by_id[member.id] = member
        if member.profile.instance_id is not None:
            self._by_instance[member.profile.instance_id] = member
        member.weight, member.stored_bytes = self.measure(member.id, member.profile)
        self._count(member, 1)

    def _unlist(self, member: Member) -> None:
        del self._by_id[member.id]
        if member.profile.instance_id is not None:
            self._by_instance.pop(member.profile.instance_id, None)
        self._count(member, -1)

    def _count(self, member: Member, sign: int) -> None:
        self._budget.charge(sign * member.weight)
        self._stored_bytes += sign * member.stored_bytes
        if pattern := member.profile.subscription.pattern:
            _tally(self.patterns, pattern, sign)
        if terms := member.profile.classic:
            self.classic_count += sign
            for name, _ in terms.protocols:
                _tally(self.speakers, name, sign)

    def _forget(self, member: Member) -> None:
        self._unlist(member)
        for place in (*member.assigned, *member.revoking):
            del self.owners[place]
        if member.timer is not None:
            member.timer.cancel()

    def _watch(self, member: Member) -> None:
        # A heartbeat only moves the deadline. The timer catches up with it when it fires.
        deadline = min(member.session_ends_at, member.due_at)
        if deadline < member.timer_at:
            if member.timer is not None:
                member.timer.cancel()
            member.timer_at = deadline
            # A floor, so that rounding cannot make the timer fire again at the same instant.
            wait = max(deadline - self._runtime.now(), 0.001)
            member.timer = self._runtime.call_later(wait, partial(self._check, member))

    def _check(self, member: Member) -> None:
        member.timer, member.timer_at = None, math.inf
        now = self._runtime.now()
        if now >= member.session_ends_at:
            self._expired(member, "timed out")
        elif now >= member.due_at:
            self._expired(member, "overran its rebalance timeout")
        else:
            self._watch(member)


def _tally(counts: Counter[str], name: str, step: int) -> None:
    counts[name] += step
    if not counts[name]:
        del counts[name]


def _full(limit: str) -> RefusedError:
    message = f"The consumer group has reached its limit of {limit}."
    return RefusedError(ErrorCode.GROUP_MAX_SIZE_REACHED, message)
