"""The contract of drivers/base.py, which every driver keeps, against real brokers."""

import asyncio
import errno
import os
import socket
from collections import defaultdict
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from streamcluster_bench.drivers import load_driver, patience
from streamcluster_bench.drivers.base import ClientError, Source
from streamcluster_bench.plan import make_plan, parse_addresses
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_broker.storage.files import OsFileSystem
from streamcluster_client import Column, Partition
from streamcluster_client.parsing import parse
from streamcluster_wire.batch import read_header
from streamcluster_wire.compression import Compression
from tests.groups.admin import Admin
from tests.harness.cluster import PATIENCE_SECONDS, LocalCluster

CLIENTS = ["columnar", "native", "aiokafka", "aiokafka-batch", "librdkafka"]
PARTITIONS = 2

every_driver = pytest.mark.parametrize("name", [*CLIENTS, "disk"])
every_client = pytest.mark.parametrize("name", CLIENTS)
# aiokafka-batch has aiokafka's consumer.
every_consumer = pytest.mark.parametrize(
    "name", ["columnar", "native", "aiokafka", "librdkafka", "disk"]
)
every_member = pytest.mark.parametrize("name", ["columnar", "aiokafka", "librdkafka"])
disk_only = pytest.mark.parametrize("name", ["disk"])


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drivers")
    with LocalCluster(folder, 1, config={"group.initial.rebalance.delay.ms": 0}) as cluster:
        yield cluster.start_all()


class Rig:
    """One driver on one topic."""

    def __init__(self, name, broker, topic, folder, stack):
        self.driver = load_driver(name)
        self.name, self.broker, self.topic, self.stack = name, broker, topic, stack
        self.folder = folder
        self.plan = replace(
            make_plan(BenchmarkSpec(bootstrap_servers=broker.bootstrap)),
            partitions=PARTITIONS,
            record_size=100,
            topic_config={},
            fetch_wait=0.05,
            folder=str(folder),
        )

    def create(self, config=None, **changes):
        self.plan = replace(self.plan, topic_config=config or {}, **changes)
        if self.name != "disk":
            self.topic_id = self.broker.create_topic(self.topic, PARTITIONS, config=config)

    async def started(self, client):
        self.stack.push_async_callback(client.stop)
        await client.start()
        return client

    async def producer(self):
        return await self.started(self.driver.producer(self.plan, self.topic))

    async def consumer(self, offsets, group=None):
        source = Source(self.topic, group, offsets)
        return await self.started(self.driver.consumer(self.plan, source))

    def segments(self, partition):
        if self.name == "disk":
            return sorted(self.folder.glob(f"*/*-{partition}/*.log"))
        return sorted(self.broker.folder.path.rglob(f"{self.topic_id.hex()}-{partition}/*.log"))

    def stored(self, partition):
        return memoryview(b"".join(each.read_bytes() for each in self.segments(partition)))


@pytest.fixture
async def rig(name, broker, topic, tmp_path):
    async with AsyncExitStack() as stack:
        yield Rig(name, broker, topic, tmp_path, stack)


def rows(start, end):
    return [b"%0100d" % number for number in range(start, end)]


def send(producer, partition, values, keys=None):
    """The future of its answer. The values are overwritten at once, as the load does."""
    answer = asyncio.get_running_loop().create_future()
    packed = Column.of(values)
    data = bytearray(packed.data)
    column = Column(data, packed.starts, packed.sizes)
    producer.send(partition, keys and Column.of(keys), column, answer.set_result)
    data[:] = bytes(len(data))
    return answer


async def read(consumer, count, most_per_poll=None):
    found = defaultdict(list)
    async with asyncio.timeout(PATIENCE_SECONDS):
        while sum(map(len, found.values())) < count:
            fetched = await consumer.poll()
            assert sum(len(each.offsets) for each in fetched) <= (most_per_poll or count)
            for each in fetched:
                found[each.partition.number] += zip(each.offsets.tolist(), each.values, strict=True)
    return found


@every_driver
async def test_records_keep_their_partition_order_and_keys(rig):
    rig.create(batch_size=2_000)
    producer = await rig.producer()
    keys = [b"key-%d" % number for number in range(500)]
    answers = []
    for at in range(0, 500, 10):
        answers.append(send(producer, 0, rows(at, at + 10), keys[at : at + 10]))
        answers.append(send(producer, 1, rows(500 + at, 510 + at)))
    assert await asyncio.gather(*answers) == [None] * 100

    consumer = await rig.consumer({0: 0, 1: 495})
    assert await read(consumer, 505) == {
        0: list(enumerate(rows(0, 500))),
        1: list(enumerate(rows(995, 1000), 495)),
    }
    assert consumer.assignment() == {0, 1}
    for partition, expected in enumerate([keys, [None] * 500]):
        log = rig.stored(partition)
        assert parse(Partition(rig.topic, partition), log, 0, 1 << 20)[0].keys.to_list() == expected
        assert read_header(log).size <= 2_000
        assert read_header(log).producer_id >= 0


@every_driver
@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
async def test_each_codec_reaches_the_log(rig, codec):
    rig.create(compression=codec, acks="1", idempotent=False)
    assert await send(await rig.producer(), 0, rows(0, 50)) is None
    header = read_header(rig.stored(0))
    assert (header.compression, header.producer_id) == (Compression[codec.upper()], -1)
    assert await read(await rig.consumer({0: 0}), 50) == {0: list(enumerate(rows(0, 50)))}


@every_driver
async def test_a_record_of_16_mib_passes(rig):
    value = os.urandom(16 << 20)
    rig.create({"max.message.bytes": str(17 << 20)}, record_size=len(value))
    assert await send(await rig.producer(), 0, [value]) is None
    arrived = await read(await rig.consumer({0: 0}), 1) == {0: [(0, value)]}
    rig.segments(0)[0].write_bytes(b"")  # pytest keeps its folders
    assert arrived


@every_driver
async def test_a_refused_send_is_answered_with_the_errors_name(rig):
    rig.create({"max.message.bytes": "1000"}, record_size=2_000, acks="1", idempotent=False)
    producer = await rig.producer()
    refusal = await send(producer, 0, [bytes(2_000)])
    assert "TOOLARGE" in refusal.upper().replace("_", "")
    assert await send(producer, 0, rows(0, 1)) is None


@every_consumer
async def test_a_paused_consumer_gives_nothing_and_then_misses_nothing(rig):
    rig.create(poll_records=7)
    producer, consumer = await rig.producer(), await rig.consumer({0: 0})
    await send(producer, 0, rows(0, 20))
    most = 40 if "pollRecords" in rig.driver.unused(rig.plan) else 7
    first = (await read(consumer, 7, most))[0]
    consumer.pause()
    await send(producer, 0, rows(20, 40))
    assert await consumer.poll() == []
    consumer.resume()
    rest = (await read(consumer, 40 - len(first), most))[0]
    assert first + rest == list(enumerate(rows(0, 40)))


@every_member
async def test_a_group_member_starts_at_the_beginning_and_commits(rig):
    rig.create(commit_interval=0.05)
    producer = await rig.producer()
    await asyncio.gather(send(producer, 0, rows(0, 3)), send(producer, 1, rows(3, 5)))
    consumer = await rig.consumer(None, group=rig.topic)
    assert await read(consumer, 5) == {0: [*enumerate(rows(0, 3))], 1: [*enumerate(rows(3, 5))]}
    assert consumer.assignment() == {0, 1}
    admin = Admin(rig.broker.bootstrap)
    async with asyncio.timeout(PATIENCE_SECONDS):
        while admin.committed(rig.topic) != [3, 2]:
            await consumer.poll()


@every_client
async def test_a_missing_topic_is_an_error_and_is_not_created(rig, monkeypatch):
    monkeypatch.setattr(patience, "START_SECONDS", 0.3)
    monkeypatch.setattr(patience, "PRODUCE_TIMEOUT_MS", 300)
    with pytest.raises((ClientError, TimeoutError)):
        await asyncio.wait_for(rig.producer(), 1)
    assert rig.topic not in [each.name for each in rig.broker.metadata().topics]


@every_client
async def test_clients_stop_after_a_start_that_failed_or_was_cancelled(rig):
    tasks = asyncio.all_tasks()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        plan = replace(rig.plan, addresses=parse_addresses(f"127.0.0.1:{closed.getsockname()[1]}"))

        async def fail(client):
            with pytest.raises((ClientError, TimeoutError)):
                await asyncio.wait_for(client.start(), 0.2)
            await client.stop()

        source = Source(rig.topic, rig.topic, None)
        clients = rig.driver.producer(plan, rig.topic), rig.driver.consumer(plan, source)
        await asyncio.gather(*map(fail, clients))
    assert asyncio.all_tasks() == tasks


async def test_producers_stop_and_answer_when_the_cluster_has_gone(tmp_path):
    with LocalCluster(tmp_path, 1) as doomed:
        doomed.start_all().create_topic("gone")
        plan = make_plan(BenchmarkSpec(bootstrap_servers=doomed.bootstrap))
        producers = [load_driver(name).producer(plan, "gone") for name in CLIENTS]
        await asyncio.gather(*(each.start() for each in producers))
        doomed.kill(0)
        answers = [send(each, 0, rows(0, 5)) for each in producers]
        await asyncio.sleep(0.2)
        stopping = asyncio.gather(*(each.stop() for each in producers))
        await asyncio.wait_for(stopping, PATIENCE_SECONDS / 2)
        assert all(await asyncio.wait_for(asyncio.gather(*answers), PATIENCE_SECONDS))


@disk_only
async def test_disk_answers_after_one_shared_flush(rig, monkeypatch):
    rig.create({"flush.messages": "1"})
    producer = await rig.producer()
    await send(producer, 0, rows(0, 1))
    answers, answered_at_flush, sync = [], [], OsFileSystem.sync

    def watched(files, fd):
        answered_at_flush.append(sum(answer.done() for answer in answers))
        sync(files, fd)

    monkeypatch.setattr(OsFileSystem, "sync", watched)
    answers += [send(producer, 0, rows(0, 10)) for _ in range(20)]
    assert await asyncio.gather(*answers) == [None] * 20
    assert answered_at_flush[0] == 0
    assert len(answered_at_flush) < 4


@disk_only
async def test_disk_rolls_segments_and_reads_across_them(rig):
    rig.create({"segment.bytes": str(1 << 20)})
    producer = await rig.producer()
    for at in range(0, 30_000, 1_000):
        assert await send(producer, 0, rows(at, at + 1_000)) is None
    assert len(rig.segments(0)) == 4
    assert await read(await rig.consumer({0: 0}), 30_000) == {0: [*enumerate(rows(0, 30_000))]}


@disk_only
async def test_a_full_disk_is_named(rig, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    rig.create()
    monkeypatch.setattr(OsFileSystem, "pwrite", refuse)
    assert await send(await rig.producer(), 0, rows(0, 1)) == "DISK_FULL"


@disk_only
async def test_disk_refuses_a_topic_setting_as_a_broker_would(rig):
    rig.create({"segment.byte": "1"})
    with pytest.raises(ClientError, match=r"Unknown topic config name.*segment\.bytes"):
        await rig.producer()
