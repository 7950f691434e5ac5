"""How a client came in. It is settled before the first request."""

from typing import NamedTuple

from streamcluster_broker.settings import DEFAULT_LISTENER, Authentication

ANONYMOUS = "User:ANONYMOUS"


class ClientCertificate(NamedTuple):
    """One that an authority of the listener has signed."""

    # By RFC 2253, like CN=orders,O=shop.
    subject: str
    # SHA-256 of its DER, in hex.
    fingerprint: str
    expires_ms: int


class Arrival(NamedTuple):
    listener: str = DEFAULT_LISTENER
    # What the listener asks of its clients.
    authentication: Authentication = "none"
    certificate: ClientCertificate | None = None
    # Of the listener's Unix socket on this shard, if it has one.
    socket_path: str = ""
    declared_only: bool = False


PLAINLY = Arrival()
