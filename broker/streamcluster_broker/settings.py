"""A broker's settings file. The operator and `streamcluster local` write it."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_SHARDS = 64
MAX_BROKERS = 1000
MAX_LISTENERS = 8
# The name of the one listener of a broker that lists none.
DEFAULT_LISTENER = "plain"
LISTENER_NAME = r"^[a-z]([a-z0-9-]{0,9}[a-z0-9])?$"
ETCD_URL = r"^https?://([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}/?$"

Port = Annotated[int, Meta(ge=1, le=65535)]
ConfigValue = str | int | float | bool
Authentication = Literal["none", "scram-sha-256", "scram-sha-512", "plain", "tls"]
Authorization = Literal["none", "acl"]
PRINCIPAL = r"^User:.+$"


class _Section(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    pass


class SqliteStoreSettings(_Section, frozen=True, tag="sqlite"):
    path: str


class KubernetesStoreSettings(_Section, frozen=True, tag="kubernetes"):
    """The Secret that holds the register, reached with the pod's service account."""

    namespace: str
    name: str


class EtcdStoreSettings(_Section, frozen=True, kw_only=True, tag="etcd"):
    # Client URLs of the members.
    endpoints: Annotated[tuple[str, ...], Meta(min_length=1)]
    # The register's keys are under it. No two clusters may share one.
    prefix: Annotated[str, Meta(min_length=1, max_length=512)] = "/streamcluster"
    # Without one, the system's authorities are trusted.
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    username: str | None = None
    password_file: str | None = None

    def __post_init__(self) -> None:
        for url in self.endpoints:
            if not re.fullmatch(ETCD_URL, url) or int(url.rstrip("/").rpartition(":")[2]) > 65535:
                raise ValueError(f"endpoints: {url!r} is not like https://HOST:2379")
            if url.startswith("http:") and (self.ca_file or self.cert_file):
                raise ValueError(f"endpoints: {url} has no TLS, so certificates would go unused")
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("certFile and keyFile go together")
        if (self.username is None) != (self.password_file is None):
            raise ValueError("username and passwordFile go together")


class TlsSettings(_Section, frozen=True, kw_only=True, omit_defaults=True):
    """Files in PEM, which are read again when they change."""

    cert_file: str
    key_file: str
    # The authorities that a client's certificate must come from.
    client_ca_file: str | None = None


class ListenerSettings(_Section, frozen=True, kw_only=True, omit_defaults=True):
    name: Annotated[str, Meta(pattern=LISTENER_NAME)]
    # Shard N listens on port + N.
    port: Port
    tls: TlsSettings | None = None
    authentication: Authentication = "none"
    # A client's certificate must also be one that a declared user lists.
    declared_only: bool = False
    # These two default to the broker's.
    listen_host: str | None = None
    advertised_host: str | None = None
    # Clients are told this + N. It defaults to `port`.
    advertised_port: Port | None = None
    # Clients are told nothing of this broker until the intent gives its addresses.
    await_addresses: bool = False

    def __post_init__(self) -> None:
        if self.authentication in ("plain", "tls") and self.tls is None:
            raise ValueError(f"authentication {self.authentication} needs tls")
        if (self.authentication == "tls") != bool(self.tls and self.tls.client_ca_file):
            raise ValueError("authentication tls and tls.clientCaFile go together")
        if self.declared_only and self.authentication != "tls":
            raise ValueError("declaredOnly needs authentication tls")

    @property
    def protocol(self) -> str:
        """As in a client's `security.protocol`."""
        transport = "SSL" if self.tls else "PLAINTEXT"
        return transport if self.authentication in ("none", "tls") else f"SASL_{transport}"


class BrokerSettings(_Section, frozen=True, kw_only=True):
    broker_id: Annotated[int, Meta(ge=0, lt=MAX_BROKERS)]
    data_dir: str
    store: SqliteStoreSettings | KubernetesStoreSettings | EtcdStoreSettings
    # A file with the cluster's key, which peers and admin callers must hold.
    key_file: str
    # "host:port" of every broker's peer port, this one's too; the position is the broker id.
    seeds: Annotated[tuple[str, ...], Meta(min_length=1)]
    shards: Annotated[int, Meta(ge=1, le=MAX_SHARDS)] = 1
    rack: str | None = None

    listen_host: str = "127.0.0.1"
    advertised_host: str = "127.0.0.1"
    # Where peers dial this broker. STREAMCLUSTER_PEER_HOST overrides it, for a pod's own IP.
    peer_host: str = "127.0.0.1"
    # Shard N listens on port + N, unless there are `listeners`, and on peer_port + N.
    port: Port = 9092
    peer_port: Port = 9192
    # /status, for holders of the cluster's key.
    admin_port: Port = 9292
    # /metrics, /healthz and /readyz, open to all.
    metrics_port: Port = 9293

    listeners: Annotated[tuple[ListenerSettings, ...], Meta(max_length=MAX_LISTENERS)] = ()
    # If set, each shard also serves each listener on a Unix socket in this folder.
    socket_dir: str | None = None
    # For the admin port, and for links to those peers that have it too.
    tls: TlsSettings | None = None

    # Under `acl`, a client may do only what an ACL allows.
    authorization: Authorization = "none"
    # Principals that no ACL binds, like User:admin.
    super_users: tuple[Annotated[str, Meta(pattern=PRINCIPAL)], ...] = ()

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    # Kafka's own setting names.
    config: dict[str, ConfigValue] = {}

    def client_listeners(self) -> tuple[ListenerSettings, ...]:
        return self.listeners or (ListenerSettings(name=DEFAULT_LISTENER, port=self.port),)
