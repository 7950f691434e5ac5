"""What a set of ACLs allows. Sets of operations are bit sets, as in Kafka's replies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple

from streamcluster_broker.metadata.state import Acl
from streamcluster_wire.acl_codes import WILDCARD, Operation, Pattern, Permission

# To allow the key is to allow the value too. A denial implies nothing.
_IMPLIED: dict[int, int] = {
    Operation.READ: Operation.DESCRIBE,
    Operation.WRITE: Operation.DESCRIBE,
    Operation.DELETE: Operation.DESCRIBE,
    Operation.ALTER: Operation.DESCRIBE,
    Operation.ALTER_CONFIGS: Operation.DESCRIBE_CONFIGS,
}
_EVERY_OPERATION = sum(1 << operation for operation in Operation)

# Text that is no address matches only itself.
Host = IPv4Address | IPv6Address | str


def host_of(text: str) -> Host:
    try:
        address = ip_address(text)
    except ValueError:
        return text
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


class _Rule(NamedTuple):
    hosts: IPv4Network | IPv6Network | Host
    allowed: int
    denied: int

    def binds(self, host: Host) -> bool:
        if isinstance(self.hosts, IPv4Network | IPv6Network):
            return not isinstance(host, str) and host in self.hosts
        return self.hosts in (WILDCARD, host)


def _rule_of(acl: Acl) -> _Rule:
    hosts: IPv4Network | IPv6Network | Host = WILDCARD
    if acl.host != WILDCARD:
        hosts = ip_network(acl.host, strict=False) if "/" in acl.host else host_of(acl.host)
    named = _EVERY_OPERATION if acl.operation == Operation.ALL else 1 << acl.operation
    if acl.permission != Permission.ALLOW:
        return _Rule(hosts, 0, named)
    return _Rule(hosts, named | 1 << _IMPLIED.get(acl.operation, acl.operation), 0)


class Rules:
    """The ACLs of one principal, by the resources that they cover."""

    def __init__(self, acls: Iterable[Acl]) -> None:
        self._literal: defaultdict[tuple[int, str], list[_Rule]] = defaultdict(list)
        # The wildcard is the empty prefix.
        self._prefixed: defaultdict[tuple[int, str], list[_Rule]] = defaultdict(list)
        for acl in acls:
            if acl.pattern == Pattern.PREFIXED:
                self._prefixed[acl.resource, acl.name].append(_rule_of(acl))
            elif acl.name == WILDCARD:
                self._prefixed[acl.resource, ""].append(_rule_of(acl))
            else:
                self._literal[acl.resource, acl.name].append(_rule_of(acl))
        self._prefix_lengths = sorted({len(prefix) for _, prefix in self._prefixed})

    def verdict(self, resource: int, name: str, host: Host) -> tuple[int, int]:
        """The operations that they allow, and those that they deny."""
        rules = [*self._literal.get((resource, name), ())]
        for length in self._prefix_lengths:
            if length > len(name):
                break
            rules += self._prefixed.get((resource, name[:length]), ())
        allowed = denied = 0
        for rule in rules:
            if rule.binds(host):
                allowed |= rule.allowed
                denied |= rule.denied
        return allowed, denied

    def examples(self, resource: int) -> Iterator[str]:
        """For each pattern, a name that it covers and that no narrower pattern singles out."""
        yield from (name for kind, name in self._literal if kind == resource)
        yield from (f"{prefix}\0" for kind, prefix in self._prefixed if kind == resource)
