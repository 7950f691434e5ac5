"""Reads and writes a broker's settings file. Any fault is a one-line `StartupError`."""

import itertools
import os
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import structs

from streamcluster_broker.config.broker import parse_broker_config
from streamcluster_broker.config.setting import ConfigError, quoted, suggestion
from streamcluster_broker.errors import StartupError
from streamcluster_broker.settings import (
    BrokerSettings,
    ConfigValue,
    EtcdStoreSettings,
    SqliteStoreSettings,
    TlsSettings,
)

PEER_HOST_VARIABLE = "STREAMCLUSTER_PEER_HOST"
MIN_KEY_BYTES = 16

_MAX_FILE_BYTES = 1024 * 1024
# An alias can make YAML nest without end.
_DEEPEST = 3
_HOST = r"[A-Za-z0-9_.-]+"
_IPV6 = r"[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*:[0-9A-Fa-f.]*"
_SEED = re.compile(rf"({_HOST}|\[{_IPV6}\]):([0-9]{{1,5}})")

_Files = TypeVar("_Files", EtcdStoreSettings, TlsSettings)


def load_settings(path: str | Path) -> BrokerSettings:
    path = Path(path)
    try:
        settings = _convert(_parse(_read(path, "settings")))
        if peer_host := os.environ.get(PEER_HOST_VARIABLE, "").strip():
            settings = structs.replace(settings, peer_host=peer_host)
        _check_addresses(settings)
        _check_listeners(settings)
        _check_ports(settings)
        return _with_absolute_paths(settings, path.absolute().parent)
    except ConfigError as error:
        raise StartupError(f"{path}: {error}") from None


def dump_settings(settings: BrokerSettings) -> str:
    document = msgspec.json.decode(msgspec.json.encode(settings))
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def read_key(path: str | Path) -> bytes:
    key = _read(Path(path), "key").strip()
    if len(key) < MIN_KEY_BYTES:
        raise StartupError(
            f"{path}: the cluster's key has {len(key)} bytes and needs at least {MIN_KEY_BYTES}"
        )
    return key


def split_address(address: str) -> tuple[str, int]:
    """The host and port of a seed: "host:port" or "[IPv6 address]:port"."""
    match = _SEED.fullmatch(address)
    if not match or not 1 <= int(match[2]) <= 65535:
        raise ConfigError(f"seeds: {quoted(address)} is not host:port")
    return match[1].strip("[]"), int(match[2])


def _read(path: Path, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise StartupError(f"{path}: cannot read the {what} file: {error.strerror}") from None
    if len(content) > _MAX_FILE_BYTES:
        raise StartupError(f"{path}: too large for a {what} file")
    return content


def _parse(content: bytes) -> dict[str, Any]:
    try:
        root = yaml.compose(content, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        raise ConfigError(f"{line}not valid YAML: {cause}") from None
    except (yaml.YAMLError, RecursionError):
        raise ConfigError("not YAML text in UTF-8 or UTF-16") from None
    if not isinstance(root, yaml.MappingNode):
        raise ConfigError("expected a YAML mapping of settings, such as 'brokerId: 0'")
    return {key: value for key, value in _plain(root, ()).items() if value is not None}


def _plain(node: yaml.Node, path: tuple[str, ...]) -> Any:
    """Scalars stay text until their field's type is known, so `rack: no` and `010` survive."""
    line = f"line {node.start_mark.line + 1}"
    if isinstance(node, yaml.ScalarNode):
        if node.tag.endswith(":null"):
            return None
        return _config_value(node) if path[:1] == ("config",) else node.value
    if len(path) > (1 if path[:1] == ("config",) else _DEEPEST):
        raise ConfigError(f"{line}: {'.'.join(path)}: needs a single value")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*path, str(index))) for index, item in enumerate(node.value)]
    mapping: dict[str, Any] = {}
    for key, value in node.value:
        name = key.value
        if not isinstance(name, str) or not name.isprintable():
            raise ConfigError(f"line {key.start_mark.line + 1}: a key must be plain text")
        if name in mapping:
            raise ConfigError(f"line {key.start_mark.line + 1}: {name} is set twice")
        mapping[name] = _plain(value, (*path, name))
    return mapping


def _config_value(node: yaml.ScalarNode) -> ConfigValue:
    text: str = node.value
    if not node.tag.endswith(":str"):
        try:
            return msgspec.json.decode(text, type=ConfigValue)
        except msgspec.DecodeError:
            pass
    return text


def _convert(document: dict[str, Any]) -> BrokerSettings:
    fields = BrokerSettings.__struct_encode_fields__
    for name in document:
        if name not in fields:
            raise ConfigError(f"unknown field {quoted(name)}{suggestion(name, fields)}")
    config = document.pop("config", {})
    if not isinstance(config, dict):
        raise ConfigError("config: expected a mapping of Kafka's setting names to values")
    try:
        settings = msgspec.convert(document, BrokerSettings, strict=False)
    except msgspec.ValidationError as error:
        cause, _, field = str(error).partition(" - at `$.")
        field = field.rstrip("`")
        if isinstance(document.get(field), str):
            cause = f"{cause.removesuffix(', got `str`')}, not {quoted(document[field])}"
        cause = cause.replace("Object missing", "missing").replace("Expected", "expected")
        raise ConfigError(f"{field}: {cause}" if field else cause) from None
    try:
        parse_broker_config(config, len(settings.seeds))
    except ConfigError as error:
        raise ConfigError(f"config: {error}") from None
    return structs.replace(settings, config=config)


def _check_addresses(settings: BrokerSettings) -> None:
    seen = set()
    for seed in settings.seeds:
        address = split_address(seed)
        if address in seen:
            raise ConfigError(f"seeds: {seed} is listed twice")
        seen.add(address)
    if settings.broker_id >= len(settings.seeds):
        raise ConfigError(
            f"brokerId: {settings.broker_id} has no place among the {len(settings.seeds)} seeds, "
            "which count from 0"
        )
    dialled = {"advertisedHost": settings.advertised_host, "peerHost": settings.peer_host}
    bound = {"listenHost": settings.listen_host}
    for listener in settings.listeners:
        if listener.advertised_host is not None:
            dialled[f"listener {listener.name}: advertisedHost"] = listener.advertised_host
        if listener.listen_host is not None:
            bound[f"listener {listener.name}: listenHost"] = listener.listen_host
    for field, host in (bound | dialled).items():
        if len(host) > 253 or not re.fullmatch(f"{_HOST}|{_IPV6}", host):
            raise ConfigError(f"{field}: {quoted(host)} is not a host name or an IP address")
        if field in dialled and host in ("0.0.0.0", "::"):
            raise ConfigError(f"{field}: others cannot dial {host}; give this broker's address")


def _check_listeners(settings: BrokerSettings) -> None:
    names = [listener.name for listener in settings.listeners]
    for listener in settings.listeners:
        if names.count(listener.name) > 1:
            raise ConfigError(f"listeners: {listener.name} is listed twice")
        if (listener.advertised_port or 0) + settings.shards > 65536:
            fault = f"{settings.shards} shards need ports beyond 65535"
            raise ConfigError(f"listener {listener.name}: advertisedPort: {fault}")
    if settings.tls and settings.tls.client_ca_file:
        raise ConfigError("tls.clientCaFile: peers show the cluster's key; this is for a listener")


def _check_ports(settings: BrokerSettings) -> None:
    for_clients = {f"listener {each.name}": each.port for each in settings.listeners}
    for_clients = for_clients or {"port": settings.port}
    spans = sorted(
        (first, first + count - 1, field)
        for field, first, count in (
            *((field, port, settings.shards) for field, port in for_clients.items()),
            ("peerPort", settings.peer_port, settings.shards),
            ("adminPort", settings.admin_port, 1),
            ("metricsPort", settings.metrics_port, 1),
        )
    )
    for (first, last, field), (start, _, other) in itertools.pairwise(spans):
        if start <= last:
            taken = f"{first} to {last}, one for each shard" if last > first else first
            raise ConfigError(f"{other}: {start} is taken by {field} ({taken})")
    if spans[-1][1] > 65535:
        raise ConfigError(f"{spans[-1][2]}: {settings.shards} shards need ports beyond 65535")


def _with_absolute_paths(settings: BrokerSettings, folder: Path) -> BrokerSettings:
    def absolute(field: str, path: str) -> str:
        if not path.strip() or "\0" in path:
            raise ConfigError(f"{field}: {quoted(path)} is not a path")
        return str(folder / path)

    def with_files(where: str, section: _Files) -> _Files:
        named = zip(section.__struct_fields__, section.__struct_encode_fields__, strict=True)
        files = {
            field: absolute(f"{where}.{spelling}", getattr(section, field))
            for field, spelling in named
            if field.endswith("_file") and getattr(section, field) is not None
        }
        return structs.replace(section, **files)

    store = settings.store
    if isinstance(store, SqliteStoreSettings):
        store = SqliteStoreSettings(path=absolute("store.path", store.path))
    elif isinstance(store, EtcdStoreSettings):
        store = with_files("store", store)
    return structs.replace(
        settings,
        data_dir=absolute("dataDir", settings.data_dir),
        key_file=absolute("keyFile", settings.key_file),
        store=store,
        socket_dir=settings.socket_dir and absolute("socketDir", settings.socket_dir),
        tls=settings.tls and with_files("tls", settings.tls),
        listeners=tuple(
            structs.replace(
                each, tls=each.tls and with_files(f"listener {each.name}: tls", each.tls)
            )
            for each in settings.listeners
        ),
    )
