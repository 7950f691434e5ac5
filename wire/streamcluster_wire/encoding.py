"""Generates the function that writes one message at one version.

The generated code gathers `parts` and joins them into one of its `chunks` wherever records pass
through uncopied. Adjacent fixed fields, and a length after them, are written by one `pack`.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from streamcluster_wire import primitives
from streamcluster_wire.layout import Array, Blob, Field, Shape, Structure
from streamcluster_wire.message import Fixed
from streamcluster_wire.primitives import MAX_STRING_BYTES
from streamcluster_wire.source import Source

# Up to this size, copying records costs less than carrying another chunk to the socket.
SMALL_RECORDS = 8192

_HELPERS: dict[str, object] = {
    # A flexible version sends a length as a varint, plus one.
    "SHORT_LENGTHS": tuple(bytes([length + 1]) for length in range(127)),
    "join": b"".join,
    "pack": struct.pack,
    "pack_two": struct.Struct("BB").pack,
    "tagged_section": primitives.tagged_section,
    "varint": primitives.varint,
}


def generate_encoder(
    title: str, message: Structure, flexible: bool, shorten: Callable[[bytes], bytes]
) -> Callable[[Any], list[Any]]:
    """`shorten` is given each string that is too long for the protocol."""
    source = Source(f"{title} encoder", _HELPERS | {"shorten": shorten})
    with source.block("def encode(message)"):
        source.line("chunks = []")
        source.line("parts = []")
        _Writer(source, flexible).write_whole(message, "message")
        source.line("if parts or not chunks: chunks.append(join(parts))")
        source.line("return chunks")
    encode: Callable[[Any], list[Any]] = source.compile("encode")
    return encode


class _Writer:
    def __init__(self, source: Source, flexible: bool) -> None:
        self._source = source
        self._line = source.line
        self._flexible = flexible
        # Fixed-width writes not yet written, as (expression, format).
        self._pending: list[tuple[str, str]] = []

    def write_whole(self, shape: Shape, value: str) -> None:
        self._write(shape, value)
        self._flush()

    def _write(self, shape: Shape, value: str) -> None:
        match shape:
            case Fixed():
                self._pending.append((value, shape.format))
            case Blob():
                self._blob(shape, self._local(value))
            case Array():
                self._array(shape, self._local(value))
            case Structure(nullable=True):
                value = self._local(value)
                self._pending.append((f"-1 if {value} is None else 1", "b"))
                with self._branch(f"if {value} is not None"):
                    self._structure(shape, value)
            case Structure():
                self._structure(shape, self._local(value))

    def _local(self, expression: str) -> str:
        if expression.isidentifier():
            return expression
        name = self._source.name(expression.rpartition(".")[2])
        self._line(f"{name} = {expression}")
        return name

    def _flush(self) -> None:
        if not self._pending:
            return
        layout = struct.Struct(">" + "".join(code for _, code in self._pending))
        values = [value for value, code in self._pending if code != "x"]
        self._pending.clear()
        if values:
            pack = self._source.constant(layout.pack, "pack")
            self._line(f"parts.append({pack}({', '.join(values)}))")
        else:
            self._line(f"parts.append({layout.pack()!r})")

    @contextmanager
    def _branch(self, opening: str) -> Iterator[None]:
        self._flush()
        with self._source.block(opening):
            yield
            self._flush()

    @contextmanager
    def _unless_none(self, shape: Blob | Array, value: str, length_format: str) -> Iterator[None]:
        """Both branches write the pending fields, so that each can merge a length with them."""
        before = list(self._pending)
        with self._source.block(f"if {value} is None"):
            if not self._flexible:
                self._pending.append(("-1" if shape.nullable else "0", length_format))
            else:
                self._pending.append(("", "x") if shape.nullable else ("1", "B"))
            self._flush()
        self._pending = before
        with self._source.block("else"):
            yield
            self._flush()

    def _length(self, fixed_format: str, often_long: bool = False) -> None:
        """Writes `n`."""
        if not self._flexible:
            self._pending.append(("n", fixed_format))
        self._flush()
        if self._flexible:
            long = "varint(n + 1)"
            if often_long:
                long = f"pack_two((n + 1) & 127 | 128, (n + 1) >> 7) if n < 16383 else {long}"
            self._line(f"parts.append(SHORT_LENGTHS[n] if n < 127 else {long})")

    def _blob(self, shape: Blob, value: str) -> None:
        with self._unless_none(shape, value, shape.length_format):
            if shape.content == "text":
                # A path quoted in an error message may hold lone surrogates.
                self._line(f"try: {value} = {value}.encode()")
                self._line(f"except UnicodeError: {value} = {value}.encode(errors='replace')")
            self._line(f"n = len({value})")
            if shape.content == "text":
                self._line(f"if n > {MAX_STRING_BYTES}: n = len({value} := shorten({value}))")
            self._length(shape.length_format, often_long=shape.content == "records")
            if shape.content != "records":
                self._line(f"parts.append({value})")
                return
            with self._source.block(f"if type({value}) is bytes and n <= {SMALL_RECORDS}"):
                self._line(f"parts.append({value})")
            with self._source.block("else"):
                self._line(f"chunks += join(parts), {value}")
                self._line("parts = []")

    def _array(self, shape: Array, value: str) -> None:
        with self._unless_none(shape, value, "i"):
            self._line(f"n = len({value})")
            self._length("i")
            if isinstance(shape.item, Fixed) and len(code := shape.item.format) == 1:
                self._line(f"if n: parts.append(pack(f'>{{n}}{code}', *{value}))")
                return
            item = self._source.name("item")
            with self._branch(f"for {item} in {value}"):
                self._write(shape.item, item)

    def _structure(self, shape: Structure, value: str) -> None:
        for field, field_shape in shape.inline:
            self._write(field_shape, f"{value}.{field.name}")
        if not self._flexible:
            return
        if not shape.tagged:
            self._pending.append(("", "x"))
            return
        before = list(self._pending)
        changed = " or ".join(self._differs(field, value) for field, _ in shape.tagged)
        with self._source.block(f"if {changed}"):
            self._flush()
            self._tags(shape, value)
        self._pending = [*before, ("", "x")]
        with self._source.block("else"):
            self._flush()

    def _differs(self, field: Field, owner: str) -> str:
        value = f"{owner}.{field.name}"
        if field.default == []:
            return value
        default = self._source.constant(field.default, "default")
        return f"({value} is not {default} and {value} != {default})"

    def _tags(self, shape: Structure, value: str) -> None:
        outer, tags = self._source.name("outer"), self._source.name("tags")
        self._line(f"{outer}, {tags} = parts, []")
        for field, field_shape in shape.tagged:
            with self._source.block(f"if {self._differs(field, value)}"):
                self._line("parts = []")
                self.write_whole(field_shape, f"{value}.{field.name}")
                self._line(f"{tags}.append(({field.tag}, join(parts)))")
        self._line(f"parts = {outer}")
        self._line(f"parts.append(tagged_section({tags}))")
