"""What a row of the table says."""

from collections import defaultdict
from typing import NamedTuple

from msgspec import Struct, structs

from streamcluster_broker.metadata.state import Acl
from streamcluster_wire.acl_codes import CLUSTER_NAME, Operation, Permission
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.errors import ErrorCode
from tests.acl.grants import CLUSTER, GROUP, ID, TOPIC, allow

REFUSALS = {
    TOPIC: ErrorCode.TOPIC_AUTHORIZATION_FAILED,
    GROUP: ErrorCode.GROUP_AUTHORIZATION_FAILED,
    CLUSTER: ErrorCode.CLUSTER_AUTHORIZATION_FAILED,
    ID: ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}
# No error, but something is left out of the reply.
HIDDEN = ErrorCode.NONE
HUNG_UP = "the connection was closed"
UNKNOWN_ID = b"no topic's uuid!"


class Need(NamedTuple):
    acl: Acl
    refusal: ErrorCode
    # Another operation on the same resource that would do as well.
    instead: str | None

    def all_else(self):
        """Every operation on the resource but those that would do."""
        enough = [self.acl.operation, *([Operation[self.instead.upper()]] if self.instead else [])]
        denials = [
            structs.replace(self.acl, operation=each, permission=Permission.DENY) for each in enough
        ]
        return [structs.replace(self.acl, operation=Operation.ALL), *denials]


def need(operation, resource, name=CLUSTER_NAME, refusal=None, instead=None):
    code = REFUSALS[resource] if refusal is None else refusal
    return Need(allow(operation, resource, name), code, instead)


class Row:
    """`request` is made from topic ids and names. Its `needs` stand in the order of the checks."""

    def __init__(
        self,
        request,
        *needs,
        # The name that the request is made for.
        subject="orders",
        since=0,
        until=2**15,
        by_id_since=2**15,
        # ACLs that every user of the row has.
        given=(),
        # The errors when nothing is lacking. None where Kafka and we differ, but neither refuses.
        served=frozenset(),
        # Whether a reply has what only an allowed client gets.
        shows=None,
        # The error with no ACL at all, if it is not that of the first need.
        unseen=None,
        before_login=HUNG_UP,
        is_itemised=False,
        # It can succeed only once.
        once=False,
    ):
        self.request, self.needs, self.subject, self.given = request, needs, subject, given
        self.served, self.shows, self.unseen = served, shows, unseen
        self.before_login, self.is_itemised, self.once = before_login, is_itemised, once
        self.by_id_since = by_id_since
        self.api = API_BY_REQUEST[type(request(defaultdict(lambda: UNKNOWN_ID), [subject]))]
        newest, oldest = min(until, self.api.max_version), max(since, self.api.min_version)
        self.versions = range(newest, oldest - 1, -1)

    def grants(self, lacking=None):
        """The least that lets it through, or as much as can be given without one need."""
        least = [*self.given, *(each.acl for each in self.needs if each is not lacking)]
        return frozenset([*least, *(lacking.all_else() if lacking else ())])


def parts(value):
    """Every structure within a reply."""
    if isinstance(value, Struct):
        yield value
        value = list(structs.astuple(value))
    if isinstance(value, list):
        for each in value:
            yield from parts(each)


def errors(reply):
    return {
        ErrorCode(code)
        for part in parts(reply)
        for name, code in structs.asdict(part).items()
        if name.endswith("error_code") and code
    }


def about(reply, *marks):
    """The structures that have one of these names or ids."""
    return [part for part in parts(reply) if any(mark in structs.astuple(part) for mark in marks)]


def mentions(name):
    return lambda reply: bool(about(reply, name))
