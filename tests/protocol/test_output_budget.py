"""Which slow reader is closed, on real sockets and files."""

import asyncio
import os
import socket
from contextlib import ExitStack

import pytest

from streamcluster_broker.net import client_channel
from streamcluster_broker.net.budgets import InputBudget, OutputBudget
from streamcluster_broker.net.client_channel import ClientChannel, Limits
from streamcluster_broker.storage.descriptors import FileCache, SharedFile
from streamcluster_broker.storage.files import OsFileSystem

MIB = 1 << 20


class Loop:
    """The little of a `Runtime` that a channel needs, run by hand."""

    def __init__(self):
        self.time = 0.0
        self.records_written = 0
        self.deferred = []
        self.call_soon = self.deferred.append

    def now(self):
        return self.time

    def end_turn(self):
        while self.deferred:
            self.deferred.pop()()


class Reader:
    """A client that reads only when told to."""

    started, is_behind, is_paused, refusal = 0, False, False, ""

    def __init__(self, loop, limits, sockets):
        ours, self.socket = map(sockets.enter_context, socket.socketpair())
        self.channel = ClientChannel(loop, ours, limits)
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 100_000)
        self.channel.serve(self)
        sockets.callback(self.channel.close)

    def refuse(self, reason):
        self.refusal = reason
        self.channel.close()

    def closed(self):
        pass


@pytest.fixture
async def rig():
    loop, crowded = Loop(), [False]
    output = OutputBudget(10 * MIB, 3, crowded.append)
    limits = Limits(InputBudget(loop, MIB), output, 30, 600, lambda: loop.records_written)
    with ExitStack() as sockets:
        yield loop, [Reader(loop, limits, sockets) for _ in range(4)], crowded


async def test_past_the_memory_limit_the_longest_without_reading_is_closed(rig):
    loop, readers, crowded = rig
    for reader in readers[:3]:
        reader.channel.write(bytes(3 * MIB))
        loop.end_turn()
    assert crowded[-1]
    readers[0].socket.recv(MIB)
    readers[0].channel.write(b"")
    loop.end_turn()
    # It is counted though the socket was full already.
    readers[2].channel.write(bytes(3 * MIB))
    loop.end_turn()
    assert [reader.channel.is_open for reader in readers] == [True, False, True, True]
    readers[2].channel.close()
    assert not crowded[-1]


async def test_past_the_file_limit_a_reader_is_closed_and_its_file_let_go(rig, tmp_path):
    loop, readers, _ = rig
    cache = FileCache(OsFileSystem(), loop, 10)
    files = [SharedFile(cache, str(tmp_path / str(number))) for number in range(4)]
    for reader, file in zip(readers, files, strict=True):
        os.truncate(file.open(create=True), 100 * MIB)
        reader.channel.write_file(file.slice(0, 100 * MIB))
        loop.end_turn()
    assert [file.pins for file in files] == [0, 1, 1, 1]
    assert "over 3 files" in readers[0].refusal


async def test_a_client_that_reads_nothing_for_the_idle_time_is_closed(rig):
    loop, (reader, *_), _ = rig
    reader.channel.write(bytes(MIB))
    loop.end_turn()
    reader.channel.check(599)
    assert reader.channel.is_open
    reader.channel.check(601)
    assert "connections.max.idle.ms" in reader.refusal


@pytest.mark.parametrize(("records_written", "first_turn"), [(0, 5000), (1, 1000)])
async def test_a_backlog_goes_out_in_short_turns_only_while_producers_write(
    rig, tmp_path, monkeypatch, records_written, first_turn
):
    monkeypatch.setattr(client_channel, "SHARED_TURN_BYTES", 1000)
    loop, (reader, *_), _ = rig
    reader.drained = lambda: None
    content = os.urandom(5000)
    (tmp_path / "log").write_bytes(content)
    file = SharedFile(FileCache(OsFileSystem(), loop, 10), str(tmp_path / "log"))
    loop.records_written = records_written
    reader.channel.write_file(file.slice(0, 600))
    reader.channel.write_file(file.slice(600, 4400))
    loop.end_turn()
    assert reader.channel.backlog == 5000 - first_turn
    while reader.channel.backlog:  # noqa: ASYNC110
        await asyncio.sleep(0)
    assert reader.socket.recv(5000, socket.MSG_WAITALL) == content
