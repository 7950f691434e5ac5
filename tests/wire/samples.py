"""Messages with every field filled in, for every API and version."""

import random
import struct

import pytest

from streamcluster_wire.apis import APIS
from streamcluster_wire.codec import decoder, encoder
from streamcluster_wire.layout import Array, Blob, Structure, lay_out
from streamcluster_wire.message import Fixed

KINDS = [
    (cls, version)
    for api in APIS
    for cls in (api.request, api.response)
    for version in range(api.min_version, api.max_version + 1)
]

# Runs a test once for each message class, with the list of its versions.
each_message = pytest.mark.parametrize(
    ("cls", "versions"),
    [
        pytest.param(cls, range(api.min_version, api.max_version + 1), id=cls.__name__)
        for api in APIS
        for cls in (api.request, api.response)
    ],
)


def sample(cls, version, seed=0, *, nulls=False):
    """With `nulls`, about half of what may be null or empty is."""
    return _value(lay_out(cls, version), random.Random(seed), nulls)


def _value(shape, rng, nulls):
    if nulls and getattr(shape, "nullable", False) and rng.random() < 0.5:
        return None
    fewest = 0 if nulls else 1
    match shape:
        case Fixed(format="?"):
            return rng.random() < 0.5
        case Fixed(format="d"):
            return rng.uniform(-1e12, 1e12)
        case Fixed(format=code):
            return struct.unpack(">" + code, rng.randbytes(struct.calcsize(">" + code)))[0]
        case Blob(content="text"):
            return "".join(rng.choices("abc-é水", k=rng.choice([fewest, 5, 100])))
        case Blob():
            return rng.randbytes(rng.choice([fewest, 5, 200]))
        case Array():
            return [_value(shape.item, rng, nulls) for _ in range(rng.randint(fewest, 2))]
        case Structure():
            present = [field for field in shape.fields if field.shape]
            return shape.cls(**{field.name: _value(field.shape, rng, nulls) for field in present})
    raise AssertionError(shape)


def encode(message, version):
    return b"".join(encoder(type(message), version)(message))


def decode(cls, version, data):
    return decoder(cls, version)(memoryview(data), 0)
