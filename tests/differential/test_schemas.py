"""Our declarations of the messages say what Kafka's schemas say."""

import msgspec
import pytest

from streamcluster_wire.apis import APIS
from streamcluster_wire.layout import Array, Blob, Structure, lay_out
from streamcluster_wire.message import Fixed
from tests.differential.schemas import FORMATS, schema

EVERY_DEFAULT = "the default of each of its fields"
each_api = pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)


def their_lines(field, version, path=""):
    """A line for each field, depth first and in the order of the wire."""
    for each in in_wire_order(field.fields_at(version)):
        kind = "structure" if each.fields else FORMATS.get(each.type, each.type)
        default = each.default
        if isinstance(default, dict):
            default = EVERY_DEFAULT
        elif path == "responses.partitions." and each.name == "records":
            default = b""  # Some clients cannot read a null in a fetch's answer.
        nullable = version in each.nullable
        yield path + each.name, each.is_array, kind, nullable, default, each.tag
        yield from their_lines(each, version, f"{path}{each.name}.")


def our_lines(structure, path=""):
    for each in in_wire_order([field for field in structure.fields if field.shape]):
        is_array, default = isinstance(each.shape, Array), each.default
        item = each.shape.item if is_array else each.shape
        if isinstance(default, msgspec.Struct) and default == type(default)():
            default = EVERY_DEFAULT
        nullable = getattr(each.shape, "nullable", False)
        yield path + each.name, is_array, kind_of(item), nullable, default, each.tag
        if isinstance(item, Structure):
            yield from our_lines(item, f"{path}{each.name}.")


def kind_of(shape):
    if isinstance(shape, Blob):
        return shape.content.replace("text", "string")
    return shape.format if isinstance(shape, Fixed) else "structure"


def in_wire_order(fields):
    return sorted(fields, key=lambda field: -1 if field.tag is None else field.tag)


@each_api
def test_keys_and_ranges_are_kafkas(api):
    theirs = schema(api.request.__name__)
    # Kafka too advertises Produce from version 0, which its schema no longer has.
    low = 0 if api.name == "Produce" else theirs.versions[0]
    assert (api.key, api.min_version, api.max_version) == (theirs.key, low, theirs.versions[-1])
    assert [v >= api.first_flexible for v in theirs.versions] == [
        v in theirs.flexible for v in theirs.versions
    ]


@each_api
@pytest.mark.parametrize("half", ["request", "response"])
def test_fields_types_defaults_nulls_and_tags_are_kafkas(api, half):
    cls = getattr(api, half)
    for version in range(api.min_version, api.max_version + 1):
        theirs = list(their_lines(schema(cls.__name__).body, version))
        assert list(our_lines(lay_out(cls, version))) == theirs, f"version {version}"
