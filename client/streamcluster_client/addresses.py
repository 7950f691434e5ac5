"""Where brokers listen."""

from typing import NamedTuple

_DEFAULT_PORT = "9092"


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_bootstrap(text: str) -> list[Address]:
    """From `host:port,host:port`. An IPv6 host stands in brackets."""
    addresses = [_parse(part) for part in text.lstrip("\ufeff").replace(",", " ").split()]
    if not addresses:
        raise ValueError("the bootstrap list is empty; give host:port")
    return list(dict.fromkeys(addresses))


def _parse(text: str) -> Address:
    rest = text.removeprefix("PLAINTEXT://")
    has_port = ":" in rest and not rest.endswith("]")
    host, port = rest.rsplit(":", 1) if has_port else (rest, _DEFAULT_PORT)
    if host.startswith("[") and host.endswith("]"):
        host = host[1:-1]
    elif ":" in host:
        host = ""
    if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise ValueError(f"the bootstrap address {text!r} is not host:port")
    return Address(host, int(port))
