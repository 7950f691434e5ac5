"""The vocabulary in which messages are declared.

A field's annotation gives its wire type: one of the aliases below, `bool`, `str`, `bytes`, another
message, or a list of these; `| None` makes it nullable. The marks narrow it to some versions.
"""

from typing import Annotated, Any, dataclass_transform

import msgspec


@dataclass_transform(kw_only_default=True)
class Message(msgspec.Struct, gc=False):
    """A request, a response or a part of one. Build it with keywords.

    Fields stand in wire order, and only the generated decoders fill them by position. Messages
    are trees, so the cycle collector ignores them: never make one part of a reference cycle.
    """


@dataclass_transform(kw_only_default=True, frozen_default=True)
class FrozenMessage(msgspec.Struct, frozen=True, gc=False):
    """A part that cannot change, so that one instance can be every message's default."""


class Fixed(msgspec.Struct, frozen=True):
    """A value of fixed width, by its `struct` format."""

    format: str


class Uncopied(msgspec.Struct, frozen=True):
    """Bytes that the codecs hand on without reading them."""


class Since(msgspec.Struct, frozen=True):
    """The first version that has the field."""

    version: int


class Until(msgspec.Struct, frozen=True):
    """The last version that has the field."""

    version: int


class NullableSince(msgspec.Struct, frozen=True):
    """Before this version a null is refused, and None is sent as an empty value."""

    version: int


class Tag(msgspec.Struct, frozen=True):
    """The field travels in the tagged section, and only when it differs from its default."""

    number: int


Int8 = Annotated[int, Fixed("b")]
Int16 = Annotated[int, Fixed("h")]
UInt16 = Annotated[int, Fixed("H")]
Int32 = Annotated[int, Fixed("i")]
Int64 = Annotated[int, Fixed("q")]
Float64 = Annotated[float, Fixed("d")]
Uuid = Annotated[bytes, Fixed("16s")]
# Decoded, a memoryview or None. To encode, None or anything with a length, such as a file region.
Records = Annotated[Any, Uncopied()]

NO_UUID = bytes(16)
# In an authorized-operations field: the client did not ask.
OPERATIONS_OMITTED = -(2**31)
