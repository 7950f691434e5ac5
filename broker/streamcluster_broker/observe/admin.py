"""The admin port's paths. The caller has already shown the cluster's key."""

import codecs
from http import HTTPStatus
from typing import Any, Protocol
from urllib.parse import parse_qsl

import h11
import msgspec

from streamcluster_broker.config.setting import quoted, spell
from streamcluster_broker.errors import RefusedError
from streamcluster_broker.observe.http import ReadBody, Reply, text_reply
from streamcluster_broker.settings import ConfigValue
from streamcluster_broker.status import (
    BrokerStatus,
    ClusterView,
    GiveUpPlan,
    Intent,
    Pulse,
    RestorePlan,
    UserChanges,
    UserRefusals,
    UserStamps,
)

_METHODS = {
    "/status": "GET, HEAD",
    "/pulse": "GET",
    "/cluster": "GET",
    "/intent": "PUT",
    "/users": "GET, PATCH",
    "/forget": "POST",
    "/give-up-data": "GET, POST",
    "/restore-register": "GET, POST",
}


class AdminSource(Protocol):
    """All but `status` and `pulse` may raise `RefusedError`."""

    async def status(self) -> BrokerStatus: ...

    def pulse(self) -> Pulse: ...

    async def cluster(self) -> ClusterView: ...

    async def set_intent(self, intent: Intent) -> None: ...

    def users(self) -> UserStamps: ...

    async def change_users(self, changes: UserChanges) -> UserRefusals: ...

    async def forget(self, broker: int) -> None: ...

    def give_up_plan(self, topic: str | None) -> GiveUpPlan: ...

    async def give_up(self, topic: str | None, digest: str) -> None: ...

    def restore_plan(self) -> RestorePlan: ...

    async def restore(self, digest: str) -> None: ...


class _Forgetting(msgspec.Struct):
    broker: int


async def answer_admin(source: AdminSource, request: h11.Request, read_body: ReadBody) -> Reply:
    path, _, query = request.target.decode(errors="replace").partition("?")
    fields = dict(parse_qsl(query))
    topic, digest = fields.get("topic"), fields.get("digest", "")
    try:
        match request.method, path:
            case b"GET" | b"HEAD", "/status":
                return _json(await source.status())
            case b"GET", "/pulse":
                return _json(source.pulse())
            case b"GET", "/cluster":
                return _json(await source.cluster())
            case b"PUT", "/intent":
                await source.set_intent(_intent(await read_body()))
            case b"GET", "/users":
                return _json(source.users())
            case b"PATCH", "/users":
                body = (await read_body()).removeprefix(codecs.BOM_UTF8)
                return _json(await source.change_users(msgspec.json.decode(body, type=UserChanges)))
            case b"POST", "/forget":
                await source.forget(msgspec.convert(fields, _Forgetting, strict=False).broker)
            case b"GET", "/give-up-data":
                return _json(source.give_up_plan(topic))
            case b"GET", "/restore-register":
                return _json(source.restore_plan())
            case b"POST", "/give-up-data":
                await source.give_up(topic, digest)
            case b"POST", "/restore-register":
                await source.restore(digest)
            case _ if allowed := _METHODS.get(path):
                return text_reply(HTTPStatus.METHOD_NOT_ALLOWED, allowed, ("Allow", allowed))
            case _:
                return text_reply(HTTPStatus.NOT_FOUND, f"try {', '.join(_METHODS)}")
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        return text_reply(HTTPStatus.BAD_REQUEST, f"{path}: {error}")
    except RefusedError as error:
        return text_reply(HTTPStatus.CONFLICT, str(error))
    return text_reply(HTTPStatus.OK, "done")


def _intent(body: bytes) -> Intent:
    """A misspelt field must not look like success. Numbers and settings may be quoted or not."""
    document = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8), type=dict[str, Any])
    for name in document:
        if name not in Intent.__struct_encode_fields__:
            raise msgspec.ValidationError(f"unknown field {quoted(name)}")
    if isinstance(settings := document.get("settings"), dict):
        values = msgspec.convert(settings, dict[str, ConfigValue])
        document["settings"] = {name: spell(value) for name, value in values.items()}
    return msgspec.convert(document, Intent, strict=False, str_keys=True)


def _json(report: msgspec.Struct) -> Reply:
    return Reply(HTTPStatus.OK, msgspec.json.encode(report), "application/json")
