"""Which version of each request one broker gets."""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from streamcluster_client.addresses import Address
from streamcluster_client.errors import refusal
from streamcluster_wire.apis import API_BY_REQUEST, Api
from streamcluster_wire.codec import encoder
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import Message
from streamcluster_wire.messages.cluster import ApiVersionsRequest, ApiVersionsResponse


class Form(NamedTuple):
    api: Api
    version: int
    encode: Callable[[Any], list[Any]]
    header_end: bytes


class Forms(dict[tuple[type[Message], int | None], Form]):
    """By a request's kind and the highest version wanted. Each is chosen at its first use."""

    def __init__(self, address: Address, client_id: str) -> None:
        self._address = address
        self._name = struct.pack(">h", len(client_id.encode())) + client_id.encode()
        # Every broker understands version 0, and tells the rest in its answer.
        self._versions = {API_BY_REQUEST[ApiVersionsRequest].key: (0, 0)}

    def learn(self, greeting: ApiVersionsResponse) -> None:
        self._versions = {
            theirs.api_key: (theirs.min_version, theirs.max_version) for theirs in greeting.api_keys
        }
        self.clear()

    def __missing__(self, wanted: tuple[type[Message], int | None]) -> Form:
        kind, cap = wanted
        api = API_BY_REQUEST[kind]
        lowest, highest = self._versions.get(api.key, (0, -1))
        version = min(highest, api.max_version, api.max_version if cap is None else cap)
        if version < max(lowest, api.min_version):
            detail = f"it has versions {lowest} to {highest}" if highest >= 0 else "it has none"
            subject = f"{self._address} shares no version of {api.name} with this client"
            raise refusal(ErrorCode.UNSUPPORTED_VERSION, subject, detail)
        header_end = self._name + (b"\0" if version >= api.first_flexible else b"")
        form = self[wanted] = Form(api, version, encoder(kind, version), header_end)
        return form
