"""Turns a declaration into the plain tree of fields that one version has on the wire."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from streamcluster_wire.message import Fixed, NullableSince, Since, Tag, Uncopied, Until


class Blob(msgspec.Struct, frozen=True):
    """A length, then that many bytes."""

    content: Literal["text", "bytes", "records"]
    nullable: bool

    @property
    def length_format(self) -> str:
        """In versions that are not flexible."""
        return "h" if self.content == "text" else "i"


class Array(msgspec.Struct, frozen=True):
    item: "Shape"
    nullable: bool


class Field(msgspec.Struct, frozen=True):
    name: str
    # None if this version lacks the field.
    shape: "Shape | None"
    default: object
    tag: int | None


class Structure(msgspec.Struct, frozen=True):
    cls: type[msgspec.Struct]
    fields: list[Field]
    nullable: bool

    @property
    def inline(self) -> list[tuple[Field, "Shape"]]:
        return [(field, field.shape) for field in self.fields if field.shape and field.tag is None]

    @property
    def tagged(self) -> list[tuple[Field, "Shape"]]:
        return [
            (field, field.shape) for field in self.fields if field.shape and field.tag is not None
        ]


Shape = Fixed | Blob | Array | Structure


def lay_out(cls: type[msgspec.Struct], version: int, nullable: bool = False) -> Structure:
    fields = [_field(declared, version) for declared in msgspec.structs.fields(cls)]
    return Structure(cls, fields, nullable)


def _field(declared: msgspec.structs.FieldInfo, version: int) -> Field:
    _, marks = _unwrap(declared.type)
    first = marks.get(Since, Since(version)).version
    last = marks.get(Until, Until(version)).version
    return Field(
        declared.name,
        _shape(declared.type, version) if first <= version <= last else None,
        declared.default_factory() if callable(declared.default_factory) else declared.default,
        marks[Tag].number if Tag in marks else None,
    )


def _unwrap(annotation: Any) -> tuple[Any, dict[type, Any]]:
    if get_origin(annotation) is not Annotated:
        return annotation, {}
    bare, *marks = get_args(annotation)
    return bare, {type(mark): mark for mark in marks}


def _shape(annotation: Any, version: int) -> Shape:
    bare, marks = _unwrap(annotation)
    nullable = False
    if get_origin(bare) in (Union, UnionType):
        (bare,) = (member for member in get_args(bare) if member is not NoneType)
        nullable = version >= marks.get(NullableSince, NullableSince(0)).version
    if Fixed in marks:
        return Fixed(marks[Fixed].format)
    if Uncopied in marks:
        return Blob("records", nullable=True)
    if bare is bool:
        return Fixed("?")
    if bare is str or bare is bytes:
        return Blob("text" if bare is str else "bytes", nullable)
    if get_origin(bare) is list:
        return Array(_shape(get_args(bare)[0], version), nullable)
    return lay_out(bare, version, nullable)
