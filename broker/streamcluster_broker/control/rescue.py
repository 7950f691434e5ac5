"""Mending what elections cannot: a lost register, and partitions whose data is on a lost broker.

What is safe happens by itself. What may give up data is first laid out as a plan, and done only
when a person sends that plan's digest back.
"""

import hashlib
import logging
from collections.abc import Callable

import msgspec

from streamcluster_broker.control.crew import Crew
from streamcluster_broker.control.elections import Leaderless, leaderless_partitions
from streamcluster_broker.control.membership import Membership
from streamcluster_broker.control.register import Register
from streamcluster_broker.errors import RefusedError
from streamcluster_broker.metadata import lineage
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.restore import RestoreRegister
from streamcluster_broker.metadata.state import broker_of
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.status import GiveUpPlan, OfflinePartition, RestorePlan

logger = logging.getLogger(__name__)


def _digest(facts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:16]


def _require_same(shown: str, now: str) -> None:
    if shown != now:
        raise RefusedError("the cluster has changed since the plan was shown; look again")


class Rescue:
    def __init__(
        self, runtime: Runtime, me: int, register: Register, membership: Membership, crew: Crew
    ) -> None:
        self._runtime = runtime
        self._me = me
        self._register = register
        self._membership = membership
        self._crew = crew

    def restore_if_safe(self) -> None:
        breach = self._register.breach
        if breach and breach.is_behind and not self._register.is_restoring and not self._absent():
            logger.warning("every broker has shown its copy; restoring the register from ours")
            self._register.restore(RestoreRegister(self._me))

    def restore_plan(self) -> RestorePlan:
        breach, state = self._register.breach, self._register.state
        if breach is None:
            raise RefusedError(self._register.problem or "the register needs no restoring")
        if breach.state.cluster_id not in ("", state.cluster_id):
            raise RefusedError(f"{self._register.problem}; empty it first, if that is meant")
        absent = self._absent()
        return RestorePlan(
            problem=self._register.problem,
            revision=state.revision,
            absent_brokers=absent,
            discards_fork=not breach.is_behind,
            digest=_digest((state.revision, absent, breach.is_behind)),
        )

    def restore(self, digest: str) -> None:
        plan = self.restore_plan()
        _require_same(digest, plan.digest)
        logger.warning("restoring the register on request", extra={"absent": plan.absent_brokers})
        self._register.restore(RestoreRegister(self._me, plan.absent_brokers))

    def give_up_plan(self, topic: str | None) -> GiveUpPlan:
        partitions = tuple(
            OfflinePartition(
                topic=found.topic.name,
                partition=found.index_in_topic,
                awaited_brokers=tuple(map(broker_of, found.awaited)),
                survivor=broker_of(found.election.winner) if found.election else None,
                end_offset=found.end_offset,
            )
            for found in self._stranded(topic)
        )
        return GiveUpPlan(partitions=partitions, digest=_digest(partitions))

    def give_up(self, topic: str | None, digest: str, done: Callable[[Outcome], None]) -> int:
        """Returns how many elections were proposed; `done` hears of each."""
        _require_same(digest, self.give_up_plan(topic).digest)
        elections = [found.election for found in self._stranded(topic) if found.election]
        for election in elections:
            fields = {"topic": election.topic, "partition": election.index}
            logger.warning("giving up what only absent brokers hold, on request", extra=fields)
            self._register.propose(election, done)
        return len(elections)

    def _stranded(self, topic: str | None) -> list[Leaderless]:
        state = self._register.state
        if topic is not None and topic not in state.topics:
            raise RefusedError(f"there is no topic {topic!r}")
        reports = self._membership.log_ends(self._runtime.now(), self._crew.log_ends())
        return [
            found
            for found in leaderless_partitions(state, reports)
            if found.awaited and topic in (None, found.topic.name)
        ]

    def _absent(self) -> tuple[int, ...]:
        """Brokers that have not, since the breach, shown a copy that ours grew out of."""
        assert self._register.breach
        state, since = self._register.state, self._register.breach.found_at
        answers = {b: self._membership.answer_since(b, since) for b in state.brokers}
        return tuple(
            broker
            for broker, answer in sorted(answers.items())
            if broker != self._me
            and not (answer and lineage.includes(state, answer.revision, answer.writer))
        )
