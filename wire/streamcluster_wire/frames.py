"""Request and response headers. Readers take a frame without its four-byte length."""

import struct
from typing import Any

from streamcluster_wire.apis import API_BY_KEY, API_BY_REQUEST, APIS, NEVER, Api
from streamcluster_wire.codec import decoder, encoder
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.message import Message
from streamcluster_wire.messages.cluster import ApiVersionsRequest
from streamcluster_wire.primitives import MAX_STRING_BYTES, bad_length, read_tags, refuse_string

# No header has a tagged field today.
_MAX_HEADER_TAGS = 1000

_INT32 = struct.Struct(">i")
# API key, version, correlation id and the length of the client id.
_REQUEST_HEADER = struct.Struct(">hhih")
_unpack_request_header = _REQUEST_HEADER.unpack_from
_pack_plain_header = struct.Struct(">ii").pack
_pack_tagged_header = struct.Struct(">iix").pack

# A client reads the answer to ApiVersions before it knows what we speak, so that header is plain.
_FIRST_TAGGED_RESPONSE = {
    api.key: NEVER if api.request is ApiVersionsRequest else api.first_flexible for api in APIS
}


def read_request_header(view: memoryview) -> tuple[int, int, int, str, int]:
    """API key, version, correlation id, client id ("" for null) and the position of the body.

    An unknown key or version is not an error here, but its position means nothing.
    """
    try:
        key, version, correlation_id, length = _unpack_request_header(view)
        if length > 0:
            position = 10 + length
            if position > len(view):
                raise IndexError
            client_id = view[10:position].tobytes().decode()
        elif length >= -1:
            position, client_id = 10, ""
        else:
            raise bad_length(length)
        api = API_BY_KEY.get(key)
        if api is not None and api.first_flexible <= version <= api.max_version:
            position = _skip_tags(view, position) if view[position] else position + 1
    except (struct.error, IndexError):
        raise MalformedError("a request header is cut off") from None
    except UnicodeDecodeError:
        raise MalformedError("a client id is not UTF-8") from None
    return key, version, correlation_id, client_id, position


def response_chunks(api: Api, version: int, correlation_id: int, message: Message) -> list[Any]:
    """A whole frame, in chunks as `codec.encoder` gives them."""
    chunks = encoder(api.response, version)(message)
    first = chunks[0]
    size = len(first) if len(chunks) == 1 else sum(map(len, chunks))
    if version >= _FIRST_TAGGED_RESPONSE[api.key]:
        chunks[0] = _pack_tagged_header(size + 5, correlation_id) + first
    else:
        chunks[0] = _pack_plain_header(size + 4, correlation_id) + first
    return chunks


def request_bytes(
    message: Message, version: int, correlation_id: int, client_id: str | None
) -> bytes:
    """A whole frame."""
    api = API_BY_REQUEST[type(message)]
    name = (client_id or "").encode()
    if len(name) > MAX_STRING_BYTES:
        refuse_string(name)
    length = -1 if client_id is None else len(name)
    chunks = [
        _REQUEST_HEADER.pack(api.key, version, correlation_id, length),
        name,
        b"\0" if version >= api.first_flexible else b"",
        *encoder(api.request, version)(message),
    ]
    return b"".join([_INT32.pack(sum(map(len, chunks))), *chunks])


def read_response(api: Api, version: int, view: memoryview) -> tuple[int, Any]:
    """The correlation id, and an instance of `api.response`."""
    try:
        (correlation_id,) = _INT32.unpack_from(view)
        position = _skip_tags(view, 4) if version >= _FIRST_TAGGED_RESPONSE[api.key] else 4
    except (struct.error, IndexError):
        raise MalformedError("a response header is cut off") from None
    return correlation_id, decoder(api.response, version)(view, position)


def _skip_tags(view: memoryview, position: int) -> int:
    return read_tags(view, position, _MAX_HEADER_TAGS)[1]
