# cython: language_level=3, binding=False
"""Request and response headers. Readers take a frame without its four-byte length.

Compiled, since every request passes through here twice.
"""

import struct
from typing import Any

import cython
import cython.cimports.streamcluster_wire.batch_format as fmt
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.cpython.unicode import PyUnicode_DecodeUTF8
from cython.cimports.libc.string import memcpy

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
_CLIENT_ID_AT = cython.declare(cython.Py_ssize_t, _REQUEST_HEADER.size)

# A client reads the answer to ApiVersions before it knows what we speak, so that header is plain.
_FIRST_TAGGED_RESPONSE = {
    api.key: NEVER if api.request is ApiVersionsRequest else api.first_flexible for api in APIS
}


def read_request_header(view: memoryview) -> tuple[int, int, int, str, int]:
    """API key, version, correlation id, client id ("" for null) and the position of the body.

    An unknown key or version is not an error here, but its position means nothing.
    """
    held = cython.declare(fmt.Held)
    data: fmt.Pointer = fmt.hold(view, cython.address(held), False)
    try:
        if held.len < _CLIENT_ID_AT:
            raise IndexError
        key, version = fmt.load16(data), fmt.load16(data + 2)
        length: cython.Py_ssize_t = fmt.load16(data + 8)
        if length < -1:
            raise bad_length(length)
        length = max(length, 0)
        position: cython.Py_ssize_t = _CLIENT_ID_AT + length
        if position > held.len:
            raise IndexError
        name = cython.cast(cython.p_char, data + _CLIENT_ID_AT)
        client_id = PyUnicode_DecodeUTF8(name, length, cython.NULL)
        api = API_BY_KEY.get(key)
        if api is not None and api.first_flexible <= version <= api.max_version:
            if position < held.len and data[position] == 0:
                position += 1
            else:
                position = _skip_tags(view, position)
        return key, version, fmt.load32(data + 4), client_id, position
    except IndexError:
        raise MalformedError("a request header is cut off") from None
    except UnicodeDecodeError:
        raise MalformedError("a client id is not UTF-8") from None
    finally:
        fmt.release(cython.address(held))


def response_chunks(
    api: Api, version: int, correlation_id: cython.int, message: Message
) -> list[Any]:
    """A whole frame, in chunks as `codec.encoder` gives them."""
    chunks: list[Any] = encoder(api.response, version)(message)
    header_size: cython.Py_ssize_t = 9 if version >= _FIRST_TAGGED_RESPONSE[api.key] else 8
    size: cython.Py_ssize_t = header_size - 4
    for chunk in chunks:
        size += len(chunk)
    if size > 2**31 - 1:
        raise ValueError(f"a response of {size} bytes does not fit in a frame")
    first: bytes = chunks[0]
    chunks[0] = opening = PyBytes_FromStringAndSize(cython.NULL, header_size + len(first))
    data: fmt.Pointer = cython.cast(fmt.Pointer, PyBytes_AS_STRING(opening))
    fmt.store32(data, size)
    fmt.store32(data + 4, correlation_id)
    if header_size > 8:
        data[8] = 0  # No tagged fields.
    memcpy(data + header_size, PyBytes_AS_STRING(first), len(first))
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
