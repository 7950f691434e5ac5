"""Finds out when a broker that has just started can be dialled at the address that clients get.

On Kubernetes that address drops packets until kube-proxy has heard of the new pod, and a client
that tries it too early hangs for seconds. Peers dial the pod itself, and so notice nothing.
"""

import asyncio
import logging
import socket
from contextlib import suppress

from streamcluster_broker.control.health import is_formed
from streamcluster_broker.metadata.state import Broker, ClusterState

logger = logging.getLogger(__name__)

# A lost SYN is sent again only after a second, and then after two more.
CONNECT_SECONDS = 0.5
PAUSE_SECONDS = 0.1
# The address may be one that only clients can reach.
PATIENCE_SECONDS = 20.0


class Reach:
    def __init__(self, me: int, unreached: set[int]) -> None:
        """Keeps in `unreached` the brokers that clients should not be sent to yet."""
        self._me = me
        self._unreached = unreached
        self._before = ClusterState()
        self._probes: dict[int, asyncio.Task[None]] = {}

    def track(self, state: ClusterState) -> None:
        before, self._before = self._before, state
        for broker in state.brokers.values():
            known = before.brokers.get(broker.id)
            has_started = known is None or known.incarnation != broker.incarnation
            if (has_started or broker.retired) and (probe := self._probes.pop(broker.id, None)):
                probe.cancel()
                self._unreached.discard(broker.id)
            if has_started and not broker.retired and broker.id != self._me and is_formed(before):
                self._unreached.add(broker.id)
                self._probes[broker.id] = asyncio.create_task(self._probe(broker))

    async def _probe(self, broker: Broker) -> None:
        # The last shard's port is the one that a Service lacks after a broker gains shards.
        host, port = broker.host, broker.port + broker.shards - 1
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while True:
                    if await _answers(host, port):
                        break
                    await asyncio.sleep(PAUSE_SECONDS)
        except TimeoutError:
            logger.warning(
                "broker %d cannot be dialled at %s:%d from here; assuming that clients can",
                *(broker.id, host, port),
            )
        self._unreached.discard(broker.id)


async def _answers(host: str, port: int) -> bool:
    loop = asyncio.get_running_loop()
    with suppress(OSError, UnicodeError):
        for family, *_, address in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
            with suppress(OSError), socket.socket(family, socket.SOCK_STREAM) as connection:
                connection.setblocking(False)
                async with asyncio.timeout(CONNECT_SECONDS):
                    await loop.sock_connect(connection, address)
                return True
    return False
