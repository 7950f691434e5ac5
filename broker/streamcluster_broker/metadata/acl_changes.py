"""Changes to the ACLs, which the register holds by principal."""

import ipaddress
from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct, structs

from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
from streamcluster_broker.metadata.state import Acl, Acls
from streamcluster_wire.acl_codes import (
    CLUSTER_NAME,
    WILDCARD,
    Operation,
    Pattern,
    Permission,
    Resource,
)
from streamcluster_wire.errors import ErrorCode

MAX_ACLS = 5000
# Before compression. With every other limit reached too, the register still fits a Secret.
MAX_ACL_BYTES = 128 * 1024
# Of a filter with an ACL, in one deletion.
MAX_COMPARISONS = 100_000

_ANY = 1
_HIGHEST_CODES = {
    "resource": max(Resource),
    "pattern": max(Pattern),
    "operation": max(Operation),
    "permission": max(Permission),
}


def fault_of(principal: str, acl: Acl) -> str | None:
    """Why it cannot be stored."""
    if fault := _unknown_code(acl):
        return fault
    if _ANY in (acl.resource, acl.operation, acl.permission) or acl.pattern < Pattern.LITERAL:
        return "Only a filter can say ANY or MATCH."
    if not acl.name or not acl.host:
        return "An ACL needs the name of a resource, and a host. Either may be *."
    if acl.resource == Resource.CLUSTER and acl.name != CLUSTER_NAME:
        return f"The cluster resource is called {CLUSTER_NAME}."
    if ":" not in principal:
        return "A principal has a type and a name, like User:orders."
    if "/" in acl.host:
        try:
            ipaddress.ip_network(acl.host, strict=False)
        except ValueError:
            return "A range of hosts is like 10.0.0.0/8."
    return None


def _unknown_code(given: "Acl | AclFilter") -> str | None:
    for field, highest in _HIGHEST_CODES.items():
        if not _ANY <= (code := getattr(given, field)) <= highest:
            return f"No {field} has the code {code}."
    return None


def replace_acls(draft: Draft, wanted: Mapping[str, Iterable[Acl]]) -> Outcome:
    """Leave each of these principals with exactly these ACLs, or refuse and change nothing."""
    before = draft.state.acls
    acls, grows = dict(before), False
    for principal, given in wanted.items():
        own, had = tuple(dict.fromkeys(given)), set(before.get(principal, ()))
        for acl in own:
            if acl not in had:
                if fault := fault_of(principal, acl):
                    return Outcome(ErrorCode.INVALID_REQUEST, fault)
                grows = True
        if not own:
            acls.pop(principal, None)
        elif set(own) != had:
            acls[principal] = own
    if grows and (
        sum(map(len, acls.values())) > MAX_ACLS or len(msgspec.msgpack.encode(acls)) > MAX_ACL_BYTES
    ):
        fault = f"A cluster may have {MAX_ACLS} ACLs, which together take {MAX_ACL_BYTES} bytes."
        return Outcome(ErrorCode.POLICY_VIOLATION, fault)
    draft.set(acls=acls)
    _unstamp(draft, {who for who in wanted if acls.get(who) != before.get(who)})
    return DONE


def _unstamp(draft: Draft, principals: set[str]) -> None:
    """So that whoever declared one of them sees that it is no longer as it was put."""
    users = draft.state.users
    edited = {
        name: structs.replace(user, stamp="")
        for name, user in users.items()
        if user.stamp and f"User:{name}" in principals
    }
    if edited:
        draft.set(users=users | edited)


class AclFilter(Struct, frozen=True, kw_only=True):
    """None and ANY match everything."""

    resource: int = Resource.ANY
    name: str | None = None
    pattern: int = Pattern.ANY
    principal: str | None = None
    host: str | None = None
    operation: int = Operation.ANY
    permission: int = Permission.ANY

    def fault(self) -> str | None:
        return _unknown_code(self)

    def select(self, acls: Acls) -> Acls:
        return {
            principal: matching
            for principal, own in self.candidates(acls).items()
            if (matching := tuple(filter(self._matches, own)))
        }

    def candidates(self, acls: Acls) -> Acls:
        return acls if self.principal is None else {self.principal: acls.get(self.principal, ())}

    def _matches(self, acl: Acl) -> bool:
        return (
            self._matches_name(acl)
            and self.pattern in (Pattern.ANY, Pattern.MATCH, acl.pattern)
            and self.resource in (Resource.ANY, acl.resource)
            and self.host in (None, acl.host)
            and self.operation in (Operation.ANY, acl.operation)
            and self.permission in (Permission.ANY, acl.permission)
        )

    def _matches_name(self, acl: Acl) -> bool:
        if self.name is None or self.name == acl.name:
            return True
        if self.pattern != Pattern.MATCH:
            return False
        if acl.pattern == Pattern.PREFIXED:
            return self.name.startswith(acl.name)
        return acl.name == WILDCARD


class CreateAcls(Struct, tag=True, frozen=True):
    acls: Acls

    def apply(self, draft: Draft) -> Outcome:
        present = draft.state.acls
        return replace_acls(
            draft, {who: present.get(who, ()) + more for who, more in self.acls.items()}
        )


class DeleteAcls(Struct, tag=True, frozen=True):
    """The filters meet the register itself, so they also find what their author has not seen."""

    filters: tuple[AclFilter, ...]

    def apply(self, draft: Draft) -> Outcome:
        present = draft.state.acls
        found: dict[str, dict[Acl, None]] = {}
        comparisons = 0
        for each in self.filters:
            comparisons += sum(map(len, each.candidates(present).values()))
            if comparisons > MAX_COMPARISONS:
                fault = "These filters are too many or too wide for one request."
                return Outcome(ErrorCode.POLICY_VIOLATION, fault)
            for principal, matching in each.select(present).items():
                found.setdefault(principal, {}).update(dict.fromkeys(matching))
        replace_acls(
            draft,
            {who: [acl for acl in present[who] if acl not in gone] for who, gone in found.items()},
        )
        return Outcome(deleted_acls={who: tuple(gone) for who, gone in found.items()})


AclChange = CreateAcls | DeleteAcls
