"""Decides who is dead, who takes over, and who revives a partition that has no safe replica.

Every broker runs this, and its verdicts are only proposals. A wrong one costs availability for a
moment and never data: that rests on the swap and on epochs alone.

- The controller fences brokers that it has lost and unfences those it hears again.
- Another broker takes over once a majority, itself included, has lost the controller.
- A broker that has lost the majority leaves a notice, and acts only if no one answers it. So a
  cut-off broker deposes no one, an even split settles, and a lone survivor goes on.
- The controller also starts the moves that empty unwanted brokers and fill new ones.
"""

import logging
from collections.abc import Sequence

from streamcluster_broker.control.elections import safe_elections
from streamcluster_broker.control.membership import NEVER, Membership
from streamcluster_broker.control.messages import LogEnd
from streamcluster_broker.control.register import Register
from streamcluster_broker.metadata.broker_changes import AnswerNotices, LeaveNotice, SetLiveness
from streamcluster_broker.metadata.draft import Change, Outcome
from streamcluster_broker.metadata.rebalancing import Rebalance, may_rebalance
from streamcluster_broker.metadata.state import ClusterState

logger = logging.getLogger(__name__)

# Both are multiples of the session timeout.
NOTICE_WAIT = 2.5
NOTICE_INTERVAL = 5.0
# Planning walks every partition, so it pauses for this long, and for longer in a large cluster.
PLAN_SECONDS = 0.2
PLAN_SECONDS_PER_PARTITION = 0.0001
MAX_OWN_MOVES = 8


class Controller:
    def __init__(self, me: int, timeout: float, register: Register, membership: Membership) -> None:
        self._me = me
        self._timeout = timeout
        self._register = register
        self._membership = membership
        self._in_flight = 0
        # Our notice in the register, and when we first saw it there.
        self._notice: int | None = None
        self._notice_at = NEVER
        # The controller epoch in which we may act without a majority.
        self._mandate: int | None = None
        self._planned_revision = 0
        self._plan_at = NEVER

    def decide(self, now: float, own_log_ends: Sequence[LogEnd]) -> None:
        if self._in_flight:
            return
        state = self._register.state
        in_charge = state.controller == self._me
        has_majority = self._membership.hears_majority(now)
        if has_majority:
            self._mandate, self._notice_at, self._notice = None, NEVER, None
        may_act = has_majority or (in_charge and self._mandate == state.controller_epoch)

        if has_majority or in_charge:
            authors = tuple(author for author in state.notices if may_act or author != self._me)
            if authors:
                self._propose(AnswerNotices(authors))
        if not may_act:
            if self._membership.has_lost_majority(now):
                self._appeal(state, now)
        elif in_charge:
            verdict = self._verdict(state, now)
            if verdict.lost or verdict.heard:
                self._pronounce(verdict)
            else:
                self._revive(state, now, own_log_ends)
                self._rebalance(state, now)
        elif self._controller_is_lost(state, now):
            self._pronounce(self._verdict(state, now))

    def _controller_is_lost(self, state: ClusterState, now: float) -> bool:
        if state.controller not in state.brokers:
            return True
        heard = self._membership.heard(now).values()
        agreeing = sum(state.controller in heartbeat.lost for heartbeat in heard)
        lost_here = state.controller in self._membership.lost(now)
        return lost_here and self._membership.is_majority(agreeing)

    def _appeal(self, state: ClusterState, now: float) -> None:
        notice = state.notices.get(self._me)
        if notice is None:
            if now - self._notice_at >= NOTICE_INTERVAL * self._timeout:
                logger.warning("no majority of brokers answers; leaving a notice in the register")
                self._propose(LeaveNotice(self._me))
        elif notice != self._notice:
            self._notice, self._notice_at = notice, now
        elif now - self._notice_at >= NOTICE_WAIT * self._timeout:
            self._pronounce(self._verdict(state, now, notice))

    def _verdict(self, state: ClusterState, now: float, notice: int | None = None) -> SetLiveness:
        members = self._membership
        is_routine = state.controller == self._me and members.hears_majority(now)
        silent = members.lost_alone(now) if is_routine else members.lost(now)
        lost = (state.brokers[broker] for broker in silent)
        heard = (state.brokers[broker] for broker in (self._me, *self._membership.heard(now)))
        return SetLiveness(
            author=self._me,
            controller_epoch=state.controller_epoch,
            lost={broker.id: broker.incarnation for broker in lost if not broker.fenced},
            heard={broker.id: broker.incarnation for broker in heard if broker.fenced},
            notice=notice,
        )

    def _pronounce(self, verdict: SetLiveness) -> None:
        def done(outcome: Outcome) -> None:
            self._in_flight -= 1
            if outcome.error:
                return
            fields = {"fenced": list(verdict.lost), "unfenced": list(verdict.heard)}
            logger.info("acted as controller", extra=fields)
            if verdict.notice is not None:
                self._mandate = self._register.state.controller_epoch

        self._in_flight += 1
        self._register.propose(verdict, done)

    def _revive(self, state: ClusterState, now: float, own_log_ends: Sequence[LogEnd]) -> None:
        reports = self._membership.log_ends(now, own_log_ends)
        if any(reports.values()):
            for election in safe_elections(state, reports):
                fields = {"topic": election.topic, "partition": election.index}
                logger.warning("no replica is known to be whole; the longest leads", extra=fields)
                self._propose(election)

    def _rebalance(self, state: ClusterState, now: float) -> None:
        if (
            state.revision > self._planned_revision
            and now >= self._plan_at
            and may_rebalance(state)
        ):
            partitions = sum(len(topic.partitions) for topic in state.topics.values())
            self._plan_at = now + PLAN_SECONDS + partitions * PLAN_SECONDS_PER_PARTITION
            self._planned_revision = state.revision
            self._propose(Rebalance(MAX_OWN_MOVES))

    def _propose(self, change: Change) -> None:
        self._in_flight += 1
        self._register.propose(change, self._settled)

    def _settled(self, _outcome: Outcome) -> None:
        self._in_flight -= 1
