"""Brokers that die, freeze or were never there."""

import asyncio
import itertools
import socket

import numpy as np
import pytest

from streamcluster_broker.metadata.state import broker_of
from streamcluster_client import Cluster, Consumer, KafkaError, Producer, Session, connection
from tests.client.helpers import create, numbers_in, read, until
from tests.harness.cluster import LocalCluster

CONFIG = {"broker.session.timeout.ms": 1500, "group.initial.rebalance.delay.ms": 0}
# Longer than a test may take, so that only fresh metadata can free a stuck request.
PATIENT = {"request_timeout": 200}


async def group_coordinated_by(bootstrap, node):
    async with Cluster(bootstrap) as client:
        for number in itertools.count():
            if await client.coordinator(f"g{number}") == node:
                break
    return f"g{number}"


@pytest.mark.parametrize("fault", ["kill", "pause"])
async def test_losing_the_leader_and_coordinator_loses_and_repeats_nothing(tmp_path, fault):
    with LocalCluster(tmp_path, config=CONFIG) as cluster:
        cluster.start_all().create_topic("t", 3)
        victim = broker_of(cluster.leader("t"))
        # The victim alone is the way in, so the clients must have learnt of the others.
        bootstrap = cluster.address(victim)
        group = await group_coordinated_by(bootstrap, victim)
        async with (
            Producer(bootstrap, batch_size=2000, buffer_size=100_000, **PATIENT) as producer,
            Consumer(bootstrap, ["t"], group=group, **PATIENT) as consumer,
        ):
            deliveries = []

            async def load():
                while True:
                    numbers = np.arange(600) + 600 * len(deliveries)
                    deliveries.append(await producer.send("t", numbers, numbers))

            loading = asyncio.create_task(load())
            fetched = await read(consumer, 10_000)
            await asyncio.to_thread(getattr(cluster, fault), victim)
            sent = len(deliveries)
            await until(lambda: len(deliveries) > sent + 50)
            if fault == "pause":
                cluster.resume(victim)  # It now reads the requests that were given up.
                await until(lambda: len(deliveries) > sent + 100)
            loading.cancel()
            receipts = await asyncio.gather(*deliveries)
            fetched += await read(consumer, 600 * len(receipts) - sum(map(len, fetched)))
            ends = await consumer.end_offsets(consumer.positions())
            await consumer.commit()
            assert await consumer.committed(ends) == ends
    assert len(ends) == 3
    partitions = np.concatenate([receipt.partitions for receipt in receipts])
    offsets = np.concatenate([receipt.offsets for receipt in receipts])
    for partition, end in ends.items():
        wanted = np.flatnonzero(partitions == partition.number).tolist()
        assert numbers_in(each for each in fetched if each.partition == partition) == wanted
        assert offsets[wanted].tolist() == list(range(end))


async def test_an_outage_times_deliveries_out_and_the_clients_go_on_after_it(tmp_path):
    with LocalCluster(tmp_path, brokers=1, config=CONFIG) as cluster:
        await create(cluster.start_all().bootstrap, "t")
        async with (
            Producer(cluster.bootstrap) as producer,
            Producer(cluster.bootstrap, delivery_timeout=0.2) as hasty,
            Consumer(cluster.bootstrap, ["t"], group="g", heartbeat_interval=0.1) as consumer,
        ):
            await hasty.partitions("t")
            await (await producer.send("t", np.array([0])))
            assert numbers_in(await read(consumer, 1)) == [0]
            await consumer.commit()
            cluster.kill(0)
            delivery = await producer.send("t", np.array([1]))
            with pytest.raises(KafkaError, match=r"t-0 were not acknowledged in 0\.2 s") as caught:
                await (await hasty.send("t", np.array([-1])))
            assert (caught.value.name, hasty.buffered) == ("DeliveryTimeout", 0)
            await asyncio.to_thread(cluster.start_all)
            assert (await delivery).offsets.tolist() == [1]
            assert numbers_in(await read(consumer, 1)) == [1]

        async with Cluster(cluster.bootstrap, request_timeout=1) as client:
            cluster.pause(0)
            with pytest.raises(KafkaError, match="no answer in 1 s"):
                await client.refresh([])


async def test_each_address_that_fails_is_named_with_its_cause(monkeypatch):
    async def web_server(reader, writer):
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        await reader.read(100)
        writer.close()

    monkeypatch.setattr(connection, "CONNECT_TIMEOUT", 1)
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        async with await asyncio.start_server(web_server, "127.0.0.1", 0) as web:
            names = [
                f"127.0.0.1:{each.getsockname()[1]}" for each in (closed, *web.sockets, silent)
            ]
            # An empty label is refused before any name server is asked.
            producer = Producer(",".join([*names, "no..host:1"]))
            with pytest.raises(KafkaError) as caught:
                await producer.start()
            await producer.close()
    not_kafka = (
        "it accepts connections, but does not answer as a plaintext Kafka broker, and may need TLS"
    )
    assert str(caught.value) == (
        f"no broker answers: {names[0]}: connection refused; {names[1]}: {not_kafka};"
        f" {names[2]}: {not_kafka} (no answer in 1 s); no..host:1: no such host"
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Cluster(" "), "the bootstrap list is empty"),
        (lambda: Cluster("a:1,b:port"), "'b:port' is not host:port"),
        (lambda: Producer("a", acks=2), "acks must be"),
        (lambda: Producer("a", acks=1, idempotent=True), 'needs acks="all"'),
        (lambda: Producer("a", in_flight=6), "5 or less"),
        (lambda: Producer("a", compression="zip"), "none, gzip, snappy, lz4, zstd"),
        (lambda: Producer("a", protocol="quic"), "protocol must be"),
        (lambda: Consumer("a", unix_socket=True), 'needs protocol="native"'),
        (lambda: Session(polling="spin"), "polling must be"),
        (lambda: Consumer("a", start="first"), "start must be"),
        (lambda: Consumer("a", isolation="committed"), "isolation must be"),
        (lambda: Consumer("a", commit_interval=0), "commit_interval must be above 0"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(ValueError, match=message):
        make()
