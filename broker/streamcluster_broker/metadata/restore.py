"""Turns a broker's copy of the metadata into a register again."""

from msgspec import Struct
from msgspec.structs import replace

from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
from streamcluster_broker.metadata.state import NO_NODE, Partition, broker_of

# Past any number that a lost revision can have used.
EPOCH_JUMP = 1000
PRODUCER_ID_JUMP = 1 << 48


class RestoreRegister(Struct, frozen=True):
    """Later revisions may be lost, so no in-sync set is trusted: the longest log leads again."""

    author: int
    # Brokers that have not shown their copy, and that a person chose not to wait for.
    absent: tuple[int, ...] = ()

    def apply(self, draft: Draft) -> Outcome:
        state = draft.state
        for broker in (state.brokers[broker] for broker in self.absent):
            incarnation = broker.incarnation + EPOCH_JUMP
            state.brokers[broker.id] = replace(broker, incarnation=incarnation, fenced=True)
        for topic in list(state.topics.values()):
            partitions = tuple(map(self._distrusted, topic.partitions))
            state.topics[topic.name] = replace(topic, partitions=partitions)
        state.notices.clear()
        author = state.brokers.get(self.author)
        draft.set(
            controller=self.author if author and not author.retired else NO_NODE,
            controller_epoch=state.controller_epoch + EPOCH_JUMP,
            next_producer_id=state.next_producer_id + PRODUCER_ID_JUMP,
        )
        return DONE

    def _distrusted(self, partition: Partition) -> Partition:
        present = [node for node in partition.replicas if broker_of(node) not in self.absent]
        # An absent replica is still waited for if, as far as is known, it alone was whole.
        safe = partition.isr + partition.eligible
        suspects = present if any(node in present for node in safe) else partition.replicas
        return replace(
            partition,
            leader=NO_NODE,
            isr=(),
            eligible=(),
            suspects=tuple(suspects),
            leader_epoch=partition.leader_epoch + EPOCH_JUMP,
            version=partition.version + EPOCH_JUMP,
        )
