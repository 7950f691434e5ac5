"""A host for each broker: network namespaces on one bridge, with a firewall each."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from tests.faults.sandbox import run

# Reserved for documentation, and the sandbox has no route to anywhere else.
_SUBNET = "192.0.2"
CLIENTS = f"{_SUBNET}.254"
_BRIDGE = "hub"
_FIREWALL = """
table ip faults {
    set unheard { type ipv4_addr; }
    chain input { type filter hook input priority 0; ip saddr @unheard drop; }
}
"""


def address_of(broker: int) -> str:
    return f"{_SUBNET}.{broker + 1}"


class Network:
    """The clients are on the bridge itself. Packets are dropped in silence, never refused."""

    def __init__(self, folder: Path, hosts: int, undo: ExitStack) -> None:
        self._folder = folder
        self._hosts = range(hosts)
        run("ip", "link", "add", _BRIDGE, "address", "02:00:00:00:00:fe", "type", "bridge")
        undo.callback(run, "ip", "link", "delete", _BRIDGE)
        run("ip", "address", "add", f"{CLIENTS}/24", "dev", _BRIDGE)
        run("ip", "link", "set", _BRIDGE, "up")
        for host in self._hosts:
            self._add_host(host, undo)

    def on_host(self, host: int) -> list[str]:
        """The words that run the command after them on this host."""
        return ["nsenter", f"--net={self._namespace(host)}"]

    def deafen(self, host: int, to: Iterable[int]) -> None:
        """`host` gets nothing from these hosts, though they still get what it sends."""
        addresses = ", ".join(map(address_of, to))
        run(*self.on_host(host), "nft", f"add element ip faults unheard {{ {addresses} }}")

    def cut(self, host: int, others: Iterable[int]) -> None:
        for other in others:
            self.deafen(host, [other])
            self.deafen(other, [host])

    def heal(self) -> None:
        for host in self._hosts:
            run(*self.on_host(host), "nft", "flush set ip faults unheard")

    def unplug(self, host: int) -> None:
        run("ip", "link", "set", _port(host), "nomaster")

    def plug_in(self, host: int) -> None:
        run("ip", "link", "set", _port(host), "master", _BRIDGE, "up")

    def _namespace(self, host: int) -> Path:
        return self._folder / f"host-{host}"

    def _add_host(self, host: int, undo: ExitStack) -> None:
        namespace = self._namespace(host)
        namespace.touch()
        run("unshare", f"--net={namespace}", "true")
        undo.callback(run, "umount", namespace)
        run("ip", "link", "add", _port(host), "type", "veth", "peer", "eth0", "netns", namespace)
        undo.callback(run, "ip", "link", "delete", _port(host))
        self.plug_in(host)
        steps = f"address add {address_of(host)}/24 dev eth0\nlink set eth0 up\nlink set lo up\n"
        run(*self.on_host(host), "ip", "-batch", "-", stdin=steps)
        run(*self.on_host(host), "nft", "-f", "-", stdin=_FIREWALL)


def _port(host: int) -> str:
    return f"port{host}"
