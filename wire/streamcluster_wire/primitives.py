"""The rare or variable-length steps that generated codecs call and do not spell out.

Readers may run off the end of `view` with IndexError, which their callers translate.
"""

from streamcluster_wire.errors import MalformedError

# Array items and tagged fields in one message, all told. An item may take one byte on the wire
# and a hundred in memory, so the size of a request alone does not bound the cost of reading it.
MAX_ITEMS = 500_000
# Fewer in a request, which a broker must handle between two heartbeats.
MAX_REQUEST_ITEMS = 50_000
# Kafka's limit in every version, although a flexible one could say more.
MAX_STRING_BYTES = 2**15 - 1


def read_varint(view: memoryview, position: int) -> tuple[int, int]:
    """An unsigned varint, and the position after it."""
    value = 0
    for shift in range(0, 35, 7):
        byte = view[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80 and value < 2**32:
            return value, position
    raise MalformedError("a varint is longer than 32 bits")


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def bad_count(count: int) -> MalformedError:
    if count < 0:
        return MalformedError(f"an array has the length {count}")
    return MalformedError(
        f"a count of {count} is more than the message can hold (at most {MAX_REQUEST_ITEMS} items "
        f"in all for a request, otherwise {MAX_ITEMS})"
    )


def bad_length(length: int) -> MalformedError:
    return MalformedError(f"a field has the length {length}")


def read_tags(
    view: memoryview, position: int, room: int, known: tuple[int, ...] = ()
) -> tuple[dict[int, memoryview], int, int]:
    """The known fields of a tagged section, the position after it, and the room left for items."""
    count, position = read_varint(view, position)
    if count > room:
        raise bad_count(count)
    found = {}
    for _ in range(count):
        tag, position = read_varint(view, position)
        size, position = read_varint(view, position)
        if size > len(view) - position:
            raise bad_length(size)
        if tag in known:
            found[tag] = view[position : position + size]
        position += size
    return found, position, room - count


def tagged_section(fields: list[tuple[int, bytes]]) -> bytes:
    encoded = (varint(tag) + varint(len(value)) + value for tag, value in sorted(fields))
    return varint(len(fields)) + b"".join(encoded)


def clip_string(encoded: bytes) -> bytes:
    """Cut between characters. A response may quote a request's longest string and add to it."""
    return encoded[:MAX_STRING_BYTES].decode(errors="ignore").encode()


def refuse_string(encoded: bytes) -> bytes:
    raise ValueError(f"a string of {len(encoded)} bytes is over the limit of {MAX_STRING_BYTES}")
