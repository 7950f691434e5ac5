"""Kafka's own message schemas, from its client jar, and a codec that follows them.

It shares nothing with `streamcluster_wire`, so a mistake there cannot cancel itself out.
"""

import io
import json
import re
import struct
import zipfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tools import kafka

FORMATS = {
    "bool": "?", "int8": "b", "int16": "h", "uint16": "H", "int32": "i", "int64": "q",
    "float64": "d", "uuid": "16s",
}  # fmt: skip


class Fields(dict):
    """A decoded structure. It holds only the fields of its version."""

    __getattr__ = dict.__getitem__


class Field(NamedTuple):
    name: str
    # Of an array, the type of its items.
    type: str
    is_array: bool
    versions: range
    nullable: range
    tag: int | None
    default: object
    fields: tuple["Field", ...]

    def fields_at(self, version):
        return [field for field in self.fields if version in field.versions]


class Schema(NamedTuple):
    key: int
    # Without a version that Kafka calls unstable.
    versions: range
    flexible: range
    body: Field


@cache
def _jar():
    return zipfile.ZipFile(Path(kafka.classpath()).with_name(f"kafka-clients-{kafka.VERSION}.jar"))


@cache
def schema(name):
    text = _jar().read(f"common/message/{name}.json").decode()
    spec = json.loads(re.sub(r"(?m)^\s*//.*$", "", text))
    shared = {each["name"]: each["fields"] for each in spec.get("commonStructs", ())}
    versions = _versions(spec["validVersions"])
    return Schema(
        spec["apiKey"],
        versions[:-1] if spec.get("latestVersionUnstable") else versions,
        _versions(spec["flexibleVersions"]),
        _field({**spec, "type": name, "versions": "0+"}, shared),
    )


def _versions(text):
    if text == "none":
        return range(0)
    low, _, high = text.replace("+", "-32767").partition("-")
    return range(int(low), int(high or low) + 1)


def _field(spec, shared):
    kind = spec["type"].removeprefix("[]")
    field = Field(
        name=re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", spec["name"]).lower(),
        type=kind,
        is_array=kind != spec["type"],
        versions=_versions(spec["versions"]),
        nullable=_versions(spec.get("nullableVersions", "none")),
        tag=int(spec["tag"]) if "tag" in spec else None,
        default=None,
        fields=tuple(_field(each, shared) for each in spec.get("fields", shared.get(kind, ()))),
    )
    return field._replace(default=_default(field, str(spec.get("default", ""))))


def _default(field, text):
    if text == "null" or field.type == "records":
        return None
    if field.is_array:
        return []
    if field.fields:
        return Fields({each.name: each.default for each in field.fields})
    plain = {"string": text, "bytes": b"", "uuid": bytes(16), "bool": text.lower() == "true"}
    return plain[field.type] if field.type in plain else int(text or "0", 0)


def request_frame(api, version, correlation_id, body):
    """Fields that `version` lacks are left out, so that one body serves every version."""
    request = schema(f"{api}Request")
    flexible = version in request.flexible
    header = struct.pack(">hhih4s", request.key, version, correlation_id, 4, b"test")
    frame = header + bytes(flexible) + _write(request.body, body, version, flexible)
    return len(frame).to_bytes(4) + frame


def read_reply(api, version, frame):
    """The correlation id and the body. Fails on anything that the schema does not allow."""
    response, stream = schema(f"{api}Response"), io.BytesIO(frame)
    flexible = version in response.flexible
    correlation_id = _unpack("i", stream)
    if flexible and api != "ApiVersions":
        assert _read_varint(stream) == 0, "the header has tagged fields"
    body = _read(response.body, stream, version, flexible)
    assert not stream.read(), f"bytes follow a {api} v{version} response"
    return correlation_id, body


def _varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _length_format(field):
    return "h" if field.type == "string" and not field.is_array else "i"


def _item(field):
    return field._replace(is_array=False, nullable=range(0))


def _write(field, value, version, flexible):
    assert value is not None or version in field.nullable, f"{field.name} cannot be null"
    if field.is_array:
        data = b"".join(_write(_item(field), item, version, flexible) for item in value or ())
    elif field.type in FORMATS:
        return struct.pack(f">{FORMATS[field.type]}", value)
    elif field.fields:
        if value is None:
            return b"\xff"
        presence = b"\1" if version in field.nullable else b""
        return presence + _write_structure(field, value, version, flexible)
    else:
        value = value.encode() if isinstance(value, str) else value
        data = bytes(value or b"")
    size = -1 if value is None else len(value)
    return (
        _varint(size + 1) if flexible else struct.pack(f">{_length_format(field)}", size)
    ) + data


def _write_structure(parent, values, version, flexible):
    strangers = values.keys() - {field.name for field in parent.fields}
    assert not strangers, f"{parent.type} has no {strangers}"
    inline, tagged = [], []
    for field in parent.fields_at(version):
        data = _write(field, values.get(field.name, field.default), version, flexible)
        if field.tag is None:
            inline.append(data)
        elif field.name in values:
            tagged.append(_varint(field.tag) + _varint(len(data)) + data)
    return b"".join(inline + ([_varint(len(tagged)), *sorted(tagged)] if flexible else []))


def _unpack(code, stream):
    return struct.unpack(f">{code}", stream.read(struct.calcsize(f">{code}")))[0]


def _read_varint(stream):
    byte = _unpack("B", stream)
    return byte if byte < 0x80 else byte & 0x7F | _read_varint(stream) << 7


def _read(field, stream, version, flexible):
    if not field.is_array:
        if field.type in FORMATS:
            return _unpack(FORMATS[field.type], stream)
        if field.fields:
            is_null = version in field.nullable and _unpack("b", stream) < 0
            return None if is_null else _read_structure(field, stream, version, flexible)
    size = _read_varint(stream) - 1 if flexible else _unpack(_length_format(field), stream)
    if size < 0:
        assert version in field.nullable, f"{field.name} is null in version {version}"
        return None
    if field.is_array:
        item = _item(field)
        return [_read(item, stream, version, flexible) for _ in range(size)]
    data = _unpack(f"{size}s", stream)
    return data.decode() if field.type == "string" else data


def _read_structure(parent, stream, version, flexible):
    fields = parent.fields_at(version)
    values = Fields(
        (
            field.name,
            _read(field, stream, version, flexible) if field.tag is None else field.default,
        )
        for field in fields
    )
    for _ in range(_read_varint(stream) if flexible else 0):
        tag, size = _read_varint(stream), _read_varint(stream)
        (field,) = (field for field in fields if field.tag == tag)
        values[field.name] = _read(field, io.BytesIO(stream.read(size)), version, flexible)
    return values
