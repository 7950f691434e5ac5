"""The generator's own CPU and traffic, and whether either was the limit."""

import socket
import time
from dataclasses import dataclass
from functools import cache
from typing import Self

import msgspec
import psutil

from streamcluster_bench.plan import Address
from streamcluster_bench.probes import machine
from streamcluster_bench.result import GeneratorUsage, Network

_SATURATED = 0.9
_AMOUNTS = ("seconds", "cpu", "loop_busy", "throttled", "sent_bytes", "received_bytes")


class Counters(msgspec.Struct, frozen=True):
    """One worker's reading, or the difference between readings."""

    host: str
    interface: str | None
    link_gbps: float | None
    seconds: float
    cpu: float
    loop_busy: float
    """How long the event loop's thread ran, or waited for a CPU."""
    throttled: float
    sent_bytes: int
    received_bytes: int

    @classmethod
    def read(cls, interface: str | None) -> Self:
        traffic = psutil.net_io_counters(pernic=True).get(interface) if interface else None
        return cls(
            host=socket.gethostname(),
            interface=interface,
            link_gbps=_link_gbps(interface),
            seconds=time.monotonic(),
            cpu=time.process_time(),
            loop_busy=time.thread_time() + machine.seconds_waiting_for_cpu(),
            throttled=machine.seconds_throttled() or 0,
            sent_bytes=traffic.bytes_sent if traffic else 0,
            received_bytes=traffic.bytes_recv if traffic else 0,
        )

    def plus(self, other: Self, sign: int = 1) -> Self:
        sums = {name: getattr(self, name) + sign * getattr(other, name) for name in _AMOUNTS}
        return msgspec.structs.replace(self, **sums)


@cache
def _link_gbps(interface: str | None) -> float | None:
    link = psutil.net_if_stats().get(interface) if interface else None
    return link.speed / 1000 if link and link.speed > 0 else None


@dataclass(frozen=True)
class Use:
    """What each worker used while it was measured."""

    workers: list[Counters]

    def plus(self, other: "Use", sign: int = 1) -> "Use":
        return Use([a.plus(b, sign) for a, b in zip(self.workers, other.workers, strict=True)])

    @property
    def cpu_seconds(self) -> float:
        return sum(each.cpu for each in self.workers)

    @property
    def throttled_seconds(self) -> float:
        return round(max(each.throttled for each in self.workers), 3)

    @property
    def is_starved(self) -> bool:
        return any(each.loop_busy > 2 * each.cpu for each in self.workers)

    def cpu(self) -> GeneratorUsage:
        cores = sum(each.cpu / each.seconds for each in self.workers)
        return GeneratorUsage(cpu_seconds=round(self.cpu_seconds, 3), cpu_cores=round(cores, 3))

    def network(self) -> Network | None:
        first = self.workers[0]
        if first.interface is None:
            return None
        # Workers on one machine all see the same counters.
        hosts = {each.host: each for each in self.workers}.values()
        return Network(
            sent_gbps=round(sum(_gbps(each.sent_bytes, each) for each in hosts), 4),
            received_gbps=round(sum(_gbps(each.received_bytes, each) for each in hosts), 4),
            interface=first.interface,
            link_gbps=first.link_gbps,
        )

    def limit(self) -> str | None:
        if any(each.loop_busy >= _SATURATED * each.seconds for each in self.workers):
            return "generator"
        for each in self.workers:
            busiest = _gbps(max(each.sent_bytes, each.received_bytes), each)
            if each.link_gbps and busiest >= _SATURATED * each.link_gbps:
                return "network"
        return None


def _gbps(size: int, counters: Counters) -> float:
    return size * 8 / 1e9 / counters.seconds


def route_to(address: Address) -> tuple[str | None, bool]:
    """The interface that leads to an address, and whether the address is this machine's own."""
    try:
        family, *_, target = socket.getaddrinfo(address.host, address.port)[0]
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(target)  # picks a route and sends nothing
            source = probe.getsockname()[0]
    except OSError:
        return None, False
    is_local = source in (target[0], "127.0.0.1")
    for name, owned in psutil.net_if_addrs().items():
        if any(each.address == ("127.0.0.1" if is_local else source) for each in owned):
            return name, is_local
    return None, is_local
