"""Starts the workers of this machine, and waits for them and for any others to report."""

import asyncio
import contextlib
import hmac
import itertools
import logging
import os
import secrets
import subprocess
import sys
from typing import Self

import msgspec

from streamcluster_bench.credentials import Credentials
from streamcluster_bench.crew import follower
from streamcluster_bench.crew.link import Link
from streamcluster_bench.crew.orders import Answer, Greeting, Order
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.launch import Meeting

_GREETING_SECONDS = 10
_GREETING_BYTES = 1024
_START_SECONDS = 60
_EXIT_SECONDS = 3
_POLL_SECONDS = 0.02


class RemoteWorker:
    def __init__(self, index: int, link: Link) -> None:
        self._index = index
        self._link = link
        self._numbers = itertools.count()
        self._awaited: dict[int, asyncio.Future[Answer]] = {}
        self._loss: Answer | None = None

    async def obey(self, order: Order) -> Answer:
        answer = self._loss
        if answer is None:
            number = next(self._numbers)
            self._awaited[number] = asyncio.get_running_loop().create_future()
            self._link.send((number, order))
            answer = await self._awaited[number]
        if answer.failure:
            raise BenchmarkError(answer.failure)
        return answer

    async def listen(self) -> None:
        try:
            while True:
                number, answer = await self._link.receive(tuple[int, Answer])
                self._settle(number, answer)
        except OSError as error:
            self._loss = Answer(failure=f"worker {self._index} was lost: {error}")
            for number in list(self._awaited):
                self._settle(number, self._loss)

    def dismiss(self) -> None:
        self._link.send(None)
        self._link.close()

    def _settle(self, number: int, answer: Answer) -> None:
        waiter = self._awaited.pop(number, None)
        if waiter and not waiter.done():
            waiter.set_result(answer)


class Muster:
    """With a meeting, only worker 0 is started here."""

    def __init__(self, count: int, meeting: Meeting | None, credentials: Credentials) -> None:
        self._credentials = msgspec.json.encode(credentials)
        self._count = count
        self._meeting = meeting
        self._token = meeting.token if meeting else secrets.token_hex(16)
        self._workers: dict[int, RemoteWorker] = {}
        self._processes: list[subprocess.Popen[bytes]] = []

    async def __aenter__(self) -> Self:
        host, port = ("0.0.0.0", self._meeting.leader.port) if self._meeting else ("127.0.0.1", 0)
        try:
            self._server = await asyncio.start_server(self._welcome, host, port)
        except OSError as error:
            raise BenchmarkError(f"cannot listen for workers: {error.strerror}") from None
        port = self._server.sockets[0].getsockname()[1]
        for index in range(1 if self._meeting else self._count):
            self._processes.append(self._start(port, index))
        for process in self._processes:
            assert process.stdin
            with contextlib.suppress(BrokenPipeError), process.stdin as pipe:
                pipe.write(self._credentials)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for worker in self._workers.values():
            worker.dismiss()
        try:
            for index, process in enumerate(self._processes):
                if index in self._workers:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        await asyncio.to_thread(process.wait, _EXIT_SECONDS)
        finally:
            for process in self._processes:
                process.kill()
                process.wait()

    async def workers(self, wait_seconds: float) -> list[RemoteWorker]:
        seconds = max(wait_seconds, _START_SECONDS)
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        while absent := [index for index in range(self._count) if index not in self._workers]:
            for index, process in enumerate(self._processes):
                if (code := process.poll()) is not None:
                    raise BenchmarkError(f"worker {index} ended with code {code} as it started")
            if clock() > deadline:
                listed = ", ".join(map(str, absent))
                raise BenchmarkError(f"worker {listed} did not report within {seconds:g} s")
            await asyncio.sleep(_POLL_SECONDS)
        return [self._workers[index] for index in range(self._count)]

    def _start(self, port: int, index: int) -> subprocess.Popen[bytes]:
        arguments = map(str, (port, index, logging.root.manager.disable))
        return subprocess.Popen(
            [sys.executable, "-P", "-m", follower.__name__, *arguments],
            stdin=subprocess.PIPE,
            # NumPy's idle threads would spin, and count as the generator's CPU.
            env=os.environ | {follower.TOKEN_VARIABLE: self._token, "OPENBLAS_NUM_THREADS": "1"},
            # Ctrl-C is for the leader, which ends the run in order. A whole new session would be
            # a scheduling group too, and `sched_yield` makes way only within one.
            process_group=0,
        )

    async def _welcome(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        link = Link(reader, writer)
        with contextlib.closing(link), contextlib.suppress(OSError, asyncio.CancelledError):
            async with asyncio.timeout(_GREETING_SECONDS):
                greeting: Greeting = await link.receive(Greeting, _GREETING_BYTES)
            is_awaited = 0 <= greeting.index < self._count and greeting.index not in self._workers
            if is_awaited and hmac.compare_digest(greeting.token.encode(), self._token.encode()):
                worker = self._workers[greeting.index] = RemoteWorker(greeting.index, link)
                await worker.listen()
