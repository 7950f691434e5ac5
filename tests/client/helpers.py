"""Steps that the client's tests share."""

import asyncio

import numpy as np

from streamcluster_client import Cluster, Consumer, Partition, Producer
from streamcluster_wire.messages.topics import (
    CreatableTopic,
    CreatableTopicConfig,
    CreateTopicsRequest,
)

PATIENCE = 60


async def create(bootstrap, name, partitions=1, *, config=None, fill=0):
    """A topic whose leaders all serve, with the numbers below `fill` spread over it."""
    topic = CreatableTopic(
        name=name,
        num_partitions=partitions,
        replication_factor=-1,
        configs=[CreatableTopicConfig(name=k, value=v) for k, v in (config or {}).items()],
    )
    async with Cluster(bootstrap) as cluster:
        response = await cluster.call(CreateTopicsRequest(topics=[topic], timeout_ms=25_000))
    assert response.topics[0].error_code == 0
    async with Consumer(bootstrap) as consumer:
        await consumer.end_offsets(Partition(name, n) for n in range(partitions))
    if fill:
        async with Producer(bootstrap) as producer:
            for number, part in enumerate(np.array_split(np.arange(fill), partitions)):
                await (await producer.send(name, part, partition=number))


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def read(consumer, count):
    fetched = []
    async with asyncio.timeout(PATIENCE):
        while sum(map(len, fetched)) < count:
            fetched += await consumer.poll()
    return fetched


def numbers_in(fetched):
    return [number for each in fetched for number in each.values.to_numpy(np.int64).tolist()]


def rows_of(fetched):
    """Partition, offset, timestamp, key and value."""
    return [
        (each.partition.number, *row)
        for each in fetched
        for row in zip(
            each.offsets.tolist(), each.timestamps.tolist(), each.keys, each.values, strict=True
        )
    ]
