"""One group under the consumer protocol.

Each member moves towards its share of the target at its own pace, and a partition is given to its
next owner only once the last has given it up or has been removed. Whatever is refused raises
`RefusedError` and changes nothing.
"""

import logging
import math
from collections.abc import Callable, Collection
from enum import StrEnum

from streamcluster_broker.groups.budget import MAX_GROUP_BYTES, Budget
from streamcluster_broker.groups.consumer.catalog import Place
from streamcluster_broker.groups.consumer.context import Context
from streamcluster_broker.groups.consumer.member import (
    AWAY,
    JOINING,
    Member,
    Profile,
    Progress,
    RefusedError,
)
from streamcluster_broker.groups.consumer.planner import Planner
from streamcluster_broker.groups.consumer.records import Image
from streamcluster_broker.groups.consumer.roster import Roster
from streamcluster_broker.groups.group import Commit
from streamcluster_broker.groups.store import GroupStore
from streamcluster_wire.errors import ErrorCode

log = logging.getLogger(__name__)

_FIRST_COMMIT_VERSION_WITH_EPOCHS = 9


class State(StrEnum):
    EMPTY = "Empty"
    # The target is behind the group's epoch.
    ASSIGNING = "Assigning"
    # Some member is behind the target.
    RECONCILING = "Reconciling"
    STABLE = "Stable"


class ConsumerGroup:
    type = "consumer"
    protocol_type = "consumer"

    def __init__(
        self,
        group_id: str,
        context: Context,
        store: GroupStore,
        budget: Budget,
        downgrade: Callable[["ConsumerGroup"], None],
    ) -> None:
        """`downgrade` may close this group, and put a classic one in its place."""
        self.id = group_id
        self.context = context
        self.store = store
        self.budget = Budget(MAX_GROUP_BYTES, budget)
        self.members = Roster(group_id, context, store, self.budget, self.evict)
        self.planner = Planner(group_id, context, store, self.budget, self.members)
        self._downgrade = downgrade

    def restore(self, image: Image) -> None:
        for member in image.members:
            self.members.add(member)
            if member.progress is Progress.REVOKING:
                self.members.expect_step(member)
        self.planner.restore(image)

    def close(self, _error: ErrorCode) -> None:
        """Requests that wait are answered by the store."""
        self.planner.close()
        self.members.close()

    @property
    def state(self) -> State:
        if not self.members:
            return State.EMPTY
        if self.planner.epoch > self.planner.target_epoch:
            return State.ASSIGNING
        settled = all(member.is_settled(self.planner.target_epoch) for member in self.members)
        return State.STABLE if settled else State.RECONCILING

    @property
    def is_unused(self) -> bool:
        return not self.members

    @property
    def empty_since_ms(self) -> int | None:
        return None if self.members else self.planner.empty_since_ms

    def subscribed_topics(self) -> set[str] | None:
        return self.planner.subscribed_topics()

    def topics_in_use(self) -> set[str] | None:
        return self.planner.subscribed_topics()

    def check_offset_delete(self) -> ErrorCode:
        self.planner.catch_up()
        return ErrorCode.NONE

    def check_commit(self, commit: Commit) -> ErrorCode:
        if commit.epoch < 0 and not self.members:
            return ErrorCode.NONE
        # An older transactional producer does not say for which member it commits.
        is_nameless = commit.epoch == -1 and not commit.member_id and commit.instance_id is None
        if commit.transactional and is_nameless:
            return ErrorCode.NONE
        if (member := self.members.get(commit.member_id)) is None:
            return ErrorCode.UNKNOWN_MEMBER_ID
        has_epochs = commit.transactional or commit.version >= _FIRST_COMMIT_VERSION_WITH_EPOCHS
        if not has_epochs and not member.profile.classic:
            return ErrorCode.UNSUPPORTED_VERSION
        if commit.epoch == member.epoch:
            return ErrorCode.NONE
        # A commit that crossed a heartbeat is good for what the member has held since (KIP-1251).
        topics = self.context.catalog.by_name
        if commit.epoch < member.epoch and all(
            name in topics and member.has_held_since((topics[name].id, index), commit.epoch)
            for name, index in commit.places
        ):
            return ErrorCode.NONE
        return _stale(member)

    def check_fetch(self, member_id: str | None, epoch: int, /) -> ErrorCode:
        if member_id is None and epoch < 0:
            return ErrorCode.NONE
        if (member := self.members.get(member_id or "")) is None:
            return ErrorCode.UNKNOWN_MEMBER_ID
        return ErrorCode.NONE if epoch == member.epoch else _stale(member)

    def admit(self, member_id: str, profile: Profile, former: Member | None) -> Member:
        """Take in a newcomer, a successor to `former`, or what `former` now says of itself."""
        if former is not None and (former.id, former.profile) == (member_id, profile):
            return former
        self.members.check_room(member_id, profile, former)
        if self.members.get(member_id) not in (None, former):
            message = f"Member {member_id} is in the group already, as another instance."
            raise RefusedError(ErrorCode.FENCED_INSTANCE_ID, message)
        before = Profile() if former is None else former.profile
        if former is None:
            member = Member(member_id, profile)
            self.members.add(member)
            log.info("group %r: %r joined", self.id, member_id)
        else:
            member = former
            if member.id != member_id:
                self._vacate(member, JOINING)
            self.members.amend(member, member_id, profile)
        if (before.subscription, before.assignor) != (profile.subscription, profile.assignor):
            self.planner.bump()
        elif former is None:
            self.planner.save()
        elif profile.subscription.pattern and self.context.authorizer:
            self.planner.look_again()  # It may have another principal or host.
        if before.subscription != profile.subscription:
            member.target = self.planner.within(profile.subscription, member.target)
            if member.progress is Progress.STABLE:
                member.progress = Progress.WAITING  # So that it is reconciled in this epoch.
        self.members.save(member)
        return member

    def advance(self, member: Member, epoch: int, owned: Collection[Place] | None) -> None:
        """A member with this epoch and these partitions has been heard from."""
        self.members.heard(member)
        self.planner.catch_up()
        if member.is_settled(self.planner.target_epoch):
            return
        former_epoch, had = member.epoch, set(member.assigned)
        if not member.reconcile(self.planner.target_epoch, owned, self.members.owners):
            return
        if member.epoch != former_epoch:
            member.previous_epoch = epoch
        member.untold |= had != member.assigned.keys()
        member.due_at = math.inf
        if member.progress is Progress.REVOKING:
            self.members.expect_step(member)
        self.members.save_progress(member)

    def keep_alive(self, member_id: str) -> None:
        if (member := self.members.get(member_id)) is not None:
            self.members.heard(member)

    def step_away(self, member: Member) -> None:
        """Keep a static member's partitions until its session ends."""
        self._vacate(member, AWAY)
        self.members.save_progress(member)

    def leave(self, member_id: str, instance_id: str | None) -> ErrorCode:
        # An administrator names a static member by its instance alone.
        if not member_id and (static := self.members.of_instance(instance_id)):
            member_id = static.id
        try:
            self._remove(self.members.identify(member_id, instance_id), "left")
        except RefusedError as refusal:
            return refusal.code
        return ErrorCode.NONE

    def evict(self, member: Member, why: str) -> None:
        self._remove(member, why)
        self.regroup()

    def regroup(self) -> None:
        """Call it last after members have gone: it may close the group."""
        if self.members and self.members.classic_count == len(self.members):
            self._downgrade(self)

    def _remove(self, member: Member, why: str) -> None:
        log.info("group %r: %r %s", self.id, member.id, why)
        self.members.remove(member)
        self.planner.bump()

    def _vacate(self, member: Member, epoch: int) -> None:
        """The process behind a static member has ended, and so reads nothing."""
        member.release_revoked(self.members.owners)
        member.epoch, member.previous_epoch = epoch, JOINING
        member.progress = Progress.WAITING
        member.due_at, member.syncing = math.inf, False


def _stale(member: Member) -> ErrorCode:
    return ErrorCode.ILLEGAL_GENERATION if member.profile.classic else ErrorCode.STALE_MEMBER_EPOCH
