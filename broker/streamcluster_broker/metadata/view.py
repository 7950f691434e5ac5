"""The cluster as its operator sees it: which broker may stop, and whose disk may be given up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from streamcluster_broker.metadata.intent import recorded_intent
from streamcluster_broker.metadata.rebalancing import is_balanced, stranded
from streamcluster_broker.metadata.state import NO_NODE, ClusterState, Partition, broker_of
from streamcluster_broker.status import BrokerView, ClusterView, Obstacle, Obstacles

MAX_NAMED = 5


class _Found:
    """Counts partitions, and names the first few."""

    def __init__(self) -> None:
        self._count = 0
        self._first: list[Obstacle] = []

    def add(self, where: tuple[str, int], reason: str, nodes: Sequence[int] = ()) -> None:
        """In `reason`, {are} stands for the brokers of `nodes` and their verb."""
        self._count += 1
        if len(self._first) < MAX_NAMED:
            text = reason.format(are=_brokers_are(nodes)) if nodes else reason
            self._first.append(Obstacle(topic=where[0], partition=where[1], reason=text))

    def obstacles(self) -> Obstacles:
        return Obstacles(count=self._count, first=tuple(self._first))


def cluster_view(state: ClusterState, *, leaders_return: bool = True) -> ClusterView:
    """`leaders_return` is auto.leader.rebalance.enable: without it no leadership is awaited."""
    survey = _Survey(state, leaders_return)
    for name, topic in sorted(state.topics.items()):
        for index, partition in enumerate(topic.partitions):
            survey.take((name, index), partition, topic.required_isr(partition))
    stuck = _Found()
    for name, index, reason in stranded(state):
        stuck.add((name, index), reason)
    return ClusterView(
        cluster_id=state.cluster_id,
        revision=state.revision,
        controller=state.controller,
        format=state.format,
        intent=recorded_intent(state),
        brokers=tuple(map(survey.broker, sorted(state.brokers))),
        moves=survey.moves.obstacles(),
        balanced=is_balanced(state),
        stranded=stuck.obstacles(),
        under_replicated=survey.under_replicated,
        offline=survey.offline.obstacles(),
    )


class _Survey:
    def __init__(self, state: ClusterState, leaders_return: bool) -> None:
        self._state = state
        self._leaders_return = leaders_return
        self._live = {node for broker in state.live_brokers() for node in broker.nodes()}
        self.moves, self.offline = _Found(), _Found()
        self.under_replicated = 0
        # All of these are by broker.
        self._replicas: Counter[int] = Counter()
        self._leaders: Counter[int] = Counter()
        self._awaited: Counter[int] = Counter()
        self._catching_up: Counter[int] = Counter()
        self._blockers: dict[int, _Found] = defaultdict(_Found)
        self._warnings: dict[int, _Found] = defaultdict(_Found)
        self._sole: dict[int, _Found] = defaultdict(_Found)

    def take(self, where: tuple[str, int], partition: Partition, required: int) -> None:
        absent = [node for node in partition.replicas if node not in partition.isr]
        lagging = [node for node in absent if node not in partition.adding]
        self.under_replicated += partition.is_under_replicated
        for node in partition.replicas:
            self._replicas[broker_of(node)] += 1
        if partition.leader == NO_NODE:
            self._note_offline(where, partition)
        else:
            self._leaders[broker_of(partition.leader)] += 1
            for node in lagging:
                self._catching_up[broker_of(node)] += 1
        preferred = partition.replicas[0]
        if partition.target:
            self._note_move(where, partition)
        elif preferred != partition.leader and preferred in partition.isr:
            self._awaited[broker_of(preferred)] += self._leaders_return or partition.handing_back
        if len(partition.isr) <= required:
            self._note_stops(where, partition, required, lagging)
        self._note_sole_copies(where, partition)

    def broker(self, number: int) -> BrokerView:
        broker = self._state.brokers[number]
        return BrokerView(
            id=number,
            live=not broker.fenced,
            incarnation=broker.incarnation,
            disk_id=broker.disk_id,
            rack=self._state.rack_of(number),
            shards=broker.shards,
            max_format=broker.max_format,
            replicas=self._replicas[number],
            leaders=self._leaders[number],
            awaited_leaderships=self._awaited[number],
            catching_up=self._catching_up[number],
            stop_blockers=self._blockers[number].obstacles(),
            stop_warnings=self._warnings[number].obstacles(),
            sole_copies=self._sole[number].obstacles(),
        )

    def _note_stops(
        self, where: tuple[str, int], partition: Partition, required: int, lagging: list[int]
    ) -> None:
        """No member of the in-sync set can be spared. One outside it takes nothing away.

        Waiting helps while a replica lags, even if there are too few to spare one: with it in
        sync, the partition at least keeps a leader. A move helps if it ends with some to spare.
        """
        awaited = lagging
        if not awaited and len(partition.target) > required:
            awaited = [node for node in partition.target if node not in partition.isr]
        for node in partition.isr:
            if awaited:
                self._add_wait(self._blockers[broker_of(node)], where, awaited, "out of sync")
            else:
                reason = f"it needs all {required} of its replicas in sync to take writes"
                if len(partition.isr) == 1:
                    reason = f"broker {broker_of(node)} has its only replica"
                self._warnings[broker_of(node)].add(where, reason)

    def _note_sole_copies(self, where: tuple[str, int], partition: Partition) -> None:
        """Only an in-sync or eligible replica is known to hold all that was committed.

        Without a live one elsewhere, even a stale copy may turn out to be the best that is left.
        """
        holders = [node for node in partition.isr + partition.eligible if node in self._live]
        if len(holders) > 1:
            return
        for node in holders or partition.replicas:
            others = [other for other in partition.replicas if other != node]
            found = self._sole[broker_of(node)]
            if others:
                self._add_wait(found, where, others, "not known to hold it all")
            else:
                found.add(where, f"broker {broker_of(node)} has its only replica")

    def _note_move(self, where: tuple[str, int], partition: Partition) -> None:
        if awaited := [node for node in partition.target if node not in partition.isr]:
            self._add_wait(self.moves, where, awaited, "catching up")
        else:
            self.moves.add(where, "its old replicas are handing over")

    def _note_offline(self, where: tuple[str, int], partition: Partition) -> None:
        candidates = partition.eligible + partition.suspects or partition.replicas
        if down := self._down(candidates):
            self.offline.add(where, "{are} down", down)
        else:
            self.offline.add(where, "its replicas are comparing their logs")

    def _add_wait(self, found: _Found, where: tuple[str, int], nodes: list[int], how: str) -> None:
        if down := self._down(nodes):
            found.add(where, "{are} down", down)
        else:
            found.add(where, "{are} " + how, nodes)

    def _down(self, nodes: Iterable[int]) -> list[int]:
        return [node for node in nodes if node not in self._live]


def _brokers_are(nodes: Sequence[int]) -> str:
    *others, last = map(str, sorted(map(broker_of, nodes)))
    return f"brokers {', '.join(others)} and {last} are" if others else f"broker {last} is"
