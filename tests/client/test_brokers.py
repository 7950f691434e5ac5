"""The client against running brokers."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import uvloop

from streamcluster_client import Cluster, Consumer, KafkaError, Partition, Producer, fetcher, lane
from streamcluster_client import cluster as cluster_module
from streamcluster_client.connection import Connection
from streamcluster_wire.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from streamcluster_wire.messages.produce import ProduceRequest
from streamcluster_wire.messages.topics import CreatePartitionsRequest, CreatePartitionsTopic
from tests.client.helpers import create, numbers_in, read, until
from tests.client.scenarios import QUICK, Scenarios


class TestOurBrokers(Scenarios):
    pass


@pytest.fixture
def requests(monkeypatch):
    """Every request that is written, with its address."""
    written, write = [], Connection._write

    def spy(self, request, *rest):
        written.append((self.address, request))
        write(self, request, *rest)

    monkeypatch.setattr(Connection, "_write", spy)
    return lambda kind: [each for each in written if isinstance(each[1], kind)]


@pytest.mark.parametrize("acks", [0, "all"])
@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_large_batches_on_either_loop(bootstrap, topic, run, acks):
    rows = np.random.default_rng(0).integers(0, 256, (20, 300_000), np.uint8)

    async def main():
        await create(bootstrap, topic)
        # Nothing can shrink these, and a full batch must still fit the broker's limit.
        async with Producer(bootstrap, acks=acks, compression="lz4", buffer_size=1000) as producer:
            await (await producer.send(topic, rows))
        async with Consumer(bootstrap, [topic], partition_fetch_size=1000) as consumer:
            return await read(consumer, 20)

    assert [row for each in run(main()) for row in each.values] == [bytes(row) for row in rows]


async def test_one_turn_is_one_request_for_each_broker(bootstrap, topic, requests):
    await create(bootstrap, topic, 12)
    async with Producer(bootstrap, linger=0) as producer:
        assert await producer.partitions(topic) == 12
        await asyncio.gather(
            *(producer.send_nowait(topic, [b"x"], partition=n % 12) for n in range(120))
        )
    addresses = [address for address, _ in requests(ProduceRequest)]
    assert len(addresses) == len(set(addresses)) > 1


async def test_null_keys_fill_one_batch_after_another(bootstrap, topic):
    await create(bootstrap, topic, 4)
    async with Producer(bootstrap, batch_size=1000, linger=100) as producer:
        delivery = await producer.send(topic, np.zeros((32, 100), np.uint8))
        await producer.flush()
    runs = delivery.result().partitions
    assert sorted(np.bincount(runs)) == [8, 8, 8, 8]
    assert np.count_nonzero(np.diff(runs)) == 3


async def test_an_unread_consumer_stops_fetching(bootstrap, topic, requests):
    await create(bootstrap, topic)
    async with Producer(bootstrap, batch_size=100) as producer:
        await producer.send(topic, np.arange(40))
    async with Consumer(bootstrap, [topic], partition_fetch_size=1) as consumer:
        await until(lambda: len(requests(FetchRequest)) >= 2)
        await asyncio.sleep(0.2)
        assert len(requests(FetchRequest)) == 2
        assert numbers_in(await read(consumer, 40)) == list(range(40))


async def test_new_partitions_are_written_and_read(bootstrap, topic, monkeypatch):
    monkeypatch.setattr(cluster_module, "METADATA_MAX_AGE", 0.05)
    await create(bootstrap, topic)
    async with (
        Producer(bootstrap) as producer,
        Consumer(bootstrap, [topic], group=topic, **QUICK) as member,
        Consumer(bootstrap, [topic]) as loner,
    ):
        await producer.partitions(topic)
        await until(member.assignment)
        grown = [CreatePartitionsTopic(name=topic, count=2, assignments=None)]
        await producer.cluster.call(CreatePartitionsRequest(topics=grown, timeout_ms=25_000))
        await until(lambda: producer.cluster.metadata.partition_counts[topic] == 2)
        await producer.send(topic, np.array([5]), partition=1)
        assert numbers_in(await read(member, 1)) == numbers_in(await read(loner, 1)) == [5]


async def test_a_lane_that_has_no_epoch_left_takes_a_new_id(
    bootstrap, topic, monkeypatch, requests
):
    monkeypatch.setattr(lane, "_LAST_EPOCH", 0)
    await Scenarios().test_a_refused_batch_costs_only_its_own_records(bootstrap, topic)
    batches = [each.topic_data[0].partition_data[0].records for _, each in requests(ProduceRequest)]
    assert len({batch[43:51] for batch in batches}) == 2


async def test_mistakes_are_named(bootstrap, topic, monkeypatch):
    monkeypatch.setattr(cluster_module, "_NEW_TOPIC_PATIENCE", 0.01)
    monkeypatch.setattr(fetcher, "_UNKNOWN_PATIENCE", 0.01)
    await create(bootstrap, topic + "-real")
    async with Producer(bootstrap, linger=100, buffer_size=1000) as producer:
        with pytest.raises(KafkaError, match=f"'{topic}': UNKNOWN_TOPIC_OR_PARTITION"):
            await producer.send(topic, [b"x"])
        topic += "-real"
        with pytest.raises(KafkaError, match="the topic has partitions 0 to 0"):
            await producer.send(topic, [b"x"], partition=1)
        with pytest.raises(ValueError, match="there are 1 values, but 2 keys"):
            await producer.send(topic, [b"x"], [b"a", b"b"])
        assert producer.buffered == 0
        assert len(await (await producer.send(topic, []))) == 0
        waiting = producer.send_nowait(topic, [bytes(900)])
        with pytest.raises(KafkaError, match="do not fit"):
            producer.send_nowait(topic, [bytes(900)])
        await producer.close(flush=False)
        assert waiting.exception().name == "Closed"
        with pytest.raises(KafkaError, match="closed"):
            await producer.send(topic, [b"x"])
    async with Consumer(bootstrap) as consumer:
        consumer.assign({Partition(topic, 3): 0})
        with pytest.raises(KafkaError, match=f"{topic}-3: UNKNOWN_TOPIC_OR_PARTITION"):
            await consumer.poll(60)


async def test_a_slow_call_through_an_alias_is_not_cut_off(cluster, topic):
    await create(cluster.bootstrap, topic)
    port = cluster.address(cluster.leader(topic)).rpartition(":")[2]
    async with Cluster(f"localhost:{port}") as client:
        asked = [FetchTopic(topic=topic, partitions=[FetchPartition(partition_max_bytes=100)])]
        request = FetchRequest(max_wait_ms=600, min_bytes=1, topics=asked)
        assert (await client.call(request, max_version=12)).error_code == 0


def test_the_examples_in_the_manual(cluster):
    page = (Path(__file__).parents[2] / "docs/client.md").read_text()
    examples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python") > 0
    for code, output in examples:
        command = [sys.executable, "-c", code.replace("localhost:9092", cluster.bootstrap)]
        run = subprocess.run(command, capture_output=True, text=True)
        assert (run.stdout, run.stderr) == (output, "")
