"""Finds runs of free loopback ports."""

import random
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from streamcluster_broker.errors import StartupError

LOOPBACK = "127.0.0.1"
# Below the ports that outgoing connections and Kubernetes' NodePorts take.
_SEARCHED = range(20_000, 30_000)


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


@contextmanager
def reserved_ports(count: int) -> Iterator[int]:
    """The first of `count` free TCP ports in a row, which no other caller gets meanwhile.

    The reservation is the UDP port of the same number. It leaves the TCP port free for a broker,
    lasts while that broker restarts, and ends with this process.
    """
    starts = _SEARCHED[: max(0, len(_SEARCHED) - count)]
    for first in random.SystemRandom().sample(starts, min(200, len(starts))):
        with ExitStack() as held:
            if all(_reserve(held, port) for port in range(first, first + count)):
                yield first
                return
    raise StartupError(f"found no {count} free ports in a row; choose them with --port")


def _reserve(held: ExitStack, port: int) -> bool:
    try:
        held.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind((LOOPBACK, port))
    except OSError:
        return False
    return is_free(port)
