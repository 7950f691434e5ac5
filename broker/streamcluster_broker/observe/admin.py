"""The admin port's paths. The caller has already shown the cluster's key."""

from http import HTTPStatus
from typing import Protocol
from urllib.parse import parse_qsl

import h11
import msgspec

from streamcluster_broker.errors import RefusedError
from streamcluster_broker.observe.http import Reply, text_reply
from streamcluster_broker.status import BrokerStatus, GiveUpPlan, RestorePlan


class AdminSource(Protocol):
    """All but `status` may raise `RefusedError`."""

    async def status(self) -> BrokerStatus: ...

    def give_up_plan(self, topic: str | None) -> GiveUpPlan: ...

    async def give_up(self, topic: str | None, digest: str) -> None: ...

    def restore_plan(self) -> RestorePlan: ...

    async def restore(self, digest: str) -> None: ...


async def answer_admin(source: AdminSource, request: h11.Request) -> Reply:
    path, _, query = request.target.decode(errors="replace").partition("?")
    fields = dict(parse_qsl(query))
    topic, digest = fields.get("topic"), fields.get("digest", "")
    try:
        match request.method, path:
            case b"GET" | b"HEAD", "/status":
                return _json(await source.status())
            case b"GET", "/give-up-data":
                return _json(source.give_up_plan(topic))
            case b"GET", "/restore-register":
                return _json(source.restore_plan())
            case b"POST", "/give-up-data":
                await source.give_up(topic, digest)
            case b"POST", "/restore-register":
                await source.restore(digest)
            case _, "/status" | "/give-up-data" | "/restore-register":
                allowed = "GET, HEAD" if path == "/status" else "GET, POST"
                return text_reply(HTTPStatus.METHOD_NOT_ALLOWED, allowed, ("Allow", allowed))
            case _:
                return text_reply(HTTPStatus.NOT_FOUND, "try /status")
    except RefusedError as error:
        return text_reply(HTTPStatus.CONFLICT, str(error))
    return text_reply(HTTPStatus.OK, "done")


def _json(report: msgspec.Struct) -> Reply:
    return Reply(HTTPStatus.OK, msgspec.json.encode(report), "application/json")
