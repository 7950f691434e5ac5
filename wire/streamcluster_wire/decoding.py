"""Generates the function that reads one message at one version.

In the generated code `at` is the position, `n` a length, and `room` how many more items the message
may have. Adjacent fixed fields, and a length after them, are read by one `unpack_from`. A slice
does not complain of running past the end, but `at` only grows, so one check at the end does.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from streamcluster_wire import primitives
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.layout import Array, Blob, Field, Shape, Structure
from streamcluster_wire.message import Fixed
from streamcluster_wire.primitives import MAX_STRING_BYTES
from streamcluster_wire.source import Source

_HELPERS: dict[str, object] = {
    "MalformedError": MalformedError,
    "StructError": struct.error,
    "bad_count": primitives.bad_count,
    "bad_length": primitives.bad_length,
    "read_tags": primitives.read_tags,
    "read_varint": primitives.read_varint,
    "unpack_from": struct.unpack_from,
}
_CONVERSION = {"text": ".tobytes().decode()", "bytes": ".tobytes()", "records": ""}


def generate_decoder(
    title: str, message: Structure, flexible: bool, max_items: int
) -> Callable[[memoryview, int], Any]:
    source = Source(f"{title} decoder", _HELPERS)
    with source.block("def decode(view, at=0)"):
        source.line("end = len(view)")
        # Every item takes at least a byte.
        source.line(f"room = end if end < {max_items} else {max_items}")
        with source.block("try"):
            reader = _Reader(source, flexible)
            reader.read_whole(message, "message", "end")
            source.line("return message")
        for caught, fault in (
            ("(StructError, IndexError)", "is cut off"),
            ("UnicodeDecodeError", "has a string that is not UTF-8"),
        ):
            source.line(f"except {caught}: raise MalformedError('{title} {fault}') from None")
    decode: Callable[[memoryview, int], Any] = source.compile("decode")
    return decode


class _Reader:
    def __init__(self, source: Source, flexible: bool) -> None:
        self._source = source
        self._line = source.line
        self._flexible = flexible
        # Fixed-width reads not yet written, as (variable, format).
        self._pending: list[tuple[str, str]] = []

    def read_whole(self, shape: Shape, target: str, end: str) -> None:
        self._read(shape, target)
        self._flush()
        self._line(f"if at > {end}: raise IndexError")

    def _read(self, shape: Shape, target: str) -> None:
        match shape:
            case Fixed():
                self._pending.append((target, shape.format))
            case Blob():
                self._blob(shape, target)
            case Array():
                self._array(shape, target)
            case Structure(nullable=True):
                self._pending.append(("n", "b"))
                self._flush()
                self._line(f"if n < 0: {target} = None")
                with self._source.block("else"):
                    self._line(f"{target} = {self._structure(shape)}")
            case Structure():
                self._line(f"{target} = {self._structure(shape)}")

    def _flush(self) -> None:
        if not self._pending:
            return
        targets, formats = zip(*self._pending, strict=True)
        self._pending.clear()
        layout = struct.Struct(">" + "".join(formats))
        if formats == ("B",):
            self._line(f"{targets[0]} = view[at]")
        else:
            unpack = self._source.constant(layout.unpack_from, "unpack")
            self._line(f"{', '.join(targets)}, = {unpack}(view, at)")
        self._line(f"at += {layout.size}")

    def _length(self, target: str, fixed_format: str, often_long: bool = False) -> None:
        """Leaves -1 for a null."""
        self._pending.append((target, "B" if self._flexible else fixed_format))
        self._flush()
        if not self._flexible:
            return
        with self._source.block(f"if {target} > 127"):
            if often_long:
                self._line(f"{target} += (view[at] << 7) - 128")
                self._line("at += 1")
                self._line(f"if {target} > 16383: {target}, at = read_varint(view, at - 2)")
            else:
                self._line(f"{target}, at = read_varint(view, at - 1)")
            if fixed_format == "h":
                self._line(f"if {target} > {MAX_STRING_BYTES + 1}: raise bad_length({target} - 1)")
        self._line(f"{target} -= 1")

    @contextmanager
    def _unless_null(self, shape: Blob | Array, length: str, target: str) -> Iterator[None]:
        if shape.nullable:
            self._line(f"if {length} == -1: {target} = None")
            with self._source.block("else"):
                yield
        else:
            yield

    def _blob(self, shape: Blob, target: str) -> None:
        self._length("n", shape.length_format, often_long=shape.content == "records")
        with self._unless_null(shape, "n", target):
            self._line("if n < 0: raise bad_length(n)")
            self._line(f"{target} = view[at:(at := at + n)]{_CONVERSION[shape.content]}")

    def _array(self, shape: Array, target: str) -> None:
        count = self._source.name("count")
        self._length(count, "i")
        with self._unless_null(shape, count, target):
            self._line(f"if {count} < 0 or {count} > room: raise bad_count({count})")
            self._line(f"room -= {count}")
            if isinstance(shape.item, Fixed) and len(code := shape.item.format) == 1:
                self._line(f"{target} = list(unpack_from(f'>{{{count}}}{code}', view, at))")
                self._line(f"at += {count} * {struct.calcsize('>' + code)}")
                return
            item = self._source.name("item")
            self._line(f"{target} = []")
            with self._source.block(f"while {count}"):
                self._line(f"{count} -= 1")
                self._read(shape.item, item)
                self._flush()
                self._line(f"{target}.append({item})")

    def _structure(self, shape: Structure) -> str:
        """Reads the fields and returns the expression that builds the structure."""
        variables = {}
        for field, field_shape in shape.inline:
            variables[field.name] = self._source.name(field.name)
            self._read(field_shape, variables[field.name])
        if self._flexible:
            variables |= self._tags(shape)
        self._flush()
        # Trailing defaults are left to the class.
        fields = list(shape.fields)
        while fields and fields[-1].name not in variables:
            fields.pop()
        arguments = (variables.get(field.name) or self._default(field) for field in fields)
        return f"{self._source.constant(shape.cls, shape.cls.__name__)}({', '.join(arguments)})"

    def _default(self, field: Field) -> str:
        return "[]" if field.default == [] else self._source.constant(field.default, "default")

    def _tags(self, shape: Structure) -> dict[str, str]:
        self._pending.append(("n", "B"))
        self._flush()
        variables = {field.name: self._source.name(field.name) for field, _ in shape.tagged}
        for field, _ in shape.tagged:
            self._line(f"{variables[field.name]} = {self._default(field)}")
        with self._source.block("if n"):
            found = self._source.name("found")
            known = tuple(field.tag for field, _ in shape.tagged)
            self._line(f"{found}, at, room = read_tags(view, at - 1, room, {known})")
            for field, field_shape in shape.tagged:
                is_there = f"{field.tag} in {found}"
                if isinstance(field_shape, Structure) and field_shape.nullable:
                    # Under a tag, Kafka marks a null structure with 0 and not with -1.
                    is_there += f" and {found}[{field.tag}][0]"
                with self._source.block(f"if {is_there}"):
                    # A tagged value is read from its own slice, which bounds it.
                    outer = self._source.name("outer")
                    self._line(f"{outer} = view, at")
                    self._line(f"view, at = {found}[{field.tag}], 0")
                    self.read_whole(field_shape, variables[field.name], "len(view)")
                    self._line(f"view, at = {outer}")
        return variables
