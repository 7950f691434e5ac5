"""Decoders and encoders for message bodies, each generated the first time that it is asked for.

A message that belongs to no API, such as a payload inside another, has no flexible versions.
"""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from streamcluster_wire.apis import API_BY_REQUEST, API_BY_RESPONSE
from streamcluster_wire.decoding import generate_decoder
from streamcluster_wire.encoding import generate_encoder
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.layout import lay_out
from streamcluster_wire.message import Message
from streamcluster_wire.primitives import MAX_ITEMS, MAX_REQUEST_ITEMS, clip_string, refuse_string

M = TypeVar("M", bound=Message)


def decoder(cls: type[M], version: int) -> Callable[[memoryview, int], M]:
    """A function of (view, position) that raises only `MalformedError`.

    Records come back as slices of the view. Trailing bytes and unknown tags are ignored.
    """
    flexible = _is_flexible(cls, version, MalformedError)
    most = MAX_REQUEST_ITEMS if cls in API_BY_REQUEST else MAX_ITEMS
    return generate_decoder(f"{cls.__name__} v{version}", lay_out(cls, version), flexible, most)


def encoder(cls: type[M], version: int) -> Callable[[M], list[Any]]:
    """A function that gives a message's chunks: `bytes`, and records as they were given.

    The first chunk is always `bytes`. A string that is too long is cut short in a response, and
    raises `ValueError` elsewhere.
    """
    flexible = _is_flexible(cls, version, ValueError)
    shorten = clip_string if cls in API_BY_RESPONSE else refuse_string
    return generate_encoder(f"{cls.__name__} v{version}", lay_out(cls, version), flexible, shorten)


if not TYPE_CHECKING:  # As a decorator, `cache` would hide the signatures.
    decoder = cache(decoder)
    encoder = cache(encoder)


def _is_flexible(cls: type[Message], version: int, refusal: type[Exception]) -> bool:
    api = API_BY_REQUEST.get(cls) or API_BY_RESPONSE.get(cls)
    if api is None:
        return False
    if not api.min_version <= version <= api.max_version:
        raise refusal(
            f"{api.name} has versions {api.min_version} to {api.max_version}, not {version}"
        )
    return version >= api.first_flexible
