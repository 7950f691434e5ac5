"""Changes to who is in the cluster, who is alive and who decides that."""

from itertools import cycle

from msgspec import Struct
from msgspec.structs import replace

from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
from streamcluster_broker.metadata.moves import renamed
from streamcluster_broker.metadata.partitions import Loss, remove_brokers, revise_all
from streamcluster_broker.metadata.state import (
    NO_NODE,
    PRODUCER_IDS_PER_SHARD,
    Broker,
    Partition,
    broker_of,
)
from streamcluster_wire.errors import ErrorCode

_STALE = Outcome(ErrorCode.STALE_CONTROLLER_EPOCH, "the cluster has moved on")


class ReserveProducerIds(Struct, tag=True, frozen=True):
    """Yields the first id of another block for one shard."""

    def apply(self, draft: Draft) -> Outcome:
        first = draft.state.next_producer_id
        draft.set(next_producer_id=first + PRODUCER_IDS_PER_SHARD)
        return Outcome(value=first)


class FoundCluster(Struct, frozen=True):
    cluster_id: str
    founders: int
    # The newest that every founder supports.
    format: int

    def apply(self, draft: Draft) -> Outcome:
        if not draft.state.cluster_id:
            draft.set(cluster_id=self.cluster_id, founders=self.founders, format=self.format)
        return DONE


class RegisterBroker(Struct, frozen=True):
    """Starts a new incarnation, which is the outcome's value."""

    broker: Broker
    # The disk has served in this cluster before.
    used_disk: bool
    # The incarnation that last flushed everything and stopped.
    clean_incarnation: int | None

    def apply(self, draft: Draft) -> Outcome:
        state = draft.state
        if not state.cluster_id:
            return Outcome(
                ErrorCode.BROKER_NOT_AVAILABLE,
                "a new cluster forms only once every broker is up with an empty disk",
            )
        before = state.brokers.get(self.broker.id)
        if before and before.disk_id != self.broker.disk_id and self.used_disk:
            return Outcome(
                ErrorCode.INVALID_REGISTRATION,
                f"this disk ({self.broker.disk_id}) was replaced by {before.disk_id}, so its data "
                "is stale: bring that disk back, or start with an empty one",
            )
        last = before.incarnation if before else state.forgotten.get(self.broker.id, 0)
        broker = replace(
            self.broker, incarnation=last + 1, first_producer_id=state.next_producer_id
        )
        if not before and state.topics:
            draft.set(unfilled=tuple(sorted({*state.unfilled, broker.id})))
        state.brokers[broker.id] = broker
        state.notices.pop(broker.id, None)
        draft.set(next_producer_id=state.next_producer_id + broker.shards * PRODUCER_IDS_PER_SHARD)
        if state.controller == NO_NODE:
            _appoint(draft, broker.id)
        if before:
            remove_brokers(draft, [broker.id], self._loss_since(before))
            if before.shards != broker.shards:
                _spread_over_shards(draft, broker)
        return Outcome(value=broker.incarnation)

    def _loss_since(self, before: Broker) -> Loss:
        if before.disk_id != self.broker.disk_id:
            return Loss.EVERYTHING
        return Loss.NOTHING if self.clean_incarnation == before.incarnation else Loss.UNFLUSHED


class RetireBroker(Struct, frozen=True):
    """A broker that is stopping hands over all that it leads."""

    broker: int
    incarnation: int

    def apply(self, draft: Draft) -> Outcome:
        state = draft.state
        broker = state.brokers.get(self.broker)
        if broker is None or broker.incarnation != self.incarnation:
            return _STALE
        state.brokers[broker.id] = replace(broker, fenced=True, retired=True)
        state.notices.pop(broker.id, None)
        remove_brokers(draft, [broker.id], Loss.NOTHING)
        _relieve(draft, broker.id)
        return DONE


class ForgetBroker(Struct, frozen=True):
    """Unregisters a broker that has left. Should it return, with any disk, it joins as new."""

    broker: int

    def apply(self, draft: Draft) -> Outcome:
        state = draft.state
        broker = state.brokers.get(self.broker)
        if broker is None:
            return DONE
        held = sum(
            broker_of(node) == broker.id
            for topic in state.topics.values()
            for partition in topic.partitions
            for node in partition.replicas
        )
        for is_so, fault in (
            (state.is_wanted(broker.id), "is still wanted"),
            (held, f"still holds {held} replica(s)"),
            (not broker.fenced, "is still live"),
            (len(state.brokers) == 1, "is the only one"),
        ):
            if is_so:
                return Outcome(ErrorCode.INVALID_REQUEST, f"broker {broker.id} {fault}")
        del state.brokers[broker.id]
        state.notices.pop(broker.id, None)
        settings = state.dynamic_config.items()
        draft.set(
            founders=min(state.founders, len(state.brokers)),
            forgotten=state.forgotten | {broker.id: broker.incarnation},
            unfilled=tuple(other for other in state.unfilled if other != broker.id),
            dynamic_config={n: own for n, own in settings if n < 0 or broker_of(n) != broker.id},
        )
        _relieve(draft, broker.id)
        return DONE


class SetLiveness(Struct, frozen=True):
    """A controller's verdict. The author becomes controller if it is not yet."""

    author: int
    # The verdict is void if anyone else has taken over since.
    controller_epoch: int
    # Incarnations by broker. A broker that has restarted since is left alone.
    lost: dict[int, int]
    heard: dict[int, int]
    # For an author that hears no majority: its notice, which must still stand unanswered.
    notice: int | None = None

    def apply(self, draft: Draft) -> Outcome:
        state = draft.state
        author = state.brokers.get(self.author)
        if state.controller_epoch != self.controller_epoch or author is None or author.retired:
            return _STALE
        if self.notice is not None:
            if state.notices.get(self.author) != self.notice:
                return _STALE
            state.notices.clear()
        if state.controller != self.author:
            _appoint(draft, self.author)
        for verdicts, fenced in ((self.lost, True), (self.heard, False)):
            for broker_id, incarnation in verdicts.items():
                broker = state.brokers.get(broker_id)
                if broker and broker.incarnation == incarnation and not broker.retired:
                    state.brokers[broker_id] = replace(broker, fenced=fenced)
        remove_brokers(draft, [lost for lost in self.lost if not state.is_live(lost)], Loss.NOTHING)
        return DONE


class LeaveNotice(Struct, frozen=True):
    author: int

    def apply(self, draft: Draft) -> Outcome:
        if self.author in draft.state.brokers:
            draft.state.notices.setdefault(self.author, draft.base.revision + 1)
        return DONE


class AnswerNotices(Struct, frozen=True):
    authors: tuple[int, ...]

    def apply(self, draft: Draft) -> Outcome:
        for author in self.authors:
            draft.state.notices.pop(author, None)
        return DONE


def _appoint(draft: Draft, controller: int) -> None:
    draft.set(controller=controller, controller_epoch=draft.state.controller_epoch + 1)


def _relieve(draft: Draft, broker: int) -> None:
    if draft.state.controller == broker:
        _appoint(draft, next((heir.id for heir in draft.state.live_brokers()), NO_NODE))


def _spread_over_shards(draft: Draft, broker: Broker) -> None:
    leaders, followers = cycle(broker.nodes()), cycle(broker.nodes())

    def edit(partition: Partition, _required: int) -> Partition:
        old = next((node for node in partition.replicas if broker_of(node) == broker.id), None)
        if old is None:
            return partition
        return renamed(partition, old, next(leaders if old == partition.goal[0] else followers))

    revise_all(draft, edit)
