"""How a result lies in a ConfigMap. The operator imports this module."""

import base64
import gzip
import zlib
from typing import Any

from streamcluster_bench.errors import BenchmarkError

KEY = "result.json"
GZIP_KEY = f"{KEY}.gz"

# A ConfigMap holds 1 MiB.
_ROOM = 1_000_000
_LARGEST_UNPACKED = 32 << 20


def pack(document: bytes) -> dict[str, Any]:
    """A merge patch that makes this JSON document the ConfigMap's result."""
    if len(document) <= _ROOM:
        return {"data": {KEY: document.decode()}, "binaryData": {GZIP_KEY: None}}
    packed = gzip.compress(document)
    if len(packed) > _ROOM or len(document) > _LARGEST_UNPACKED:
        raise BenchmarkError(
            f"the result takes {len(packed):,} bytes compressed, too many for a ConfigMap"
        )
    return {"data": {KEY: None}, "binaryData": {GZIP_KEY: base64.b64encode(packed).decode()}}


def unpack(config_map: dict[str, Any]) -> bytes | None:
    """The JSON document, or None if the ConfigMap holds no result."""
    if text := config_map.get("data", {}).get(KEY):
        return str(text).encode()
    if not (packed := config_map.get("binaryData", {}).get(GZIP_KEY)):
        return None
    stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        document = stream.decompress(base64.b64decode(packed), _LARGEST_UNPACKED + 1)
    except zlib.error:
        document = b""
    if not stream.eof:
        name = config_map["metadata"]["name"]
        raise BenchmarkError(f"{GZIP_KEY} in ConfigMap {name} is damaged or too large")
    return document
