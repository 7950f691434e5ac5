"""What must hold against any broker. tests/compat runs these on Apache Kafka too.

A subclass supplies the fixture `bootstrap`.
"""

import asyncio

import confluent_kafka
import numpy as np
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.coordinator.assignors.range import RangePartitionAssignor

from streamcluster_client import Cluster, Consumer, KafkaError, Partition, Producer
from streamcluster_wire.errors import ErrorCode
from tests.client.helpers import create, numbers_in, read, rows_of, until

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
QUICK = {"heartbeat_interval": 0.05}


class Scenarios:
    async def test_records_are_where_the_receipt_says(self, bootstrap, topic):
        await create(bootstrap, topic, 5)
        values = np.arange(20_000)
        keys = [None if n % 7 == 0 else b"%d" % (n % 100) for n in range(20_000)]
        times = 1_700_000_000_000 + values * 997 % 100_000
        async with Producer(bootstrap, batch_size=8192) as producer:
            delivery = await producer.send(topic, values, keys, timestamps=times)
            values[:] = -1  # They were copied.
            receipt = await delivery
        async with Consumer(bootstrap, [topic], partition_fetch_size=20_000) as consumer:
            found = rows_of(await read(consumer, 20_000))
        places = zip(receipt.partitions.tolist(), receipt.offsets.tolist(), strict=True)
        assert sorted(found) == sorted(
            (*place, times[n], keys[n], np.int64(n).tobytes()) for n, place in enumerate(places)
        )

    @pytest.mark.parametrize("acks", [0, 1, "all"])
    async def test_many_small_sends_keep_their_order(self, bootstrap, topic, acks):
        await create(bootstrap, topic)
        async with Producer(bootstrap, acks=acks, linger=0, buffer_size=2000) as producer:
            await (await producer.send(topic, np.array([0])))
            deliveries = [await producer.send(topic, np.array([n])) for n in range(1, 1000)]
            assert producer.buffered <= 2100
        offsets = [delivery.result().offsets[0] for delivery in deliveries]
        assert offsets == ([-1] * 999 if acks == 0 else list(range(1, 1000)))
        async with Consumer(bootstrap, [topic]) as consumer:
            assert numbers_in(await read(consumer, 1000)) == list(range(1000))

    async def test_other_clients_read_every_codec_and_choose_the_same_partitions(
        self, bootstrap, topic
    ):
        await create(bootstrap, topic, 7)
        keys = [bytes(range(200 - n, 200)) for n in range(40)]
        values = [b"%d" % n * 500 for n in range(39)] + [None]
        for codec in CODECS:
            async with Producer(bootstrap, compression=codec) as producer:
                receipt = await (await producer.send(topic, values, keys))
            async with AIOKafkaProducer(
                bootstrap_servers=bootstrap,
                compression_type=None if codec == "none" else codec,
                linger_ms=5,
            ) as theirs:
                sent = [
                    await theirs.send(topic, value, key, headers=[("from", b"aiokafka")])
                    for key, value in zip(keys, values, strict=True)
                ]
                chosen = [(await each).partition for each in sent]
            assert chosen == receipt.partitions.tolist()
            settings = {"compression.type": codec, "partitioner": "murmur2", "linger.ms": 5}
            native = confluent_kafka.Producer({"bootstrap.servers": bootstrap, **settings})
            for key, value in zip(keys, values, strict=True):
                native.produce(topic, value, key)
            assert native.flush(60) == 0
        async with Consumer(bootstrap, [topic]) as consumer:
            fetched = await read(consumer, 600)
        ours = sorted(rows_of(fetched))
        assert {(row[0], *row[3:]) for row in ours} == set(zip(chosen, keys, values, strict=True))
        headers = [each.headers(row) for each in fetched for row in range(len(each))]
        assert headers.count([("from", b"aiokafka")]) == 200
        assert headers.count([]) == 400

        async with AIOKafkaConsumer(
            topic, bootstrap_servers=bootstrap, auto_offset_reset="earliest", fetch_max_wait_ms=20
        ) as reader:
            seen = [await reader.getone() for _ in ours]
        assert sorted((m.partition, m.offset, m.timestamp, m.key, m.value) for m in seen) == ours
        settings = {"group.id": topic, "check.crcs": True, "fetch.wait.max.ms": 20}
        native = confluent_kafka.Consumer({"bootstrap.servers": bootstrap, **settings})
        native.assign([confluent_kafka.TopicPartition(topic, n, 0) for n in range(7)])
        seen = native.consume(600, 60)
        native.close()
        assert ours == sorted(
            (m.partition(), m.offset(), m.timestamp()[1], m.key(), m.value()) for m in seen
        )

    async def test_a_refused_batch_costs_only_its_own_records(self, bootstrap, topic):
        await create(bootstrap, topic, config={"max.message.bytes": "1000"})
        async with Producer(bootstrap, batch_size=100) as producer:
            await (await producer.send(topic, np.arange(5)))
            refused = producer.send_nowait(topic, [bytes(2000)])
            later = producer.send_nowait(topic, np.arange(5, 50))
            with pytest.raises(KafkaError, match=f"{topic}-0: MESSAGE_TOO_LARGE") as caught:
                await refused
            assert caught.value.code is ErrorCode.MESSAGE_TOO_LARGE
            assert (await later).offsets.tolist() == list(range(5, 50))
        async with Consumer(bootstrap, [topic]) as consumer:
            assert numbers_in(await read(consumer, 50)) == list(range(50))

    async def test_only_what_was_handed_out_is_committed(self, bootstrap, topic):
        await create(bootstrap, topic, fill=100)
        partition = Partition(topic, 0)
        async with Consumer(bootstrap, [topic], group=topic) as consumer:
            assert numbers_in(await consumer.poll(60, max_records=30)) == list(range(30))
        async with Consumer(bootstrap, [topic], group=topic, commit_interval=None) as consumer:
            assert numbers_in(await consumer.poll(60, max_records=2.0)) == [30, 31]
            await consumer.commit()
            await consumer.poll(60)
        with pytest.raises(ZeroDivisionError):
            async with Consumer(bootstrap, [topic], group=topic) as consumer:
                await consumer.poll(60)
                raise ZeroDivisionError
        async with Consumer(bootstrap, group=topic, commit_interval=0.02) as consumer:
            assert await consumer.committed([partition]) == {partition: 32}
            consumer.assign({partition: None})
            assert numbers_in(await consumer.poll(60)) == list(range(32, 100))
            async with asyncio.timeout(60):
                while await consumer.committed([partition]) != {partition: 100}:
                    await consumer.poll(0.02)

    async def test_rebalances_lose_and_repeat_nothing(self, bootstrap, topic):
        await create(bootstrap, topic, 4, fill=4000)
        async with Consumer(bootstrap, [topic], group=topic, **QUICK) as first:
            seen = await first.poll(60, max_records=1500)
            async with Consumer(bootstrap, [topic], group=topic, **QUICK) as second:
                # Neither is polled meanwhile.
                await until(lambda: len(first.assignment()) == len(second.assignment()) == 2)
                assert not first.assignment() & second.assignment()
                seen += await second.poll(0.2, max_records=300)
            seen += await read(first, 4000 - sum(map(len, seen)))
        assert sorted(numbers_in(seen)) == list(range(4000))

    @pytest.mark.parametrize("leader", ["ours", "theirs"])
    async def test_a_group_is_shared_with_other_clients(self, bootstrap, topic, leader):
        await create(bootstrap, topic, 6)
        ours = Consumer(bootstrap, [topic], group=topic, **QUICK)
        theirs = AIOKafkaConsumer(
            topic,
            bootstrap_servers=bootstrap,
            group_id=topic,
            heartbeat_interval_ms=50,
            fetch_max_wait_ms=20,
            partition_assignment_strategy=[RangePartitionAssignor],
        )
        first, second = (ours, theirs) if leader == "ours" else (theirs, ours)
        settings = {"group.id": topic, "heartbeat.interval.ms": 50}
        native = confluent_kafka.Consumer({"bootstrap.servers": bootstrap, **settings})

        def shares():
            native.poll(0)
            held = [[each[1] for each in member.assignment()] for member in (ours, theirs)]
            return sorted(map(sorted, [*held, [each.partition for each in native.assignment()]]))

        async with first:
            await until(first.assignment)
            try:
                async with second:
                    # Only now: it holds a rebalance up unless it is polled.
                    native.subscribe([topic])
                    await until(lambda: shares() == [[0, 1], [2, 3], [4, 5]])
            finally:
                await asyncio.to_thread(native.close)

    async def test_seeking_pausing_and_the_ends_of_a_log(self, bootstrap, topic):
        await create(bootstrap, topic, fill=10)
        partition = Partition(topic, 0)
        async with (
            Producer(bootstrap) as producer,
            # A seek that waited for the fetch in flight would time the test out.
            Consumer(bootstrap, [topic], start="latest", fetch_max_wait=200) as consumer,
        ):
            await until(consumer.assignment)
            assert (
                consumer.positions() == await consumer.end_offsets([partition]) == {partition: 10}
            )
            assert await consumer.start_offsets([partition]) == {partition: 0}
            consumer.seek(partition, 7)
            assert numbers_in([await anext(consumer)]) == [7, 8, 9]
            consumer.pause()
            await (await producer.send(topic, np.array([10])))
            assert await consumer.poll(0.1) == []
            consumer.resume()
            assert numbers_in(await consumer.poll(60)) == [10]
        async with Consumer(bootstrap) as consumer:
            consumer.assign({partition: 1000})
            assert numbers_in(await read(consumer, 11)) == list(range(11))

    async def test_asking_for_a_topic_does_not_create_it(self, bootstrap, topic):
        async with Cluster(bootstrap) as cluster:
            (found,) = (await cluster.refresh([topic])).topics
            assert found.error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
            assert await cluster.coordinator(topic) in cluster.metadata.nodes
            assert topic not in [each.name for each in (await cluster.refresh()).topics]

    async def test_each_isolation_level_gets_its_records_and_no_marker(self, bootstrap, topic):
        await create(bootstrap, topic)
        native = confluent_kafka.Producer(
            {"bootstrap.servers": bootstrap, "transactional.id": topic}
        )
        native.init_transactions(60)
        commit, abort = native.commit_transaction, native.abort_transaction
        for value, end in ((b"kept", commit), (b"aborted", abort), (b"open", native.flush)):
            native.begin_transaction()
            native.produce(topic, value)
            native.flush(60)
            end(60)
        place = Partition(topic, 0)
        async with Consumer(bootstrap, [topic]) as consumer:
            rows = [(row[1], row[4]) for row in rows_of(await read(consumer, 3))]
            assert rows == [(0, b"kept"), (2, b"aborted"), (4, b"open")]
        async with Consumer(bootstrap, [topic], isolation="read_committed") as consumer:
            assert [row[4] for row in rows_of(await read(consumer, 1))] == [b"kept"]
            while consumer.positions() != {place: 4}:
                assert await consumer.poll(0.1) == []
            assert await consumer.end_offsets([place]) == {place: 4}
            commit(60)
            assert [row[4] for row in rows_of(await read(consumer, 1))] == [b"open"]
