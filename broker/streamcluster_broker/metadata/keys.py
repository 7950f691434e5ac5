"""Which partition of an internal topic holds a group or a transactional id."""

import struct
from functools import lru_cache


@lru_cache(maxsize=1024)
def partition_for(key: str, partitions: int) -> int:
    """Kafka's choice: the absolute value of Java's `String.hashCode`."""
    code = 0
    for (unit,) in struct.iter_unpack(">H", key.encode("utf-16-be")):
        code = (31 * code + unit) & 0xFFFFFFFF
    magnitude = min(code, 2**32 - code) & 0x7FFFFFFF
    return magnitude % partitions
