"""A local cluster's folder: its key, a settings file for each broker, and the bootstrap address."""

import codecs
import os
import secrets
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from streamcluster_broker.config.file import dump_settings, load_settings
from streamcluster_broker.errors import StartupError
from streamcluster_broker.settings import (
    DEFAULT_LISTENER,
    Authentication,
    Authorization,
    BrokerSettings,
    ConfigValue,
    ListenerSettings,
    SqliteStoreSettings,
)
from streamcluster_cli.local import security
from streamcluster_cli.local.ports import LOOPBACK

DEFAULT_PORT = 9092
KEY_FILE = "cluster.key"
REGISTER_FILE = "register.db"


class Entrance(NamedTuple):
    """A listener, but for its port."""

    name: str = DEFAULT_LISTENER
    tls: bool = False
    authentication: Authentication = "none"


_ONLY_PLAIN = (Entrance(),)


class Shape(Struct, frozen=True):
    brokers: int = 3
    shards: int = 1
    config: dict[str, ConfigValue] = {}
    listeners: tuple[Entrance, ...] = _ONLY_PLAIN
    # Between brokers.
    tls: bool = False
    authorization: Authorization = "none"
    super_users: tuple[str, ...] = ()

    @property
    def port_count(self) -> int:
        return self.brokers * ((len(self.listeners) + 1) * self.shards + 2)


def shape_of(broker: BrokerSettings) -> Shape:
    listeners = broker.client_listeners()
    return Shape(
        len(broker.seeds),
        broker.shards,
        broker.config,
        tuple(Entrance(each.name, bool(each.tls), each.authentication) for each in listeners),
        bool(broker.tls),
        broker.authorization,
        broker.super_users,
    )


def read_shape(resource_file: Path) -> Shape:
    """What a StreamCluster resource asks for, as far as it means anything on one machine."""
    from streamcluster_operator.resources.cluster import load_cluster_spec

    try:
        content = resource_file.read_bytes()
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        spec = load_cluster_spec(content.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except OSError as error:
        raise StartupError(f"{resource_file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise StartupError(f"{resource_file}: not text in UTF-8 or UTF-16") from None
    except ValueError as error:
        raise StartupError(f"{resource_file}: {error}") from None
    listeners = tuple(Entrance(each.name, each.has_tls, each.method) for each in spec.listeners)
    has_certificates = any(each.authentication == "tls" for each in listeners)
    return Shape(
        spec.brokers,
        spec.cpus,
        spec.broker_config(),
        listeners,
        spec.has_tls,
        spec.authorization,
        (*(spec.super_users or ()), *[security.ADMIN_PRINCIPAL] * has_certificates),
    )


def plan(shape: Shape, first_port: int) -> list[BrokerSettings]:
    """One block of ports: the first listener's, the peer, admin and metrics ports, then the
    other listeners'."""
    if first_port + shape.port_count > 65536:
        raise StartupError(f"--port {first_port} leaves no room for {shape.port_count} ports")
    first_peer = first_port + shape.brokers * shape.shards
    first_admin = first_peer + shape.brokers * shape.shards
    peer_ports = range(first_peer, first_admin, shape.shards)
    others = range(first_admin + 2 * shape.brokers, 65536, shape.brokers * shape.shards)

    def listeners(broker: int) -> tuple[ListenerSettings, ...]:
        return tuple(
            ListenerSettings(
                name=name,
                port=start + broker * shape.shards,
                tls=security.tls_settings(authentication) if tls else None,
                authentication=authentication,
            )
            for (name, tls, authentication), start in zip(
                shape.listeners, chain([first_port], others), strict=False
            )
        )

    return [
        BrokerSettings(
            broker_id=broker,
            data_dir=f"broker-{broker}",
            store=SqliteStoreSettings(path=REGISTER_FILE),
            key_file=KEY_FILE,
            socket_dir="sockets",
            seeds=tuple(f"{LOOPBACK}:{port}" for port in peer_ports),
            shards=shape.shards,
            port=first_port + broker * shape.shards,
            peer_port=peer_ports[broker],
            admin_port=first_admin + broker,
            metrics_port=first_admin + shape.brokers + broker,
            listeners=() if shape.listeners == _ONLY_PLAIN else listeners(broker),
            tls=security.tls_settings() if shape.tls else None,
            authorization=shape.authorization,
            super_users=shape.super_users,
            config=shape.config,
        )
        for broker in range(shape.brokers)
    ]


def bootstrap_address(brokers: list[BrokerSettings]) -> str:
    return next(iter(bootstrap_addresses(brokers).values()))


def bootstrap_addresses(brokers: list[BrokerSettings]) -> dict[str, str]:
    """By listener."""
    found: dict[str, list[str]] = {}
    for broker in brokers:
        for each in broker.client_listeners():
            host = each.advertised_host or broker.advertised_host
            found.setdefault(each.name, []).append(f"{host}:{each.port}")
    return {name: ",".join(addresses) for name, addresses in found.items()}


class ClusterFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def settings_file(self, broker: int) -> Path:
        return self.path / f"broker-{broker}.yaml"

    def log_file(self, broker: int) -> Path:
        return self.path / f"broker-{broker}.log"

    def holds_cluster(self) -> bool:
        """Any part of one counts: a new key or register beside old data would strand it."""
        signs = (KEY_FILE, REGISTER_FILE, "bootstrap", "broker-[0-9]*")
        return any(any(self.path.glob(sign)) for sign in signs)

    def create(self, shape: Shape, first_port: int) -> None:
        if self.holds_cluster():
            raise StartupError(f"{self.path} already holds a cluster; choose another folder")
        brokers = plan(shape, first_port)
        key = secrets.token_hex(32)
        private = security.secret_files(brokers, key.encode(), bootstrap_addresses(brokers))
        if taken := next((name for name in private if (self.path / name).exists()), None):
            raise StartupError(f"{self.path / taken} exists already; choose another folder")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            _write_new(self.path / KEY_FILE, key + "\n", 0o600)
            for name, text in private.items():
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                _write_new(self.path / name, text, 0o644 if name.endswith(".crt") else 0o600)
            for broker in brokers:
                _write_new(self.settings_file(broker.broker_id), dump_settings(broker))
            _write_new(self.path / "bootstrap", bootstrap_address(brokers) + "\n")
        except OSError as error:
            raise StartupError(
                f"cannot write {error.filename or self.path}: {error.strerror}"
            ) from None

    def load(self) -> list[BrokerSettings]:
        count = len(load_settings(self.settings_file(0)).seeds)
        return [load_settings(self.settings_file(broker)) for broker in range(count)]


def _write_new(path: Path, text: str, mode: int = 0o644) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(descriptor)
