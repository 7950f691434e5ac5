"""Any requests to a simulated broker: nothing raises, no error is logged, and answers decode.

An input is a run of frames with a mark between them, in place of their lengths. One broker serves
many inputs, so that they meet the topics and groups that others left. Each input comes
twice: from a host that the ACLs allow everything, and from one that they allow little.
"""

import copy
import logging
import re
import struct
from contextlib import contextmanager

from streamcluster_broker.api.arrival import ANONYMOUS
from streamcluster_broker.metadata.acl_changes import CreateAcls
from streamcluster_broker.metadata.state import INTERNAL_TOPICS
from streamcluster_broker.metadata.topic_changes import CreateTopic
from streamcluster_wire.apis import API_BY_KEY
from streamcluster_wire.frames import read_response, request_bytes
from streamcluster_wire.layout import Array, Blob, Structure, lay_out
from streamcluster_wire.message import Fixed
from streamcluster_wire.messages.cluster import ApiVersionsRequest, FindCoordinatorRequest
from streamcluster_wire.records import build_batch
from tests.acl.grants import CLUSTER, GROUP, ID, allow
from tests.acl.grants import TOPIC as ANY_TOPIC
from tests.fuzz.decoders import REQUESTS
from tests.fuzz.inputs import mend_checksum
from tests.simulation.cluster import SimulatedCluster
from tests.simulation.scheduler import Process

BETWEEN_FRAMES = b"\xfe\xfd\xfc\xfb"
# Stands in for the base offset of every seed's batch, by which its checksum is found.
BATCH_MARK = b"A BATCH:"
INPUTS_PER_BROKER = 300
MOST_PARTITIONS = 40
TOPIC, TOPIC_ID = "t", b"the topic's uuid"
CONFIG = {
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
}
ACLS = (
    allow("all", CLUSTER, host="trusted"),
    *(allow("all", resource, "*", "trusted") for resource in (ANY_TOPIC, GROUP, ID)),
    *(allow("describe", resource, TOPIC) for resource in (ANY_TOPIC, GROUP, ID)),
)

# By field name: values that get a seed past the first checks of its handler.
_PLAUSIBLE = {
    "acks": -1,
    "resource_type": 2,
    "resource_type_filter": 2,
    "operation": 3,
    "permission_type": 3,
    "principal": "User:t",
    "endpoint_type": 1,
    "session_timeout_ms": 6000,
    "num_partitions": 1,
    "count": 2,
    "partition_max_bytes": 1000,
    "member_id": "",
    "timeout_ms": 1000,
    "transaction_timeout_ms": 1000,
}


def seeds() -> list[bytes]:
    made = []
    for cls, version in REQUESTS:
        frame = request_bytes(_plausible(lay_out(cls, version)), version, 1, "c")[4:]
        made.append(frame)
        if cls.__name__ != "DeleteTopicsRequest":
            made.append(frame + BETWEEN_FRAMES + frame)
    return made


def _plausible(shape, name="", default=None):
    if name in _PLAUSIBLE:
        return _PLAUSIBLE[name]
    match shape:
        case Fixed(format="16s"):
            return TOPIC_ID
        case Fixed():
            return default or 0
        case Blob(content="text"):
            return TOPIC
        case Blob(content="records"):
            return BATCH_MARK + build_batch([(b"k", b"v")], 1_700_000_000_000)[8:]
        case Blob():
            return b"data"
        case Array():
            return (
                [] if name == "assignments" and "Creat" in repr(shape) else [_plausible(shape.item)]
            )
        case Structure():
            fields = [field for field in shape.fields if field.shape]
            values = {f.name: _plausible(f.shape, f.name, f.default) for f in fields}
            if "Config" in shape.cls.__name__ and "value" in values:
                values |= {"name": "retention.ms", "value": "1000"}
            return shape.cls(**values)
    raise AssertionError(shape)


class _Errors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.seen: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.seen.append(self.format(record))


class _Client:
    def __init__(self) -> None:
        # API key and version, by correlation id.
        self.asked: list[tuple[int, int]] = []
        self.answered = -1

    def received(self, buffer, start, end) -> int:
        while end - start >= 8:
            size, number = struct.unpack_from(">ii", buffer, start)
            if start + 4 + size > end:
                break
            assert number > self.answered, "answers came out of order"
            self.answered = number
            key, version = self.asked[number]
            api = API_BY_KEY[key]
            if not api.min_version <= version <= api.max_version:
                assert api.request is ApiVersionsRequest
                version = 0
            read_response(api, version, buffer[start + 4 : start + 4 + size])
            start += 4 + size
        return start

    def closed(self) -> None:
        pass


class Broker:
    def __init__(self) -> None:
        cluster = self._cluster = SimulatedCluster(brokers=1, config=CONFIG)
        cluster.scheduler.after_step = lambda _: None
        cluster.authorization = "acl"
        cluster.start()
        assert not cluster.commit(CreateAcls({ANONYMOUS: ACLS})).error
        assert not cluster.commit(CreateTopic(name=TOPIC, topic_id=TOPIC_ID, **_ONE_REPLICA)).error
        self._process = cluster.machines[0].processes[0]
        self.shard = self._process.shard
        self._inputs = 0
        for key_type in (0, 1):
            self.serve(request_bytes(FindCoordinatorRequest(key_type=key_type), 1, 0, None)[4:])
        cluster.run(1)
        assert INTERNAL_TOPICS.issubset(cluster.store.state.topics)

    def is_worn(self) -> bool:
        topics = self._cluster.store.state.topics
        return (
            self._inputs >= INPUTS_PER_BROKER
            or TOPIC not in topics
            or self._cluster.store.state.acls.get(ANONYMOUS) != ACLS
            or sum(len(topic.partitions) for topic in topics.values()) > MOST_PARTITIONS
        )

    def serve(self, data: bytes) -> None:
        client, frames = _Client(), []
        for number, piece in enumerate(data.split(BETWEEN_FRAMES)):
            frame = bytearray(piece.ljust(10, b"\0"))
            frame[4:8] = number.to_bytes(4)
            for mark in re.finditer(BATCH_MARK, piece):
                mend_checksum(frame, mark.start())
                frame[mark.start() : mark.end()] = bytes(len(BATCH_MARK))
            client.asked.append(struct.unpack_from(">hh", frame))
            frames.append(len(frame).to_bytes(4) + frame)
        self.exchange(client, frames)

    def exchange(self, client, frames: list[bytes]) -> None:
        self._inputs += 1
        self._converse(copy.deepcopy(client), frames, "doubted")
        self._converse(client, frames, "trusted")

    def _converse(self, client, frames: list[bytes], host: str) -> None:
        cluster = self._cluster
        ours, theirs = cluster.network.connect(Process(cluster.scheduler), self._process)
        ours.session, theirs.session = client, self.shard.dispatcher.connect(theirs, host)
        for frame in frames:
            ours.write(frame)
        cluster.run(0.05)
        ours.close()
        cluster.run(0.002)
        assert not cluster.machines[0].exits
        assert not self._process.shard.dispatcher.connections


_ONE_REPLICA = {"partitions": 1, "replication_factor": 1, "default_min_isr": 1}
_broker: Broker | None = None


def check(data: bytes) -> None:
    with with_broker() as broker:
        broker.serve(data)


@contextmanager
def with_broker():
    """Fails if the broker logs an error meanwhile."""
    global _broker
    errors, logger = _Errors(), logging.getLogger("streamcluster_broker")
    logger.addHandler(errors)
    try:
        broker, _broker = _broker, None
        if broker is None or broker.is_worn():
            broker = Broker()
        yield broker
        _broker = broker
    finally:
        logger.removeHandler(errors)
    assert not errors.seen, errors.seen[0]
