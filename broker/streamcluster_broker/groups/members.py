"""Who is in a classic group, and which protocols they all speak."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from streamcluster_broker.api.call import Call
from streamcluster_broker.groups.budget import MEMBER_OVERHEAD, Budget
from streamcluster_broker.groups.fields import UnreadableError
from streamcluster_broker.groups.records import (
    MemberRecord,
    read_subscription,
)
from streamcluster_broker.runtime import Runtime, Timer
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.groups import (
    JoinGroupRequest,
    JoinGroupResponse,
    SyncGroupResponse,
)

_MAX_ID_PREFIX = 255
_FIRST_VERSION_WITH_RESERVED_IDS = 4

# Each protocol's name and the member's opaque data for it, best first.
Protocols = dict[str, bytes]


def refuse_join(call: Call, error: ErrorCode, member_id: str = "") -> None:
    call.reply(JoinGroupResponse(error_code=error, protocol_name=None, member_id=member_id))


@dataclass(slots=True, kw_only=True, eq=False)
class Member:
    id: str
    instance_id: str | None
    client_id: str
    client_host: str
    session_timeout_ms: int
    rebalance_timeout_ms: int
    protocols: Protocols
    assignment: bytes = b""
    # Requests that wait for their answer. A member that waits cannot send heartbeats.
    joining: Call | None = None
    syncing: Call | None = None
    synced: bool = True
    heard_at: float = 0.0
    timer: Timer | None = None

    @classmethod
    def from_record(cls, record: MemberRecord, protocol: str) -> "Member":
        return cls(
            id=record.member_id,
            instance_id=record.instance_id,
            client_id=record.client_id,
            client_host=record.client_host,
            session_timeout_ms=record.session_timeout_ms,
            rebalance_timeout_ms=record.rebalance_timeout_ms,
            protocols={protocol: record.subscription},
            assignment=record.assignment,
        )

    def record(self, protocol: str) -> MemberRecord:
        return MemberRecord(
            member_id=self.id,
            instance_id=self.instance_id,
            client_id=self.client_id,
            client_host=self.client_host,
            rebalance_timeout_ms=self.rebalance_timeout_ms,
            session_timeout_ms=self.session_timeout_ms,
            subscription=self.protocols[protocol],
            assignment=self.assignment,
        )

    @property
    def weight(self) -> int:
        names = len(self.id) + len(self.instance_id or "") + len(self.client_id)
        protocols = sum(len(name) + len(data) for name, data in self.protocols.items())
        return MEMBER_OVERHEAD + names + protocols + len(self.assignment)

    def refuse_waiting(self, error: ErrorCode) -> None:
        joining, syncing = self.joining, self.syncing
        self.joining = self.syncing = None
        if joining is not None:
            refuse_join(joining, error, self.id)
        if syncing is not None:
            syncing.reply(SyncGroupResponse(error_code=error))


def applicant(
    runtime: Runtime, call: Call, request: JoinGroupRequest, instance_id: str | None
) -> Member:
    """The member that a JoinGroup describes, with a new id if it has none."""
    member_id = request.member_id
    if not member_id:
        suffix = uuid.UUID(bytes=runtime.random_bytes(16), version=4)
        member_id = f"{(instance_id or call.client_id)[:_MAX_ID_PREFIX]}-{suffix}"
    rebalance_ms = request.rebalance_timeout_ms
    return Member(
        id=member_id,
        instance_id=instance_id,
        client_id=call.client_id,
        client_host=call.client_host,
        session_timeout_ms=request.session_timeout_ms,
        rebalance_timeout_ms=request.session_timeout_ms if rebalance_ms < 0 else rebalance_ms,
        protocols={protocol.name: protocol.metadata for protocol in request.protocols},
        joining=call,
    )


def must_come_back(call: Call, request: JoinGroupRequest) -> bool:
    """A newcomer first gets its id, so that a lost reply leaves no member behind."""
    is_nameless = not request.member_id and request.group_instance_id is None
    return is_nameless and call.version >= _FIRST_VERSION_WITH_RESERVED_IDS


class Roster:
    """The members in the order they came, and their sessions."""

    def __init__(self, runtime: Runtime, budget: Budget, expired: Callable[[Member], None]) -> None:
        self._runtime = runtime
        self._budget = budget
        self._expired = expired
        self._by_id: dict[str, Member] = {}
        self._by_instance: dict[str, Member] = {}
        self._speakers: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self._by_id)

    def __iter__(self) -> Iterator[Member]:
        return iter(self._by_id.values())

    def get(self, member_id: str | None) -> Member | None:
        return None if member_id is None else self._by_id.get(member_id)

    def of_instance(self, instance_id: str | None) -> Member | None:
        return None if instance_id is None else self._by_instance.get(instance_id)

    def identify(self, member_id: str, instance_id: str | None) -> Member | ErrorCode:
        member = self.get(member_id) if instance_id is None else self.of_instance(instance_id)
        if member is None:
            return ErrorCode.UNKNOWN_MEMBER_ID
        return member if member.id == member_id else ErrorCode.FENCED_INSTANCE_ID

    def put(self, member: Member, replacing: Member | None = None) -> None:
        if replacing is not None:
            self.remove(replacing)
        self._by_id[member.id] = member
        if member.instance_id is not None:
            self._by_instance[member.instance_id] = member
        self._speakers.update(member.protocols.keys())
        self._budget.charge(member.weight)
        self.heard(member)
        self._check_session(member)

    def remove(self, member: Member) -> None:
        del self._by_id[member.id]
        if member.instance_id is not None:
            del self._by_instance[member.instance_id]
        self._speakers -= Counter(member.protocols.keys())
        self._budget.charge(-member.weight)
        if member.timer is not None:
            member.timer.cancel()

    def assign(self, member: Member, assignment: bytes) -> None:
        self._budget.charge(len(assignment) - len(member.assignment))
        member.assignment = assignment

    def heard(self, member: Member) -> None:
        member.heard_at = self._runtime.now()

    def shares_a_protocol(self, protocols: Protocols, replacing: Member | None) -> bool:
        """Whether every other member speaks one of these."""
        former = {} if replacing is None else replacing.protocols
        others = len(self) - (replacing is not None)
        return any(self._speakers[name] - (name in former) == others for name in protocols)

    def elect_protocol(self, incumbent: str) -> str:
        """Each member votes for its favourite among the protocols that all speak."""
        votes = Counter(
            next(name for name in member.protocols if self._speakers[name] == len(self))
            for member in self
        )
        return max(votes, key=lambda name: (votes[name], name == incumbent))

    def subscribed_topics(self) -> set[str] | None:
        """What consumers subscribe to, or None if some member's data cannot be read."""
        subscriptions = {data for member in self for data in member.protocols.values()}
        try:
            return {topic for data in subscriptions for topic in read_subscription(data)}
        except UnreadableError:
            return None

    def _check_session(self, member: Member) -> None:
        # A heartbeat only notes the time. The timer catches up with it when it fires.
        if member.joining is not None or member.syncing is not None:
            self.heard(member)
        left = member.heard_at + member.session_timeout_ms / 1000 - self._runtime.now()
        if left > 0 or member.timer is None:
            # A floor, so that rounding cannot make the timer fire again at the same instant.
            wait = max(left, 0.001)
            member.timer = self._runtime.call_later(wait, lambda: self._check_session(member))
        else:
            self._expired(member)
