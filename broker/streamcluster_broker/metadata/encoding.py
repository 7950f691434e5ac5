"""The metadata's stored form: msgpack under zstd."""

import cramjam
import msgspec

from streamcluster_broker.metadata.state import FORMAT, ClusterState


class UnreadableStateError(Exception):
    pass


class _Versioned(msgspec.Struct):
    format: int


def encode_state(state: ClusterState) -> bytes:
    return bytes(cramjam.zstd.compress(msgspec.msgpack.encode(state), level=1))


def decode_state(value: bytes) -> ClusterState:
    """No bytes give the state before the first revision."""
    if not value:
        return ClusterState()
    try:
        packed = bytes(cramjam.zstd.decompress(value))
        found = msgspec.msgpack.decode(packed, type=_Versioned).format
        if found > FORMAT:
            raise UnreadableStateError(
                f"it has format {found}, and this build reads formats up to {FORMAT}"
            )
        return msgspec.msgpack.decode(packed, type=ClusterState)
    except (cramjam.DecompressionError, msgspec.DecodeError) as error:
        raise UnreadableStateError(f"it is damaged ({error})") from error
