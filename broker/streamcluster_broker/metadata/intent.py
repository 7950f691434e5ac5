"""Records what the cluster's owner wants: brokers, racks, addresses, settings and format."""

import re

from msgspec import Struct, msgpack

from streamcluster_broker.config.broker import LIVE_SETTINGS, broker_setting, parse_broker_config
from streamcluster_broker.config.live import readable_settings
from streamcluster_broker.config.setting import ConfigError, quoted, spell
from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
from streamcluster_broker.metadata.state import ClusterState
from streamcluster_broker.metadata.topic_changes import inherit_min_isr
from streamcluster_broker.settings import LISTENER_NAME, MAX_BROKERS, MAX_LISTENERS
from streamcluster_broker.status import Intent
from streamcluster_wire.errors import ErrorCode

MAX_RACK_LENGTH = 255
MAX_ADDRESSES = 4096
# Their shares of the register.
MAX_RACK_BYTES = 16 * 1024
MAX_ADDRESS_BYTES = 96 * 1024
_HOST = re.compile(r"[A-Za-z0-9_.:-]{1,253}")


def recorded_intent(state: ClusterState) -> Intent:
    return Intent(
        brokers=state.wanted_brokers,
        racks=state.racks,
        settings=state.settings,
        format=state.format,
        addresses=state.addresses,
    )


class SetIntent(Struct, frozen=True):
    """All of it is recorded, or none."""

    intent: Intent

    def apply(self, draft: Draft) -> Outcome:
        intent, before = self.intent, draft.state
        brokers = before.wanted_brokers if intent.brokers is None else intent.brokers
        racks = before.racks if intent.racks is None else intent.racks
        format_ = before.format if intent.format is None else intent.format
        addresses = before.addresses if intent.addresses is None else intent.addresses
        settings = before.settings
        try:
            _check_brokers(brokers, racks)
            _check_format(before, format_)
            _check_addresses(addresses)
            if intent.settings is not None:
                settings = _spelt(intent.settings, before.settings or {})
            known = readable_settings(settings or {})
            config = parse_broker_config(known, brokers or max(len(before.brokers), 1))
        except ConfigError as error:
            return Outcome(ErrorCode.INVALID_REQUEST, str(error))
        draft.set(wanted_brokers=brokers, racks=racks, settings=settings, format=format_)
        draft.set(addresses=addresses)
        if intent.settings is not None:
            inherit_min_isr(draft, config.min_insync_replicas)
        return DONE


def _check_brokers(count: int | None, racks: dict[int, str]) -> None:
    if count is not None and not 1 <= count <= MAX_BROKERS:
        raise ConfigError(f"brokers: must be from 1 to {MAX_BROKERS}, not {count}")
    for broker, rack in racks.items():
        if not 0 <= broker < MAX_BROKERS:
            raise ConfigError(f"racks: {broker} is not a broker's id")
        if not (rack.strip() and rack.isprintable() and len(rack) <= MAX_RACK_LENGTH):
            raise ConfigError(
                f"racks: {quoted(rack)} is not 1 to {MAX_RACK_LENGTH} printable characters"
            )
    _check_size("racks", racks, MAX_RACK_BYTES)


def _check_addresses(addresses: dict[str, dict[int, tuple[str, int]]]) -> None:
    if len(addresses) > MAX_LISTENERS or sum(map(len, addresses.values())) > MAX_ADDRESSES:
        raise ConfigError(f"addresses: at most {MAX_ADDRESSES}, on {MAX_LISTENERS} listeners")
    for listener, nodes in addresses.items():
        if not re.fullmatch(LISTENER_NAME, listener):
            raise ConfigError(f"addresses: {quoted(listener)} is not a listener's name")
        for node, (host, port) in nodes.items():
            if node < 0 or not _HOST.fullmatch(host) or not 1 <= port <= 65535:
                address = quoted(f"{host}:{port}")
                raise ConfigError(f"addresses: {address} is no address for node {node}")
    _check_size("addresses", addresses, MAX_ADDRESS_BYTES)


def _check_size(part: str, value: object, limit: int) -> None:
    if (size := len(msgpack.encode(value))) > limit:
        raise ConfigError(f"{part}: they take {size} bytes, and the limit is {limit}")


def _check_format(state: ClusterState, wanted: int) -> None:
    if wanted < state.format:
        raise ConfigError(f"format: the cluster has format {state.format}, which cannot be lowered")
    for broker in state.brokers.values():
        if broker.max_format < wanted:
            raise ConfigError(
                f"format: broker {broker.id} last ran a build that supports formats up to "
                f"{broker.max_format}, not {wanted}"
            )


def _spelt(settings: dict[str, str], recorded: dict[str, str]) -> dict[str, str]:
    """What is recorded already passes unread, since a newer build may have written it."""
    spelt = {}
    for name, text in sorted(settings.items()):
        if recorded.get(name) == text:
            spelt[name] = text
            continue
        value = broker_setting(name).parse(text)
        if name not in LIVE_SETTINGS:
            raise ConfigError(f"{name}: is read at the start, so it belongs in the settings file")
        spelt[name] = spell(value)
    return spelt
