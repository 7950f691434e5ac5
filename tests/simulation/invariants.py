"""What must hold after every step. The record of what is committed is kept here, apart from the
brokers, and logs are compared with it straight from the disks."""

from collections import defaultdict

from streamcluster_broker.metadata.restore import EPOCH_JUMP
from streamcluster_broker.metadata.state import broker_of
from streamcluster_broker.storage.layout import data_path
from streamcluster_wire.batch import read_header
from streamcluster_wire.records import read_records


class ViolationError(AssertionError):
    pass


def require(holds: object, problem: str) -> None:
    if not holds:
        raise ViolationError(problem)


def stored_bytes(disk, log, first_segment: int = 0) -> bytes:
    segments = log.segments[first_segment:]
    files = ((disk.find(data_path(log.folder, s)).data, s.size) for s in segments if s.size)
    return b"".join(data[:size] for data, size in files)


def marker_value(offset: int) -> bytes:
    """Stands among the values for a transaction's marker."""
    return b"the marker at %d" % offset


class Committed:
    """Every batch of one partition that any leader has ever committed."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.position_of = {0: 0}
        self.values: list[bytes] = []

    def is_held_by(self, disk, log) -> bool:
        start = self.position_of.get(log.segments[0].base_offset)
        return start is not None and stored_bytes(disk, log).startswith(self.data[start:])

    def extend(self, disk, log, offset: int) -> None:
        first = sum(segment.base_offset <= len(self.values) for segment in log.segments) - 1
        start = self.position_of[log.segments[first].base_offset]
        new = memoryview(stored_bytes(disk, log, first))[len(self.data) - start :]
        while len(self.values) < offset:
            info = read_header(new)
            size = info.size
            if info.is_control:
                require(info.base_offset == len(self.values), f"a gap before a marker: {info}")
                self.values.append(marker_value(info.base_offset))
            for record in read_records(new[:size]):
                require(record.offset == len(self.values), f"a gap before offset {record.offset}")
                self.values.append(record.value)
            self.data += new[:size]
            self.position_of[len(self.values)] = len(self.data)
            new = new[size:]

    def drop_last_batch(self) -> None:
        self.position_of.popitem()
        offset, position = next(reversed(self.position_of.items()))
        del self.values[offset:], self.data[position:]


class Invariants:
    def __init__(self, cluster) -> None:
        self._cluster = cluster
        self._leaders: dict[tuple, object] = {}
        self._seen: dict[object, tuple] = {}
        self._register = None
        self.committed: dict[tuple[bytes, int], Committed] = defaultdict(Committed)
        # Set once as many replicas as the minimum ISR have lost data, which voids the promise.
        self.may_lose = False
        # Each is given the broker's process that has just taken a step.
        self.further_checks: list = []

    def after_step(self, process) -> None:
        state = self._cluster.store.state
        if state is not self._register:
            before, self._register = self._register, state
            if before and not self._cluster.register_is_forged:
                self._check_moves(before, state)
                self._check_incarnations(before, state)
            for topic in state.topics.values():
                for index in range(len(topic.partitions)):
                    self._check_safe_replicas(topic.name, index)
        if process.shard and process.alive:
            for replica in process.shard.replicas.replicas.values():
                if log := replica.log:
                    leader = replica.leader
                    now = (leader, leader and log.high_watermark, log.generation, log.start_offset)
                    if now != self._seen.get(replica):
                        self._check(replica, self._seen.get(replica))
                        self._seen[replica] = now
            for check in self.further_checks:
                check(process)

    def _check_moves(self, before, state) -> None:
        for name, topic in state.topics.items():
            earlier = before.topics.get(name)
            if earlier is None or earlier.id != topic.id:
                continue
            for then, now in zip(earlier.partitions, topic.partitions, strict=False):
                staying = set(map(broker_of, now.replicas))
                if now.leader_epoch < then.leader_epoch + EPOCH_JUMP // 2 and any(
                    broker_of(node) not in staying for node in then.isr
                ):
                    self._cluster.counts["replicas moved"] += 1
                    # The same revision may have fenced or doubted some of them.
                    copies = len(now.isr + now.eligible + now.suspects)
                    require(copies >= topic.required_isr(now), f"a move left too few copies: {now}")

    def _check_incarnations(self, before, state) -> None:
        for broker in state.brokers.values():
            started = broker.id, broker.incarnation
            if broker.id not in before.brokers and broker.id in before.forgotten:
                self._cluster.counts["forgotten brokers returned"] += 1
                require(broker.incarnation > before.forgotten[broker.id], f"{started} ran before")

    def _check(self, replica, before: tuple | None) -> None:
        leader, log, key = replica.leader, replica.log, (replica.topic.id, replica.index)
        where = f"{replica.topic.name}-{replica.index} on node {replica.host.node_id}"
        if leader:
            first = self._leaders.setdefault((*key, leader.epoch), leader)
            require(first is leader or self.may_lose, f"{where}: two leaders in one epoch")
            if before and before[0] is leader:
                require(log.high_watermark >= before[1], f"{where}: the high watermark fell")
            committed, disk = self.committed[key], self._disk_of(replica.host.node_id)
            commits = log.high_watermark > len(committed.values) and not log.config.compact
            if commits and self._holds(committed, disk, log, f"{where} commits on another log"):
                committed.extend(disk, log, log.high_watermark)
        self._check_safe_replicas(replica.topic.name, replica.index)

    def _check_safe_replicas(self, name: str, index: int) -> None:
        topic = self._cluster.store.state.topics.get(name)
        if topic is None or index >= len(topic.partitions) or self._cluster.register_is_forged:
            return
        partition, committed = topic.partitions[index], self.committed[topic.id, index]
        for node in partition.isr + partition.eligible:
            replica = self._cluster.replica(name, index, node)
            log = replica and replica.topic.id == topic.id and replica.log
            if log and not log.truncations and not log.config.compact:
                problem = (
                    f"{name}-{index} on node {node} counts as whole, but lacks what is committed"
                )
                self._holds(committed, self._disk_of(node), log, problem)

    def _holds(self, committed: Committed, disk, log, problem: str) -> bool:
        while log.folder not in disk.damaged and not committed.is_held_by(disk, log):
            require(self.may_lose, problem)
            if log.segments[0].base_offset not in committed.position_of:
                return False
            self._cluster.counts["batches given up"] += 1
            committed.drop_last_batch()
        return True

    def _disk_of(self, node: int):
        return self._cluster.machines[broker_of(node)].disk
