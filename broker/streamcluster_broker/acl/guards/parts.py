"""What guards are made of.

A guard answers a request itself, or takes the refused items out of it, has the rest served, and
adds the refusals to the reply. It refuses an unknown topic id too: by the time that a handler
looks, the id might name a topic.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, cast

from streamcluster_broker.acl.authorizer import Rights
from streamcluster_broker.api.call import Call
from streamcluster_wire.acl_codes import Operation, Resource
from streamcluster_wire.message import OPERATIONS_OMITTED, Message

T = TypeVar("T")

Serve = Callable[..., None]
Guard = Callable[[Rights, Call, Any, Serve], None]
Guards = Mapping[type[Message], Guard]

NOT_ALLOWED = "No ACL allows this."


class _Amended:
    """A call whose reply is edited on its way out."""

    __slots__ = ("_amend", "_call")

    def __init__(self, call: Call, amend: Callable[[Any], object]) -> None:
        self._call = call
        self._amend = amend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._call, name)

    @property
    def timed_from(self) -> float:
        return self._call.timed_from

    @timed_from.setter
    def timed_from(self, moment: float) -> None:
        self._call.timed_from = moment

    def reply(self, response: Message) -> None:
        self._amend(response)
        self._call.reply(response)

    def skip_reply(self) -> None:
        # Only so does a producer that wants no answer learn that something was refused.
        self._call.hang_up()


def amended(call: Call, amend: Callable[[Any], object]) -> Call:
    return cast(Call, _Amended(call, amend))


def adding(call: Call, field: str, refusals: list[Any]) -> Call:
    """A call whose reply gets these in one of its lists."""
    if not refusals:
        return call
    return amended(call, lambda response: getattr(response, field).extend(refusals))


def sift(items: list[T], refusal: Callable[[T], int]) -> list[tuple[T, int]]:
    """Takes the refused items out of the list, and returns them with their error codes."""
    judged = [(item, refusal(item)) for item in items]
    items[:] = [item for item, code in judged if not code]
    return [(item, code) for item, code in judged if code]


def narrowed(rights: Rights, resource: Resource, name: str, operations: int) -> int:
    """Of an authorized-operations field in which a handler has set all that apply."""
    if operations == OPERATIONS_OMITTED:
        return operations
    return operations & rights.operations(resource, name)


def first_refusal(refusals: Iterable[int]) -> int:
    return next(filter(None, refusals), 0)


def open_to_all(rights: Rights, call: Call, request: Any, serve: Serve) -> None:
    serve(call, request)


def whole(refusal: Callable[[Rights, Any], int], refuse: Callable[[Any, int], Message]) -> Guard:
    """For a request that is served whole or not at all."""

    def guard(rights: Rights, call: Call, request: Any, serve: Serve) -> None:
        if code := refusal(rights, request):
            call.reply(refuse(request, code))
        else:
            serve(call, request)

    return guard


def on_cluster(operation: Operation, refuse: Callable[[Any, int], Message]) -> Guard:
    return whole(lambda rights, _: rights.refusal(operation, Resource.CLUSTER), refuse)


def bare(response: Callable[..., Message], **fields: Any) -> Callable[[Any, int], Message]:
    """A refusal that has one error code, and echoes nothing."""
    return lambda _, code: response(error_code=code, **fields)
