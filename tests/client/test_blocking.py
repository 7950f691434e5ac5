"""Sessions for code without an event loop, and busy polling."""

import asyncio
import os
import signal

import numpy as np
import pytest
import uvloop

from streamcluster_client import BusyPolling, KafkaError, Partition, Session
from tests.client.helpers import create, numbers_in, until

two_shards = pytest.mark.parametrize("cluster", [2], indirect=True)


@pytest.fixture
def yields(monkeypatch):
    seen = []
    monkeypatch.setattr(os, "sched_yield", lambda: seen.append(None))
    return seen


@two_shards
@pytest.mark.parametrize("polling", ["events", "busy"])
@pytest.mark.parametrize("protocol", ["kafka", "native"])
def test_a_session_sends_waits_and_polls(bootstrap, topic, protocol, polling, yields):
    place = Partition(topic, 0)
    with Session(polling=polling) as session:
        session.run(create(bootstrap, topic))
        producer = session.producer(bootstrap, protocol=protocol)
        consumer = session.consumer(bootstrap, group=topic, protocol=protocol)
        consumer.assign({place: 0})
        assert consumer.poll(0.01) == []
        for number in range(3):
            pending = producer.send(topic, np.array([number]))
            assert numbers_in(consumer.poll(60)) == [number]
            assert pending.wait().offsets.tolist() == [number]
            assert pending.done()
        with pytest.raises(KafkaError, match="MESSAGE_TOO_LARGE"):
            producer.send(topic, [bytes(2 << 20)]).wait()
        consumer.seek(place, 1)
        assert numbers_in(consumer.poll(60, max_records=1)) == [1]
        last = producer.send(topic, np.array([3]))
    assert last.wait().offsets.tolist() == [3]
    assert bool(yields) == (polling == "busy")
    with pytest.raises(KafkaError, match="the session is closed"):
        consumer.poll()
    with Session() as session:
        assert session.consumer(bootstrap, group=topic).committed([place]) == {place: 2}


@two_shards
def test_an_interrupted_poll_swallows_no_record(bootstrap, topic):
    async def interrupt_soon():
        asyncio.get_running_loop().call_later(0.01, signal.default_int_handler, 2, None)

    with Session() as session:
        session.run(create(bootstrap, topic))
        producer = session.producer(bootstrap, protocol="native")
        consumer = session.consumer(bootstrap, [topic], protocol="native")
        with pytest.raises(KeyboardInterrupt):
            session.run(interrupt_soon())
            consumer.poll(None)
        producer.send(topic, np.array([7])).wait()
        assert numbers_in(consumer.poll(60)) == [7]


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_a_loop_spins_and_yields_only_while_asked_to(run, yields):
    async def main():
        with BusyPolling():
            await until(lambda: len(yields) > 100)
        count = len(yields)
        await asyncio.sleep(0.01)
        assert len(yields) == count

    run(main())
