"""Nodes that open the native protocol, note its frames, and say only what a test tells them to."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from streamcluster_wire import native
from streamcluster_wire.apis import API_BY_KEY, APIS
from streamcluster_wire.frames import read_request_header, response_chunks
from streamcluster_wire.messages.cluster import (
    ApiVersion,
    MetadataResponseBroker,
    MetadataResponsePartition,
    MetadataResponseTopic,
    SupportedFeatureKey,
)
from tests.client.helpers import until


class Node:
    def __init__(self, number):
        self.opened = native.Opened(native.VERSION, number, "cluster")
        # Streams and bodies, by kind.
        self.frames = defaultdict(list)
        self.pongs = True
        self.writer = None

    async def got(self, kind, count=1):
        await until(lambda: len(self.frames[kind]) >= count)
        return self.frames[kind][count - 1]

    def ack(self, stream, count, offset):
        self.writer.write(native.ACK_FRAME.pack(16, native.ACK << 24 | stream, count, offset))

    def push(self, stream, batches):
        self.writer.write(native.frame(native.RECORDS, stream, bytes(8) + batches))

    def end(self, stream, *fields):
        self.writer.write(native.end_frame(stream, native.End(*fields)))


class Script:
    """Two nodes. Their metadata always says that the first leads all of the topic `t`."""

    def __init__(self, partitions):
        self.nodes, self.brokers, self.partitions = [Node(0), Node(1)], [], partitions
        self.features = [SupportedFeatureKey(name=native.FEATURE, min_version=1, max_version=1)]

    @property
    def bootstrap(self):
        return f"127.0.0.1:{self.brokers[0].port}"

    async def serve(self, node, reader, writer):
        async def read():
            return memoryview(await reader.readexactly(int.from_bytes(await reader.readexactly(4))))

        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while (header := read_request_header(await read()))[0] != native.OPEN_KEY:
                api = API_BY_KEY[header[0]]
                answer = api.response(**self.answer(api.name))
                writer.writelines(response_chunks(api, header[1], header[2], answer))
            node.writer = writer
            writer.write(native.opened_frame(node.opened))
            while frame := await read():
                node.frames[frame[0]].append((int.from_bytes(frame[1:4]), frame[4:]))
                if frame[0] == native.PING and node.pongs:
                    writer.write(native.frame(native.PONG, 0))
        writer.close()

    def answer(self, name):
        if name == "ApiVersions":
            ranges = [ApiVersion(api_key=a.key, max_version=a.max_version) for a in APIS]
            return {"api_keys": ranges, "supported_features": self.features}
        if name == "InitProducerId":
            return {"producer_id": 7, "producer_epoch": 0}
        partitions = [
            MetadataResponsePartition(partition_index=n, leader_id=0, leader_epoch=0)
            for n in range(self.partitions)
        ]
        topic = MetadataResponseTopic(name="t", topic_id=b"t" * 16, partitions=partitions)
        return {"brokers": self.brokers, "topics": [topic]}


@asynccontextmanager
async def scripted(partitions=1):
    script = Script(partitions)
    async with AsyncExitStack() as held:
        for number, node in enumerate(script.nodes):
            server = await asyncio.start_server(partial(script.serve, node), "127.0.0.1", 0)
            host, port = (await held.enter_async_context(server)).sockets[0].getsockname()
            script.brokers.append(MetadataResponseBroker(node_id=number, host=host, port=port))
        yield script
        await asyncio.sleep(0.01)
