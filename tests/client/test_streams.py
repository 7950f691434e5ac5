"""Windows, credit, hints and silence on the native protocol, against scripted nodes."""

import asyncio
from functools import partial

import numpy as np
import pytest

from streamcluster_client import Column, Consumer, KafkaError, Partition, Producer
from streamcluster_client.building import Builder, Rows
from streamcluster_client.native import connection, feed
from streamcluster_wire import native
from streamcluster_wire.compression import Compression
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.native import APPEND, BIND, CLOSE, CREDIT, PING, SUBSCRIBE
from tests.client.helpers import numbers_in, read, until
from tests.client.scripted import Node, scripted

FIRST = Partition("t", 0)
LONG_ENOUGH_TO_SHOW = 0.03


@pytest.fixture
async def script():
    async with scripted(partitions=4) as running:
        yield running


@pytest.fixture
def node(script):
    return script.nodes[0]


@pytest.fixture
async def start(script):
    started = []

    async def start(kind, **settings):
        started.append(client := kind(script.bootstrap, protocol="native", **settings))
        await client.start()
        if kind is Producer:
            await client.connect("t")
        else:
            client.assign({FIRST: 0})
        return client

    yield start
    for client in started:
        await (client.close(flush=False) if isinstance(client, Producer) else client.close())


@pytest.fixture
def quick_ticks(monkeypatch):
    monkeypatch.setattr(connection, "TICK", 0.002)


def batch(offset, values=None, codec=0):
    builder = Builder(1 << 30, 0, codec)
    rows = Rows(Column.of(values or np.array([offset])), None, 0)
    builder.add(rows, 0, rows.count)
    return offset.to_bytes(8) + bytes(builder.seal(-1, -1, -1))[8:]


def send(producer, count, size=1):
    return producer.send_nowait("t", [bytes(size)] * count, partition=0)


async def only(node, kind, count):
    await node.got(kind, count)
    await asyncio.sleep(LONG_ENOUGH_TO_SHOW)
    assert len(node.frames[kind]) == count


async def test_a_broker_without_it_is_named(script, start):
    script.features[0].min_version = script.features[0].max_version = 2
    with pytest.raises(KafkaError, match="it has versions 2 to 2, and this client has 1"):
        await start(Producer)
    script.features = []
    with pytest.raises(KafkaError, match=f"{script.bootstrap} does not speak the native protocol"):
        await start(Consumer)


async def test_an_idempotent_lane_has_five_batches_in_flight_once_one_is_taken(node, start):
    delivery = send(await start(Producer, batch_size=1, linger=0), 9)
    await only(node, APPEND, 1)
    node.ack(1, 1, 0)
    await only(node, APPEND, 6)
    node.ack(1, 2, 10)
    await only(node, APPEND, 8)
    node.ack(1, 5, 20)
    await node.got(APPEND, 9)
    node.ack(1, 1, 30)
    assert (await delivery).offsets.tolist() == [0, 10, 11, 20, 21, 22, 23, 24, 30]


async def test_other_lanes_share_a_window_of_bytes(node, start):
    producer = await start(Producer, acks=1, batch_size=1, in_flight=1, linger=0)
    delivery = send(producer, 12, 110_000)
    await only(node, APPEND, 10)
    node.ack(1, 1, 0)
    await only(node, APPEND, 11)
    node.ack(1, 10, 1)
    await node.got(APPEND, 12)
    node.ack(1, 1, 11)
    assert (await delivery).offsets.tolist() == list(range(12))


async def test_a_batch_fills_behind_a_deep_queue(node, start):
    producer = await start(Producer, acks=1, in_flight=2, linger=0)
    for _ in range(6):
        last = send(producer, 1)
        await asyncio.sleep(0.001)
    await only(node, APPEND, 2)
    node.ack(1, 2, 0)
    await only(node, APPEND, 3)
    node.ack(1, 1, 2)
    assert (await last).offsets.tolist() == [5]


async def test_what_follows_a_refused_batch_goes_again_on_a_new_stream(node, start):
    producer = await start(Producer, acks=1, batch_size=1, linger=0)
    refused, rest = send(producer, 1), send(producer, 3)
    await node.got(APPEND, 4)
    node.end(1, ErrorCode.INVALID_RECORD, -1, -1, "it has no key")
    with pytest.raises(KafkaError, match=r"t-0: INVALID_RECORD \(it has no key\)"):
        await refused
    await only(node, APPEND, 5)
    node.ack(2, 1, 0)
    await node.got(APPEND, 7)
    node.ack(2, 2, 1)
    assert (await rest).offsets.tolist() == [0, 1, 2]


async def test_both_clients_follow_a_hint_that_metadata_does_not_have_yet(script, start):
    old, new = script.nodes
    delivery = send(await start(Producer, linger=0), 1)
    stream, sent = await old.got(APPEND)
    old.end(stream, ErrorCode.NOT_LEADER_OR_FOLLOWER, 1, 1)
    stream, again = await new.got(APPEND)
    assert again == sent
    new.ack(stream, 1, 5)
    assert (await delivery).offsets.tolist() == [5]

    await start(Consumer)
    stream, _ = await old.got(SUBSCRIBE)
    old.push(stream, batch(0))
    old.end(stream, ErrorCode.NOT_LEADER_OR_FOLLOWER, 1, 1)
    assert native.read_subscribe((await new.got(SUBSCRIBE))[1]).offset == 1


@pytest.mark.parametrize(
    "frame",
    [
        native.ACK_FRAME.pack(16, native.ACK << 24 | 1, 2, 0),
        native.ACK_FRAME.pack(16, native.ACK << 24 | 1, 1, -5),
        native.frame(native.RECORDS, 1, bytes(8)),
        native.frame(native.END, 1),
        native.frame(99, 1),
        native.opened_frame(Node(0).opened),
    ],
)
async def test_a_malformed_frame_acknowledges_nothing(node, start, frame):
    delivery = send(await start(Producer, linger=0), 1)
    await node.got(APPEND)
    node.writer.write(frame)
    stream, _ = await node.got(APPEND, 2)
    node.ack(stream, 1, 3)
    assert (await delivery).offsets.tolist() == [3]


async def test_throttling_extends_patience_but_not_for_ever(node, start, quick_ticks):
    producer = await start(Producer, linger=0, request_timeout=0.05)
    clock = asyncio.get_running_loop().time
    began = clock()
    node.writer.write(native.throttled_frame(300))
    delivery = send(producer, 1)
    await node.got(BIND, 2)
    assert clock() - began > 0.25
    delivery.cancel()


async def test_pings_keep_a_quiet_subscription_and_find_a_silent_broker(node, start, quick_ticks):
    await start(Consumer, request_timeout=0.05)
    await node.got(PING, 12)
    assert len(node.frames[SUBSCRIBE]) == 1
    node.pongs = False
    await node.got(SUBSCRIBE, 2)


async def test_credit_returns_as_records_are_handed_out(node, start):
    size = len(batch(0))
    consumer = await start(Consumer, partition_fetch_size=size)
    stream, body = await node.got(SUBSCRIBE)
    assert native.read_subscribe(body).credit == 2 * size
    node.push(stream, batch(0) + batch(1))
    assert numbers_in(await consumer.poll(60, max_records=1)) == [0]
    await asyncio.sleep(LONG_ENOUGH_TO_SHOW)
    assert not node.frames[CREDIT]
    assert numbers_in(await consumer.poll(60)) == [1]
    assert int.from_bytes((await node.got(CREDIT))[1]) == 2 * size
    consumer.pause()
    await node.got(CLOSE)
    consumer.resume()
    assert native.read_subscribe((await node.got(SUBSCRIBE, 2))[1]).offset == 2


async def test_memory_is_bounded_when_batches_overdraw_their_credit(node, start):
    consumer = await start(Consumer, fetch_size=50_000, partition_fetch_size=1)
    consumer.assign({Partition("t", n): 0 for n in range(4)})
    await node.got(SUBSCRIBE, 4)
    for stream, _ in node.frames[SUBSCRIBE]:
        node.push(stream, batch(0, [bytes(200_000)]))
    pushed_to = consumer._fetcher._feeds[0]
    await until(lambda: pushed_to.is_full)
    await asyncio.sleep(LONG_ENOUGH_TO_SHOW)
    assert pushed_to.held < 250_000
    assert len(await read(consumer, 4)) == 4


async def test_what_expands_too_far_is_asked_for_again(node, start, monkeypatch):
    monkeypatch.setattr(feed, "EXPANSION_PER_RESPONSE", 1000)
    consumer = await start(Consumer, fetch_size=1000, partition_fetch_size=1000)
    stream, _ = await node.got(SUBSCRIBE)
    packed = [batch(n, [bytes(100_000)], Compression.ZSTD) for n in range(3)]
    node.push(stream, packed[0] + packed[1])
    node.push(stream, packed[2])
    assert (await consumer.poll(60))[0].offsets.tolist() == [0]
    assert native.read_subscribe((await node.got(SUBSCRIBE, 2))[1]).offset == 1


@pytest.mark.parametrize("damaged", [batch(1)[:-1] + b"\1", batch(1)[:-1]], ids=["bit", "cut"])
async def test_nothing_passes_a_damaged_batch(node, start, damaged):
    consumer = await start(Consumer)
    stream, _ = await node.got(SUBSCRIBE)
    node.push(stream, batch(0) + damaged)
    node.push(stream, batch(2))
    stream, _ = await node.got(SUBSCRIBE, 2)
    node.push(stream, damaged)
    assert numbers_in(await consumer.poll(60)) == [0]
    with pytest.raises(KafkaError, match="t-0 at offset 1: CORRUPT_MESSAGE"):
        await consumer.poll(60)


@pytest.mark.parametrize("leads_to", ["it", "another", "nothing"])
async def test_a_unix_socket_is_used_only_if_it_leads_to_the_same_node(
    script, node, start, tmp_path_factory, leads_to
):
    path = str(tmp_path_factory.mktemp("u") / "s")
    node.opened = node.opened._replace(socket_path=path)
    behind = node if leads_to == "it" else Node(1)
    server = await asyncio.start_unix_server(partial(script.serve, behind), path)
    if leads_to == "nothing":
        server.close()
    producer = await start(Producer, linger=0, unix_socket=True)
    delivery = send(producer, 1)
    stream, _ = await node.got(APPEND)
    node.ack(stream, 1, 0)
    await delivery
    server.close()
    used = producer.cluster.native_connection(0).socket_path
    assert used == (path if leads_to == "it" else None)
