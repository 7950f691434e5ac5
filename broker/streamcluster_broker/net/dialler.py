"""Keeps a connection open to each of a changing set of peers."""

import asyncio
import logging
import socket
from collections.abc import Callable, Collection
from typing import NamedTuple

from streamcluster_broker.net.channel import Channel
from streamcluster_broker.net.handshake import Credentials, dial
from streamcluster_broker.net.stream import Hello

logger = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.01
LONGEST_PAUSE_SECONDS = 0.25


class Target(NamedTuple):
    host: str
    port: int
    hello: Hello
    # A new incarnation gets a new connection, even at the old address.
    incarnation: int
    # Tried every other time: a broker that has moved cannot say so while it cannot register.
    fallback: tuple[str, int] | None = None


class Dialler:
    def __init__(
        self,
        credentials: Credentials,
        on_connected: Callable[[Hello, socket.socket, int], Channel],
        on_refused: Callable[[int], None] | None = None,
    ) -> None:
        self._credentials = credentials
        self._on_connected = on_connected
        self._on_refused = on_refused
        self._tasks: dict[Target, asyncio.Task[None]] = {}

    def keep(self, targets: Collection[Target]) -> None:
        for target in [target for target in self._tasks if target not in targets]:
            self._tasks.pop(target).cancel()
        for target in targets:
            if target not in self._tasks:
                self._tasks[target] = asyncio.create_task(self._stay_connected(target))

    async def _stay_connected(self, target: Target) -> None:
        pause = FIRST_PAUSE_SECONDS
        registered = target.host, target.port
        address = registered
        while True:
            try:
                connection, version = await dial(*address, self._credentials, target.hello)
            except OSError as error:
                logger.debug("cannot reach node %d: %r", target.hello.target, error)
                is_gone = isinstance(error, ConnectionRefusedError) and address == registered
                if is_gone and self._on_refused:
                    self._on_refused(target.hello.target)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
                address = (
                    target.fallback if target.fallback and address == registered else registered
                )
            else:
                pause, address = FIRST_PAUSE_SECONDS, registered
                channel = self._on_connected(target.hello, connection, version)
                try:
                    await channel.wait_closed()
                finally:
                    channel.close()
            await asyncio.sleep(pause)
