"""Simulated brokers in three racks, and connections on which a test sends requests of its own."""

from collections import deque

from streamcluster_broker.metadata.intent import SetIntent
from streamcluster_broker.status import Intent
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.frames import read_response, request_bytes
from streamcluster_wire.messages.offsets import (
    DeleteRecordsPartition,
    DeleteRecordsRequest,
    DeleteRecordsTopic,
)
from streamcluster_wire.records import build_batch
from tests.harness.requests import fetch_request, list_offsets_request, produce_request
from tests.simulation.scene import TOPIC, A, B, C, Scene
from tests.simulation.scheduler import Process

RACKS = {A: "a", B: "b", C: "c"}
WAIT = {"min_bytes": 1, "max_wait_ms": 500_000}


class Line:
    """One connection to one node."""

    def __init__(self, stage, node):
        self._stage = stage
        self._awaited = deque()
        self.answers = deque()
        server = stage.machines[node].processes[0]
        self.end, far = stage.network.connect(Process(stage.scheduler), server)
        self.end.session, far.session = self, server.shard.dispatcher.connect(far, "client")

    def send(self, request, version=None):
        api = API_BY_REQUEST[type(request)]
        version = api.max_version if version is None else version
        self._awaited.append((api, version))
        self.end.write(request_bytes(request, version, 0, None))

    def receive(self):
        self._stage.run_until(lambda: self.answers, "an answer")
        return self.answers.popleft()

    def call(self, request, version=None):
        self.send(request, version)
        return self.receive()

    def hold(self, request, seconds=0.05):
        """Send a request that must stay unanswered for now."""
        self.send(request)
        self._stage.run(seconds)
        assert not self.answers
        return self

    def received(self, buffer, start, end):
        while end - start >= 4:
            stop = start + 4 + int.from_bytes(buffer[start : start + 4])
            if stop > end:
                break
            frame = memoryview(bytes(buffer[start + 4 : stop]))
            self.answers.append(read_response(*self._awaited.popleft(), frame)[1])
            start = stop
        return start

    def drained(self):
        pass

    def closed(self):
        pass


class Stage(Scene):
    """The topic starts with one record, and A leads it."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        if self.reader:
            self.reader.stop()
            self.consumers.clear()
        assert not self.commit(SetIntent(Intent(racks=RACKS))).error
        self.run(0.1)

    def line(self, node=A):
        return Line(self, node)

    def id_of(self, topic):
        return self.store.state.topics[topic].id

    def add_topic(self, name, partitions=1, config=None):
        """On A alone."""
        self.create_topic(name, config, replication_factor=-1, assignments=((A,),) * partitions)
        last = partitions - 1
        self.run_until(lambda: (r := self.replica(name, last, A)) and r.leader, f"{name} to open")
        self.run(0.05)

    def put(self, topic, index, *values, key=None, timestamp_ms=None, **options):
        when = timestamp_ms or self.machines[A].processes[0].wall_ms()
        batch = build_batch([(key, value) for value in values], when, **options)
        request = produce_request(topic, self.id_of(topic), {index: bytes(batch)})
        assert not self.line().call(request).responses[0].partition_responses[0].error_code

    def fetch_request(self, offset, topic=TOPIC, **fields):
        return fetch_request(topic, self.id_of(topic), {0: offset}, **fields)

    def fetch(self, node, offset, version=None, **fields):
        return sole(self.line(node).call(self.fetch_request(offset, **fields), version))

    def look_up(self, timestamp, node=A, version=None, topic=TOPIC, **fields):
        request = list_offsets_request(topic, 0, timestamp)
        for name, value in fields.items():
            setattr(request, name, value)
        return self.line(node).call(request, version).topics[0].partitions[0]

    def delete(self, offset, node=A, **options):
        return deleted(self.line(node).call(delete_request(offset, **options)))


def sole(response):
    (topic,) = response.responses
    (result,) = topic.partitions
    return result


def delete_request(offset, topic=TOPIC, index=0, timeout_ms=30_000):
    wanted = DeleteRecordsPartition(partition_index=index, offset=offset)
    topics = [DeleteRecordsTopic(name=topic, partitions=[wanted])]
    return DeleteRecordsRequest(topics=topics, timeout_ms=timeout_ms)


def deleted(response):
    result = response.topics[0].partitions[0]
    return result.error_code, result.low_watermark
