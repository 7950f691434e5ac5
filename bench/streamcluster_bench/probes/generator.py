"""The generator's own CPU and traffic, and whether either was the limit."""

import socket
import time
from dataclasses import dataclass
from typing import Self

import psutil

from streamcluster_bench.plan import Address
from streamcluster_bench.probes import machine
from streamcluster_bench.result import GeneratorUsage, Network

_SATURATED = 0.9


@dataclass(frozen=True)
class Counters:
    seconds: float
    cpu: float
    waiting_for_cpu: float
    throttled: float | None
    sent_bytes: int
    received_bytes: int

    @classmethod
    def read(cls, interface: str | None) -> Self:
        traffic = psutil.net_io_counters(pernic=True).get(interface or "")
        return cls(
            seconds=time.perf_counter(),
            cpu=time.process_time(),
            waiting_for_cpu=machine.seconds_waiting_for_cpu(),
            throttled=machine.seconds_throttled(),
            sent_bytes=traffic.bytes_sent if traffic else 0,
            received_bytes=traffic.bytes_recv if traffic else 0,
        )


@dataclass(frozen=True)
class Use:
    """The difference between two readings."""

    before: Counters
    after: Counters
    interface: str | None

    @property
    def _seconds(self) -> float:
        return self.after.seconds - self.before.seconds

    def cpu(self) -> GeneratorUsage:
        used = self.after.cpu - self.before.cpu
        return GeneratorUsage(cpu_seconds=round(used, 3), cpu_cores=round(used / self._seconds, 3))

    def throttled_seconds(self) -> float | None:
        if self.before.throttled is None or self.after.throttled is None:
            return None
        return round(self.after.throttled - self.before.throttled, 3)

    def network(self) -> Network | None:
        if self.interface is None:
            return None
        scale = 8 / 1e9 / self._seconds
        link = psutil.net_if_stats().get(self.interface)
        return Network(
            sent_gbps=round((self.after.sent_bytes - self.before.sent_bytes) * scale, 4),
            received_gbps=round(
                (self.after.received_bytes - self.before.received_bytes) * scale, 4
            ),
            interface=self.interface,
            link_gbps=link.speed / 1000 if link and link.speed > 0 else None,
        )

    def limit(self) -> str | None:
        # The generator is one thread: it is the limit when it is always running or waiting to.
        waited = self.after.waiting_for_cpu - self.before.waiting_for_cpu
        if self.after.cpu - self.before.cpu + waited >= _SATURATED * self._seconds:
            return "generator"
        network = self.network()
        if network is None or network.link_gbps is None:
            return None
        busiest = max(network.sent_gbps, network.received_gbps)
        return "network" if busiest >= _SATURATED * network.link_gbps else None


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
