"""Changes to who is in the cluster, who is alive and who decides that."""

from itertools import cycle

from msgspec import Struct
from msgspec.structs import replace

from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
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
        broker = replace(
            self.broker,
            incarnation=before.incarnation + 1 if before else 1,
            first_producer_id=state.next_producer_id,
        )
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
        broker = state.brokers[self.broker]
        if broker.incarnation != self.incarnation:
            return _STALE
        state.brokers[broker.id] = replace(broker, fenced=True, retired=True)
        state.notices.pop(broker.id, None)
        remove_brokers(draft, [broker.id], Loss.NOTHING)
        if state.controller == broker.id:
            _appoint(draft, next((heir.id for heir in state.live_brokers()), NO_NODE))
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
        if state.controller_epoch != self.controller_epoch or state.brokers[self.author].retired:
            return _STALE
        if self.notice is not None:
            if state.notices.get(self.author) != self.notice:
                return _STALE
            state.notices.clear()
        if state.controller != self.author:
            _appoint(draft, self.author)
        for verdicts, fenced in ((self.lost, True), (self.heard, False)):
            for broker_id, incarnation in verdicts.items():
                broker = state.brokers[broker_id]
                if broker.incarnation == incarnation and not broker.retired:
                    state.brokers[broker_id] = replace(broker, fenced=fenced)
        remove_brokers(draft, [lost for lost in self.lost if not state.is_live(lost)], Loss.NOTHING)
        return DONE


class LeaveNotice(Struct, frozen=True):
    author: int

    def apply(self, draft: Draft) -> Outcome:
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


def _spread_over_shards(draft: Draft, broker: Broker) -> None:
    """Shards share the data folder, so giving a replica to another shard moves no data."""
    leaders, followers = cycle(broker.nodes()), cycle(broker.nodes())

    def edit(partition: Partition, _required: int) -> Partition:
        old = next((node for node in partition.replicas if broker_of(node) == broker.id), None)
        if old is None:
            return partition
        new = next(leaders if old == partition.replicas[0] else followers)

        def renamed(nodes: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(new if node == old else node for node in nodes)

        return replace(
            partition,
            replicas=renamed(partition.replicas),
            leader=new if partition.leader == old else partition.leader,
            isr=renamed(partition.isr),
            eligible=renamed(partition.eligible),
            suspects=renamed(partition.suspects),
        )

    revise_all(draft, edit)
