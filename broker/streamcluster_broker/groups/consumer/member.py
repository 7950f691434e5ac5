"""One member of a consumer group, and the steps by which it reaches its target."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import IntEnum

from msgspec import Struct

from streamcluster_broker.api.arrival import ANONYMOUS
from streamcluster_broker.groups.consumer.catalog import Place
from streamcluster_broker.runtime import Timer
from streamcluster_wire.errors import ErrorCode

JOINING = 0
LEAVING = -1
# A static member that has stopped, and whose partitions wait for its successor.
AWAY = -2
FIRST_EPOCH = 1

# By partition, the member who may be reading it.
Owners = dict[Place, "Member"]


class RefusedError(Exception):
    def __init__(self, code: ErrorCode, message: str | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message


class Progress(IntEnum):
    """The numbers are those of Kafka's records."""

    STABLE = 0
    # It must give up partitions before it moves to the next epoch.
    REVOKING = 1
    # It has the target's epoch, but others still own some of its partitions.
    WAITING = 2


class Subscription(Struct, frozen=True):
    names: frozenset[str] = frozenset()
    pattern: str = ""


class ClassicTerms(Struct, frozen=True):
    """What a member that speaks the classic protocol said in JoinGroup."""

    session_timeout_ms: int
    # Names and member data, best first.
    protocols: tuple[tuple[str, bytes], ...]


class Profile(Struct, frozen=True, kw_only=True):
    """What a member says of itself."""

    instance_id: str | None = None
    rack_id: str | None = None
    client_id: str = ""
    client_host: str = ""
    # Kept only with a pattern, which matches no topic that this principal may not describe.
    principal: str = ANONYMOUS
    subscription: Subscription = Subscription()
    rebalance_timeout_ms: int = -1
    assignor: str | None = None
    classic: ClassicTerms | None = None


@dataclass(slots=True, eq=False)
class Member:
    id: str
    profile: Profile = field(default_factory=Profile)
    epoch: int = JOINING
    # The epoch that it still has if it missed our replies.
    previous_epoch: int = JOINING
    progress: Progress = Progress.STABLE
    # Both give the epoch in which it got each partition.
    assigned: dict[Place, int] = field(default_factory=dict)
    revoking: dict[Place, int] = field(default_factory=dict)
    target: frozenset[Place] = frozenset()

    # The rest is not stored. First, whether it may have missed its assignment.
    untold: bool = True
    # A classic member between its JoinGroup and its SyncGroup.
    syncing: bool = False
    # The store's mark after its last change.
    mark: int = 0
    weight: int = 0
    stored_bytes: int = 0
    session_ends_at: float = math.inf
    # When it must have revoked, or if it is classic, have joined or synced.
    due_at: float = math.inf
    timer: Timer | None = None
    timer_at: float = math.inf

    def is_settled(self, target_epoch: int) -> bool:
        return self.progress is Progress.STABLE and self.epoch == target_epoch

    def can_take_more(self, owners: Owners) -> bool:
        return any(place not in owners for place in self.target)

    def reconcile(self, target_epoch: int, owned: Collection[Place] | None, owners: Owners) -> bool:
        """Go as far towards the target as is safe, and say whether anything changed.

        `owned` is what the member says that it has, or None if it did not say.
        """

        def may_own(places: Collection[Place]) -> bool:
            return bool(places) and (owned is None or any(place in owned for place in places))

        if may_own(self.revoking):
            return False
        before = self.epoch, self.progress
        changed = bool(self.revoking)
        self.release_revoked(owners)
        self.revoking = {p: self.assigned.pop(p) for p in self.assigned.keys() - self.target}
        changed |= bool(self.revoking)
        if may_own(self.revoking):
            self.progress = Progress.REVOKING
            return True
        self.release_revoked(owners)
        for place in self.target:
            if place not in owners:
                owners[place] = self
                self.assigned[place] = target_epoch
                changed = True
        self.epoch = target_epoch
        has_all = len(self.assigned) == len(self.target)
        self.progress = Progress.STABLE if has_all else Progress.WAITING
        return changed or before != (self.epoch, self.progress)

    def release_revoked(self, owners: Owners) -> None:
        for place in self.revoking:
            del owners[place]
        self.revoking = {}

    def has_held_since(self, place: Place, epoch: int) -> bool:
        since = self.assigned.get(place, self.revoking.get(place))
        return since is not None and since <= epoch
