"""Any bytes as a request: they decode, and mean the same once encoded again, or are malformed."""

from streamcluster_wire.apis import API_BY_KEY, APIS
from streamcluster_wire.codec import decoder
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.frames import read_request_header, request_bytes
from tests.fuzz.inputs import exact
from tests.wire.samples import sample

REQUESTS = [
    (api.request, version)
    for api in APIS
    for version in range(api.min_version, api.max_version + 1)
]


def seeds() -> list[bytes]:
    return [request_bytes(sample(cls, v, nulls=True), v, 1, "c")[4:] for cls, v in REQUESTS]


def check(data: bytes) -> None:
    try:
        once = _read_and_write(data)
    except MalformedError:
        return
    assert once is None or _read_and_write(once) == once


def _read_and_write(data: bytes) -> bytes | None:
    frame = exact(data)
    key, version, correlation_id, client_id, position = read_request_header(frame)
    if key not in API_BY_KEY:
        return None
    request = decoder(API_BY_KEY[key].request, version)(frame, position)
    return request_bytes(request, version, correlation_id, client_id)[4:]
