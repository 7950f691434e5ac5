"""One group under Kafka's classic protocol, where a member computes the assignment.

    Empty ─join─▶ PreparingRebalance ─all joined─▶ CompletingRebalance ─assignment stored─▶ Stable
      ▲                 │    ▲                              │                                 │
      └───no one left───┘    └─────── a member comes, goes or changes ────────────────────────┘

The group is stored when it turns Stable or Empty, and when a static member is replaced. No member
learns its assignment before that has committed, so the next coordinator carries on from it.
"""

import logging
from enum import StrEnum
from functools import partial

from streamcluster_broker.api.call import Call
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups.budget import MAX_GROUP_BYTES, MEMBER_OVERHEAD, Budget
from streamcluster_broker.groups.group import Commit
from streamcluster_broker.groups.members import (
    Member,
    Roster,
    applicant,
    must_come_back,
    refuse_join,
)
from streamcluster_broker.groups.records import GroupRecord, group_key, group_value
from streamcluster_broker.groups.store import GroupStore
from streamcluster_broker.groups.writer import Done, ignore
from streamcluster_broker.runtime import Runtime, Timer
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.groups import (
    HeartbeatRequest,
    JoinGroupRequest,
    JoinGroupResponse,
    JoinGroupResponseMember,
    SyncGroupRequest,
    SyncGroupResponse,
)

log = logging.getLogger(__name__)

_FIRST_VERSION_WITH_SKIP_ASSIGNMENT = 9


class State(StrEnum):
    EMPTY = "Empty"
    PREPARING = "PreparingRebalance"
    COMPLETING = "CompletingRebalance"
    STABLE = "Stable"
    DEAD = "Dead"


class ClassicGroup:
    type = "classic"

    def __init__(
        self,
        group_id: str,
        runtime: Runtime,
        config: BrokerConfig,
        store: GroupStore,
        budget: Budget,
    ) -> None:
        self.id = group_id
        self.state = State.EMPTY
        self.state_since_ms = runtime.wall_ms()
        self.generation = 0
        # Stays empty in a group that only holds offsets.
        self.protocol_type = ""
        self.protocol = ""
        self._runtime = runtime
        self._config = config
        self.store = store
        self._budget = Budget(MAX_GROUP_BYTES, budget)
        self.members = Roster(runtime, self._budget, partial(self._evict, why="timed out"))
        self._leader: str | None = None
        # Ids handed out with MEMBER_ID_REQUIRED, whose owners have yet to come back.
        self._reserved: dict[str, Timer] = {}
        self._phase_timer: Timer | None = None
        self._gathering = False
        self._storing_generation = -1

    def restore(self, record: GroupRecord) -> None:
        self.state = State.STABLE if record.members else State.EMPTY
        self.state_since_ms = record.state_since_ms
        self.generation = record.generation
        self.protocol_type = record.protocol_type
        self.protocol = record.protocol or ""
        self._leader = record.leader
        for member in record.members:
            self.members.put(Member.from_record(member, self.protocol))
        if record.members and record.leader is None:
            self._rebalance("it was a consumer group")

    def close(self, error: ErrorCode) -> None:
        self._enter(State.DEAD)
        for member_id in list(self._reserved):
            self._unreserve(member_id)
        for member in list(self.members):
            self.members.remove(member)
            member.refuse_waiting(error)

    @property
    def is_unused(self) -> bool:
        return self.state is State.EMPTY and not self._reserved

    @property
    def empty_since_ms(self) -> int | None:
        if self.state is not State.EMPTY:
            return None
        return self.state_since_ms if self.protocol_type else 0

    def topics_in_use(self) -> set[str] | None:
        return self.subscribed_topics() if self.state in (State.EMPTY, State.STABLE) else None

    def subscribed_topics(self) -> set[str] | None:
        """None if there is no telling, because the members are not consumers."""
        if self.members and self.protocol_type != "consumer":
            return None
        return self.members.subscribed_topics()

    def join(self, call: Call, request: JoinGroupRequest) -> None:
        former: Member | None = None
        if not request.member_id:
            former = self.members.of_instance(request.group_instance_id)
        elif request.member_id not in self._reserved or request.group_instance_id is not None:
            found = self.members.identify(request.member_id, request.group_instance_id)
            if isinstance(found, ErrorCode):
                refuse_join(call, found, request.member_id)
                return
            former = found
        instance_id = request.group_instance_id if former is None else former.instance_id
        member = applicant(self._runtime, call, request, instance_id)
        if former is not None:
            member.assignment, member.synced = former.assignment, former.synced
        if error := self._check_applicant(member, request.protocol_type, former):
            refuse_join(call, error, request.member_id)
        elif must_come_back(call, request):
            self._reserve(member)
            refuse_join(call, ErrorCode.MEMBER_ID_REQUIRED, member.id)
        else:
            self._admit(member, request.protocol_type, former)

    def sync(self, call: Call, request: SyncGroupRequest) -> None:
        member = self._current(request.member_id, request.group_instance_id, request.generation_id)
        if isinstance(member, ErrorCode):
            call.reply(SyncGroupResponse(error_code=member))
        elif request.protocol_type not in (None, self.protocol_type) or (
            request.protocol_name not in (None, self.protocol)
        ):
            call.reply(SyncGroupResponse(error_code=ErrorCode.INCONSISTENT_GROUP_PROTOCOL))
        elif self.state is State.PREPARING:
            call.reply(SyncGroupResponse(error_code=ErrorCode.REBALANCE_IN_PROGRESS))
        else:
            member.refuse_waiting(ErrorCode.REBALANCE_IN_PROGRESS)
            member.syncing, member.synced = call, True
            if self.state is State.STABLE:
                self._answer_sync(member)
            elif member.id == self._leader and self._storing_generation != self.generation:
                self._store_assignment({a.member_id: a.assignment for a in request.assignments})

    def heartbeat(self, request: HeartbeatRequest) -> ErrorCode:
        member = self._current(request.member_id, request.group_instance_id, request.generation_id)
        if isinstance(member, ErrorCode):
            return member
        return ErrorCode.REBALANCE_IN_PROGRESS if self.state is State.PREPARING else ErrorCode.NONE

    def keep_alive(self, member_id: str) -> None:
        if (member := self.members.get(member_id)) is not None:
            self.members.heard(member)

    def leave(self, member_id: str, instance_id: str | None) -> ErrorCode:
        if member_id in self._reserved:
            self._give_up_on(member_id)
            return ErrorCode.NONE
        # An administrator names a static member by its instance alone.
        if not member_id and (static := self.members.of_instance(instance_id)):
            member_id = static.id
        member = self.members.identify(member_id, instance_id)
        if isinstance(member, ErrorCode):
            return member
        self._evict(member, "left")
        return ErrorCode.NONE

    def check_commit(self, commit: Commit) -> ErrorCode:
        if commit.epoch < 0 and self.state is State.EMPTY:
            return ErrorCode.NONE
        is_anonymous = commit.epoch < 0 and not commit.member_id and commit.instance_id is None
        # Older producers cannot name the member whose offsets they send.
        if commit.transactional and is_anonymous:
            return ErrorCode.NONE
        member = self._current(commit.member_id, commit.instance_id, commit.epoch)
        if isinstance(member, ErrorCode):
            return member
        if self.state is State.COMPLETING and not commit.transactional:
            return ErrorCode.REBALANCE_IN_PROGRESS
        return ErrorCode.NONE

    def check_fetch(self, _member_id: str | None, _epoch: int, /) -> ErrorCode:
        return ErrorCode.NONE

    def check_offset_delete(self) -> ErrorCode:
        is_alien = self.members and self.protocol_type != "consumer"
        return ErrorCode.NON_EMPTY_GROUP if is_alien else ErrorCode.NONE

    def _current(
        self, member_id: str, instance_id: str | None, generation: int
    ) -> Member | ErrorCode:
        member = self.members.identify(member_id, instance_id)
        if isinstance(member, ErrorCode):
            return member
        if generation != self.generation:
            return ErrorCode.ILLEGAL_GENERATION
        self.members.heard(member)
        return member

    def _check_applicant(self, member: Member, kind: str, former: Member | None) -> ErrorCode:
        is_alien = self.members and kind != self.protocol_type
        if is_alien or not self.members.shares_a_protocol(member.protocols, former):
            return ErrorCode.INCONSISTENT_GROUP_PROTOCOL
        is_full = former is None and len(self.members) >= self._config.group_max_size
        if is_full or not self._budget.allows(member.weight - (former.weight if former else 0)):
            return ErrorCode.GROUP_MAX_SIZE_REACHED
        return ErrorCode.NONE

    def _reserve(self, member: Member) -> None:
        self._budget.charge(MEMBER_OVERHEAD)
        self._reserved[member.id] = self._runtime.call_later(
            member.session_timeout_ms / 1000, partial(self._give_up_on, member.id)
        )

    def _unreserve(self, member_id: str) -> None:
        if (timer := self._reserved.pop(member_id, None)) is not None:
            timer.cancel()
            self._budget.charge(-MEMBER_OVERHEAD)

    def _give_up_on(self, reserved_id: str) -> None:
        self._unreserve(reserved_id)
        self._finish_join_if_all_came()

    def _admit(self, member: Member, protocol_type: str, former: Member | None) -> None:
        self._unreserve(member.id)
        self.protocol_type = protocol_type
        self.members.put(member, replacing=former)
        if former is None:
            self._rebalance(f"{member.id} joined")
        elif former.id != member.id:
            former.refuse_waiting(ErrorCode.FENCED_INSTANCE_ID)
            self._replace_static(member, former.id)
        else:
            former.refuse_waiting(ErrorCode.REBALANCE_IN_PROGRESS)
            unchanged = list(former.protocols.items()) == list(member.protocols.items())
            # A stable group's leader joins again to ask for a rebalance, as when a topic grows.
            follows = self.state is State.STABLE and member.id != self._leader
            if unchanged and (follows or self.state is State.COMPLETING):
                self._answer_join(member, self._leader)
            else:
                self._rebalance(f"{member.id} joined again")

    def _replace_static(self, member: Member, former_id: str) -> None:
        former_leader, generation = self._leader, self.generation
        if former_id == self._leader:
            self._leader = member.id
        protocol = self.members.elect_protocol(self.protocol)
        if self.state is not State.STABLE or protocol != self.protocol:
            self._rebalance(f"{member.id} replaced {former_id}")
            return

        def stored(error: ErrorCode) -> None:
            if member.joining is None or not self._is_at(State.STABLE, generation):
                return
            if error:
                member.refuse_waiting(error)
            elif member.joining.version >= _FIRST_VERSION_WITH_SKIP_ASSIGNMENT:
                self._answer_join(member, self._leader)
            else:
                # An older client that saw itself as leader would assign, and be ignored.
                self._answer_join(member, former_leader)

        self._store(stored)

    def _evict(self, member: Member, why: str) -> None:
        self.members.remove(member)
        member.refuse_waiting(ErrorCode.UNKNOWN_MEMBER_ID)
        self._rebalance(f"{member.id} {why}")

    def _rebalance(self, why: str) -> None:
        if self.state is not State.PREPARING:
            log.info("group %r rebalances after generation %d: %r", self.id, self.generation, why)
            delay = self._config.group_initial_rebalance_delay_ms / 1000
            self._gathering = self.state is State.EMPTY and delay > 0
            self._enter(State.PREPARING)
            self._refuse_syncs(ErrorCode.REBALANCE_IN_PROGRESS)
            timeout = self._rebalance_timeout()
            if self._gathering:
                self._gather(delay, timeout, 0)
            else:
                self._phase_timer = self._runtime.call_later(timeout, self._finish_join)
        self._finish_join_if_all_came()

    def _gather(self, delay: float, left: float, seen: int) -> None:
        """Hold a new group's first rebalance for as long as members keep coming."""
        if left <= 0 or len(self.members) <= seen:
            self._finish_join()
            return
        again = partial(self._gather, delay, left - delay, len(self.members))
        self._phase_timer = self._runtime.call_later(min(delay, left), again)

    def _finish_join_if_all_came(self) -> None:
        waiting = self.state is not State.PREPARING or self._gathering or self._reserved
        if not waiting and all(member.joining is not None for member in self.members):
            self._finish_join()

    def _finish_join(self) -> None:
        self._gathering = False
        for member in list(self.members):
            # A static member keeps its place until its session ends.
            if member.joining is None and member.instance_id is None:
                self.members.remove(member)
        joined = [member for member in self.members if member.joining is not None]
        if self.members and not joined:
            self._enter(State.PREPARING)
            timeout = max(self._rebalance_timeout(), 1)
            self._phase_timer = self._runtime.call_later(timeout, self._finish_join)
            return
        self.generation += 1
        if not joined:
            self.protocol, self._leader = "", None
            self._enter(State.EMPTY)
            # If this fails, the next coordinator finds members who then time out.
            self._store(ignore)
            return
        if self.members.get(self._leader) not in joined:
            self._leader = joined[0].id
        self.protocol = self.members.elect_protocol(self.protocol)
        self._enter(State.COMPLETING)
        for member in self.members:
            member.synced = False
        self._phase_timer = self._runtime.call_later(self._rebalance_timeout(), self._end_sync)
        for member in joined:
            self._answer_join(member, self._leader)

    def _answer_join(self, member: Member, leader: str | None) -> None:
        call, member.joining = member.joining, None
        assert call is not None
        self.members.heard(member)
        leads = member.id == leader
        members = [
            JoinGroupResponseMember(
                member_id=m.id, group_instance_id=m.instance_id, metadata=m.protocols[self.protocol]
            )
            for m in (self.members if leads else ())
        ]
        call.reply(
            JoinGroupResponse(
                generation_id=self.generation,
                protocol_type=self.protocol_type,
                protocol_name=self.protocol,
                leader=leader or "",
                skip_assignment=leads and self.state is State.STABLE,
                member_id=member.id,
                members=members,
            )
        )

    def _store_assignment(self, assignments: dict[str, bytes]) -> None:
        generation = self._storing_generation = self.generation

        def stored(error: ErrorCode) -> None:
            if not self._is_at(State.COMPLETING, generation):
                return
            if error:
                self._refuse_syncs(error)
                self._rebalance(f"its assignment was not stored ({error.name})")
                return
            # The phase's timer runs on, for members that have not asked for their share yet.
            self.state = State.STABLE
            for member in list(self.members):
                self._answer_sync(member)

        shares = [(member, assignments.get(member.id, b"")) for member in self.members]
        if not self._budget.allows(sum(len(share) - len(m.assignment) for m, share in shares)):
            stored(ErrorCode.GROUP_MAX_SIZE_REACHED)
            return
        for member, share in shares:
            self.members.assign(member, share)
        self._store(stored)

    def _answer_sync(self, member: Member) -> None:
        call, member.syncing = member.syncing, None
        if call is not None:
            self.members.heard(member)
            call.reply(
                SyncGroupResponse(
                    protocol_type=self.protocol_type,
                    protocol_name=self.protocol,
                    assignment=member.assignment,
                )
            )

    def _refuse_syncs(self, error: ErrorCode) -> None:
        for member in [member for member in self.members if member.syncing is not None]:
            self.members.heard(member)
            member.refuse_waiting(error)

    def _end_sync(self) -> None:
        late = [member for member in self.members if not member.synced]
        for member in late:
            self.members.remove(member)
            member.refuse_waiting(ErrorCode.UNKNOWN_MEMBER_ID)
        if late:
            self._rebalance(f"{late[0].id} did not ask for its assignment in time")

    def _store(self, done: Done) -> None:
        def written(error: ErrorCode) -> None:
            too_large = error == ErrorCode.MESSAGE_TOO_LARGE
            done(ErrorCode.GROUP_MAX_SIZE_REACHED if too_large else error)

        record = GroupRecord(
            protocol_type=self.protocol_type,
            generation=self.generation,
            protocol=self.protocol if self.members else None,
            leader=self._leader,
            state_since_ms=self.state_since_ms,
            members=tuple(member.record(self.protocol) for member in self.members),
        )
        self.store.write([(group_key(self.id), group_value(record))], written)

    def _rebalance_timeout(self) -> float:
        return max((member.rebalance_timeout_ms for member in self.members), default=0) / 1000

    def _is_at(self, state: State, generation: int) -> bool:
        return self.state is state and self.generation == generation

    def _enter(self, state: State) -> None:
        self.state = state
        self.state_since_ms = self._runtime.wall_ms()
        if self._phase_timer is not None:
            self._phase_timer.cancel()
            self._phase_timer = None
