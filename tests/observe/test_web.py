import asyncio
import json
import os
import socket
import sys

import pytest

from streamcluster_broker.observe import http
from streamcluster_broker.observe.metrics import ShardStats, Snapshot
from streamcluster_broker.observe.web import start_web
from streamcluster_broker.status import admin_token
from streamcluster_cli.local.folder import Shape, plan

KEY = b"0123456789abcdef"


class Source:
    ready = True

    def healthy(self):
        return True

    def readiness(self):
        return self.ready, "catching up"

    async def status(self):
        return {"brokerId": 0}

    def shard_stats(self):
        return [
            ShardStats(shard=0, pid=os.getpid(), requests={"Produce": 3}, log_bytes=2**40),
            ShardStats(shard=1, errors={"NOT_LEADER_OR_FOLLOWER": 2}),
        ]

    async def snapshot(self):
        return Snapshot(ready=self.ready, stats=self.shard_stats())


class Served:
    def __init__(self):
        self.source = Source()
        self.sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
        self.open, self.admin = (bound.getsockname() for bound in self.sockets)


@pytest.fixture
async def web():
    served = Served()
    running = await start_web(plan(Shape(), 9092)[0], KEY, served.source, *served.sockets)
    yield served
    running.close()


async def exchange(address, request):
    reader, writer = await asyncio.open_connection(*address)
    writer.write(request.encode())
    response = await reader.read()
    writer.close()
    head, _, body = response.decode().partition("\r\n\r\n")
    return int(head.split()[1]), body


async def get(address, path, header="Accept: */*", method="GET"):
    return await exchange(address, f"{method} {path} HTTP/1.1\r\nHost: test\r\n{header}\r\n\r\n")


async def test_probes_follow_the_broker(web):
    assert await get(web.open, "/readyz?verbose") == (200, "ok\n")
    web.source.ready = False
    assert await get(web.open, "/readyz") == (503, "catching up\n")
    assert await get(web.open, "/healthz", method="HEAD") == (200, "")


async def test_metrics_carry_each_shard(web):
    status, body = await get(web.open, "/metrics")
    samples = (line.split(" ") for line in body.splitlines() if not line.startswith("#"))
    values = {name.removeprefix("streamcluster_"): float(value) for name, value in samples}
    assert (status, values["ready"]) == (200, 1)
    assert values['requests_total{api="Produce",shard="0"}'] == 3
    assert values['errors_total{error="NOT_LEADER_OR_FOLLOWER",shard="1"}'] == 2
    assert values['log_bytes{shard="0"}'] == 2**40
    assert values['cpu_seconds_total{shard="0"}'] > 0
    assert values['resident_memory_bytes{shard="0"}'] > 2**20
    assert sys.platform != "linux" or values['peak_resident_memory_bytes{shard="0"}'] > 2**20
    assert 'cpu_seconds_total{shard="1"}' not in values


async def test_usage_alone_needs_no_survey(web):
    web.source.snapshot = None
    status, body = await get(web.open, "/metrics?only=usage")
    names = {line.split("{")[0] for line in body.splitlines() if not line.startswith("#")}
    assert status == 200
    assert names | {"streamcluster_peak_resident_memory_bytes"} == {
        "streamcluster_cpu_seconds_total",
        "streamcluster_resident_memory_bytes",
        "streamcluster_peak_resident_memory_bytes",
    }


async def test_status_is_for_holders_of_the_key(web):
    authorized = f"Authorization: Bearer {admin_token(KEY)}"
    status, body = await get(web.admin, "/status", authorized)
    assert (status, json.loads(body)) == (200, {"brokerId": 0})
    assert (await get(web.open, "/status", authorized))[0] == 404
    for header in (
        "Accept: */*",
        "Authorization: Bearer ",
        f"Authorization: Bearer {KEY.decode()}",
    ):
        for path in ("/status", "/other"):
            assert (await get(web.admin, path, header))[0] == 401


async def test_a_bad_request_costs_only_its_connection(web):
    assert (await exchange(web.open, "nonsense\r\n\r\n"))[0] == 400
    assert (await exchange(web.open, "GET /" + "a" * http.MAX_REQUEST_BYTES))[0] == 431
    assert (await get(web.open, "/metrics", method="DELETE"))[0] == 405
    assert (await get(web.open, "/healthz"))[0] == 200


async def test_idle_connections_are_bounded_and_keep_no_probe_out(web):
    idle = [await asyncio.open_connection(*web.open) for _ in range(http.MAX_CONNECTIONS)]
    assert (await get(web.open, "/healthz"))[0] == 200
    assert await asyncio.wait_for(idle[0][0].read(), http.DEADLINE_SECONDS / 2) == b""
    for _, writer in idle:
        writer.close()


async def test_a_silent_client_is_dropped(web, monkeypatch):
    monkeypatch.setattr(http, "DEADLINE_SECONDS", 0.05)
    reader, writer = await asyncio.open_connection(*web.open)
    assert await reader.read() == b""
    writer.close()
