"""A worker's process: it dials the leader and carries out its orders.

The leader starts those on its own machine as `python -m` this module, and gives them the
credentials on standard input.
"""

import asyncio
import contextlib
import logging
import os
import resource
import signal
import sys
import time
from typing import Any

import msgspec
import uvloop

from streamcluster_bench.credentials import Credentials
from streamcluster_bench.crew.link import Link
from streamcluster_bench.crew.orders import Answer, Disconnect, Greeting, Order
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.launch import Meeting
from streamcluster_bench.load.worker import Worker
from streamcluster_bench.plan import Address

TOKEN_VARIABLE = "STREAMCLUSTER_RUN_TOKEN"
_DIAL_SECONDS = 2.0
_REDIAL_SECONDS = 0.5


def allow_many_files() -> int:
    """Raises the limit on open files as far as it goes, and returns it."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (most, 10_240):  # macOS refuses its own hard limit
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
            break
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit


async def follow(
    meeting: Meeting, index: int, wait_seconds: float, credentials: Credentials
) -> None:
    """Returns when the leader says that the run is over."""
    allow_many_files()
    link = await _dial(meeting.leader, wait_seconds)
    link.send(Greeting(index, meeting.token))
    worker = Worker(credentials=credentials)
    running: set[asyncio.Task[None]] = set()

    async def obey(number: int, order: Order) -> None:
        try:
            answer = await worker.obey(order)
        except Exception as error:
            answer = Answer(failure=_describe(error))
        link.send((number, answer))

    def note_crash(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        # A pacer that has raised sends no more, and the cluster would get the blame.
        if "future" in context or "exception" not in context:
            loop.default_exception_handler(context)
        else:
            worker.fail(_describe(context["exception"]))

    asyncio.get_running_loop().set_exception_handler(note_crash)
    try:
        while message := await link.receive(tuple[int, Order] | None):
            if isinstance(message[1], Disconnect):
                await _cancel(running)
            task = asyncio.create_task(obey(*message))
            running.add(task)
            task.add_done_callback(running.discard)
    except OSError as error:
        raise BenchmarkError(f"worker {index} lost the leader: {error}") from None
    finally:
        await _cancel(running)
        await worker.obey(Disconnect())
        link.close()


def _describe(error: BaseException) -> str:
    if isinstance(error, BenchmarkError):
        return str(error)
    sys.excepthook(type(error), error, error.__traceback__)
    return repr(error)


async def _cancel(tasks: set[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def _dial(leader: Address, seconds: float) -> Link:
    deadline = time.monotonic() + seconds
    while True:
        try:
            async with asyncio.timeout(_DIAL_SECONDS):
                return Link(*await asyncio.open_connection(leader.host, leader.port))
        except OSError as error:
            if time.monotonic() > deadline:
                cause = str(error) or "no answer"
                raise BenchmarkError(f"cannot reach the leader at {leader}: {cause}") from None
        await asyncio.sleep(_REDIAL_SECONDS)


def _main(port: str, index: str, silenced_level: str) -> None:
    # Under `stty tostop`, a warning from the terminal's background would stop this process.
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s: %(message)s")
    logging.disable(int(silenced_level))
    meeting = Meeting(Address("127.0.0.1", int(port)), os.environ[TOKEN_VARIABLE])
    credentials = msgspec.json.decode(sys.stdin.buffer.read(), type=Credentials)
    with contextlib.suppress(BenchmarkError):  # the leader has ended, and has said why
        uvloop.run(follow(meeting, int(index), 0, credentials))


if __name__ == "__main__":
    _main(*sys.argv[1:])
