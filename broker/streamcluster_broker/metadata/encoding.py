"""The metadata's stored form: msgpack under zstd.

A value holds exactly the fields of its own format, whichever build wrote it. So while builds are
mixed, the older one reads all of it, and drops nothing when it writes the next revision.
"""

from typing import Any

import cramjam
import msgspec
from msgspec import Struct, structs

from streamcluster_broker.metadata.state import FORMAT, ClusterState

# By format, the fields that came with it. Each is the last of its class, and has a default.
ADDED_FIELDS: dict[int, dict[type[Struct], tuple[str, ...]]] = {}


class UnreadableStateError(Exception):
    pass


class NewerFormatError(UnreadableStateError):
    pass


class _Versioned(Struct):
    format: int


def encode_state(state: ClusterState) -> bytes:
    document = state if state.format >= FORMAT else _in_older_format(state)
    return bytes(cramjam.zstd.compress(msgspec.msgpack.encode(document), level=1))


def decode_state(value: bytes) -> ClusterState:
    """No bytes give the state before the first revision."""
    if not value:
        return ClusterState()
    try:
        packed = bytes(cramjam.zstd.decompress(value))
        found = msgspec.msgpack.decode(packed, type=_Versioned).format
        if found > FORMAT:
            raise NewerFormatError(
                f"a newer build raised it to format {found}, "
                f"and this build reads formats up to {FORMAT}"
            )
        return msgspec.msgpack.decode(packed, type=ClusterState)
    except (cramjam.DecompressionError, msgspec.DecodeError) as error:
        raise UnreadableStateError(f"it is damaged ({error})") from error


def _in_older_format(state: ClusterState) -> Any:
    # The defaults of the fields that must be left out.
    too_new: dict[type[Struct], dict[str, Any]] = {}
    for added in (ADDED_FIELDS[number] for number in ADDED_FIELDS if number > state.format):
        for kind, names in added.items():
            defaults = {f.name: _default(f) for f in structs.fields(kind) if f.name in names}
            too_new.setdefault(kind, {}).update(defaults)

    def trimmed(value: Struct, **parts: Any) -> Any:
        if not parts and type(value) not in too_new:
            return value
        fields = structs.asdict(value) | parts
        for name, default in too_new.get(type(value), {}).items():
            if fields.pop(name) != default:
                raise ValueError(f"format {state.format} cannot hold {name}")
        return list(fields.values()) if value.__struct_config__.array_like else fields

    return trimmed(
        state,
        lineage=[trimmed(span) for span in state.lineage],
        brokers={number: trimmed(broker) for number, broker in state.brokers.items()},
        topics={
            name: trimmed(topic, partitions=[trimmed(one) for one in topic.partitions])
            for name, topic in state.topics.items()
        },
    )


def _default(field: structs.FieldInfo) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
