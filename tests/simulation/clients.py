"""A producer and a consumer that speak Kafka's protocol to the shards, and check every answer."""

from collections import deque

from streamcluster_broker.metadata.state import NO_NODE, broker_of
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.batch import read_header
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.frames import read_response, request_bytes
from streamcluster_wire.records import build_batch, read_records
from tests.harness.requests import fetch_request, list_offsets_request, produce_request
from tests.simulation.invariants import marker_value, require
from tests.simulation.scheduler import Process

PATIENCE_SECONDS = 2.0
MAX_IN_FLIGHT = 5


class _Client:
    """Keeps one connection to whoever leads the partition, by some broker's metadata."""

    def __init__(self, cluster, topic: str, index: int) -> None:
        self.cluster = cluster
        self.process = Process(cluster.scheduler)
        self.topic, self.index = topic, index
        self.topic_id = cluster.store.state.topics[topic].id
        self.committed = cluster.invariants.committed[self.topic_id, index]
        self.epoch = -1
        self.end = None
        # A scenario may tie the client to one node, whatever the metadata says.
        self.pinned_to: int | None = None
        self.errors: list[int] = []
        self._awaited: deque = deque()
        self.process.call_soon(self._connect)

    def stop(self) -> None:
        self.process.alive = False

    def call(self, request, handle) -> None:
        api = API_BY_REQUEST[type(request)]
        timer = self.process.call_later(PATIENCE_SECONDS, self.end.close)
        self._awaited.append((api, handle, timer))
        self.end.write(request_bytes(request, api.max_version, 0, None))

    def give_up(self, error: int) -> None:
        self.errors.append(error)
        self.end.close()

    def received(self, buffer, start, end) -> int:
        while end - start >= 4 and self.end:
            stop = start + 4 + int.from_bytes(buffer[start : start + 4])
            if stop > end:
                break
            api, handle, timer = self._awaited.popleft()
            timer.cancel()
            handle(read_response(api, api.max_version, buffer[start + 4 : stop])[1])
            start = stop
        return start

    def drained(self) -> None:
        pass

    def closed(self) -> None:
        while self._awaited:
            self._awaited.pop()[2].cancel()
        self.end = None
        self.process.call_later(0.05 + self.cluster.chance.random() * 0.3, self._connect)

    def _find_leader(self) -> int:
        machine = self.cluster.chance.choice(self.cluster.machines)
        topic = machine.agent and machine.processes[0].shard.state.topics.get(self.topic)
        if not topic or topic.partitions[self.index].leader_epoch < self.epoch:
            return NO_NODE
        self.epoch = topic.partitions[self.index].leader_epoch
        return topic.partitions[self.index].leader

    def _connect(self) -> None:
        node = self._find_leader() if self.pinned_to is None else self.pinned_to
        server = node != NO_NODE and self.cluster.machines[broker_of(node)].process_of(node)
        if not server:
            self.closed()
            return
        self.end, far = self.cluster.network.connect(self.process, server)
        self.end.session, far.session = self, server.shard.dispatcher.connect(far, "client")
        self.connected()


class Producer(_Client):
    """Idempotent and pipelined. It sends a batch again until it is acknowledged."""

    def __init__(self, cluster, topic: str, index: int, acks: int = -1, padding: int = 0) -> None:
        super().__init__(cluster, topic, index)
        self._acks = acks
        self._padding = b"." * padding
        self._id = next(cluster.producer_ids)
        self._name = self._id
        self._sequence = self._made = 0
        self.unacknowledged: deque[tuple[list[bytes], bytes]] = deque()
        self.acknowledged: dict[bytes, int] = {}

    def send(
        self, count: int = 1, key: bytes | None = None, tombstone: bool = False
    ) -> list[bytes]:
        values = [b"%d-%d%s" % (self._name, self._made + n, self._padding) for n in range(count)]
        batch = build_batch(
            [(key, None if tombstone else value) for value in values],
            self.process.wall_ms(),
            producer_id=self._id,
            producer_epoch=0,
            base_sequence=self._sequence,
        )
        self._made += count
        self._sequence += count
        self.unacknowledged.append((values, bytes(batch)))
        if self.end:
            self._transmit(bytes(batch))
        return values

    def keep_sending(self, pause: float) -> None:
        chance = self.cluster.chance
        self._next = self.process.call_later(
            chance.random() * 2 * pause, lambda: self.keep_sending(pause)
        )
        for _ in range(min(chance.choice([1, 1, 3]), MAX_IN_FLIGHT - len(self.unacknowledged))):
            self.send(chance.randint(1, 3))

    def stop_sending(self) -> None:
        self._next.cancel()

    def connected(self) -> None:
        for _, batch in self.unacknowledged:
            self._transmit(batch)

    def _transmit(self, batch: bytes) -> None:
        request = produce_request(self.topic, self.topic_id, {self.index: batch}, self._acks, 1500)
        self.call(request, self._answered)

    def _answered(self, response) -> None:
        result = response.responses[0].partition_responses[0]
        promised = self._acks == -1 and not self.cluster.invariants.may_lose
        if result.error_code == ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER:
            require(not promised, "the log has lost part of a producer's sequence")
            self._id, self._sequence = next(self.cluster.producer_ids), 0
            self.unacknowledged.clear()
        if result.error_code:
            self.give_up(result.error_code)
            return
        values, _ = self.unacknowledged.popleft()
        base = result.base_offset
        self.acknowledged.update({value: base + n for n, value in enumerate(values)})
        self.cluster.counts["records acknowledged"] += len(values)
        if promised and not self.cluster.is_compacted(self.topic):
            stored = self.committed.values[base : base + len(values)]
            require(stored == values, f"{values[0][:20]!r} was acknowledged but is not committed")


class Consumer(_Client):
    def __init__(self, cluster, topic: str, index: int) -> None:
        super().__init__(cluster, topic, index)
        self.position = 0
        self._highest_watermark = 0

    def connected(self) -> None:
        request = list_offsets_request(self.topic, self.index, -1)
        request.topics[0].partitions[0].current_leader_epoch = self.epoch
        self.call(request, self._got_latest)

    def _got_latest(self, response) -> None:
        result = response.topics[0].partitions[0]
        if not result.error_code:
            self._note_watermark(result.offset)
        self._fetch()

    def _fetch(self) -> None:
        offsets, epoch = {self.index: self.position}, self.epoch
        request = fetch_request(
            self.topic, self.topic_id, offsets, epoch=epoch, min_bytes=1, max_wait_ms=1000
        )
        self.call(request, self._fetched)

    def _fetched(self, response) -> None:
        result = response.responses[0].partitions[0]
        if result.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
            self._start_over()
        elif result.error_code:
            self.give_up(result.error_code)
        else:
            self._read(result)
            self._fetch()

    def _start_over(self) -> None:
        def got_earliest(response) -> None:
            result = response.topics[0].partitions[0]
            if not result.error_code:
                self._promise(result.offset > self.position, "a position that was read is gone")
                self.position = result.offset
            self._fetch()

        request = list_offsets_request(self.topic, self.index, -2)
        request.topics[0].partitions[0].current_leader_epoch = self.epoch
        self.call(request, got_earliest)

    def _read(self, result) -> None:
        if result.high_watermark >= 0:
            self._note_watermark(result.high_watermark)
        data, at = memoryview(result.records), 0
        while at < len(data):
            info = read_header(data, at)
            if info.is_control:
                self._pass(info.base_offset, marker_value(info.base_offset))
            for record in read_records(data[at : at + info.size]):
                self._pass(record.offset, record.value)
            at += info.size

    def _pass(self, offset: int, value: bytes) -> None:
        if offset >= self.position:
            self._promise(offset == self.position, "the consumer was made to skip")
            committed = self.committed.values[offset : offset + 1]
            self._promise(committed == [value], "an uncommitted record was served")
            self.position = offset + 1

    def _note_watermark(self, offset: int) -> None:
        self._promise(offset >= self._highest_watermark, "a client saw the high watermark fall")
        self._highest_watermark = offset

    def _promise(self, holds: bool, problem: str) -> None:
        require(holds or self.cluster.invariants.may_lose, f"{self.topic}-{self.index}: {problem}")
