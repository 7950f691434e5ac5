"""Users that the cluster's owner declares whole: credentials, ACLs and quotas."""

import re
from collections.abc import Iterable

from msgspec import Struct

from streamcluster_broker.metadata import quota_changes, user_changes
from streamcluster_broker.metadata.acl_changes import (
    MAX_ACL_BYTES,
    MAX_ACLS,
    fault_of,
    replace_acls,
)
from streamcluster_broker.metadata.draft import Draft, Outcome
from streamcluster_broker.metadata.quota_changes import MAX_RATE, by_entity, in_force
from streamcluster_broker.metadata.state import Acl, ClusterState, Quota, User
from streamcluster_broker.metadata.user_changes import (
    name_fault,
    stored,
    stored_size,
    verifier_fault,
)
from streamcluster_broker.status import AclRule, DeclaredUser, UserChanges, UserStamps
from streamcluster_wire.acl_codes import Operation, Pattern, Permission, Resource

MAX_CERTIFICATES = 4
MAX_STAMP_BYTES = 64
_FINGERPRINT = re.compile(r"[0-9a-fA-F]{64}")
_NO_ROOM_FOR_ACLS = f"A cluster may have {MAX_ACLS} ACLs, which take {MAX_ACL_BYTES} bytes."
# In the order of `_weights`. A table's own header takes some bytes.
_LIMITS = (
    (user_changes.MAX_USER_BYTES - 5, user_changes.NO_ROOM),
    (quota_changes.MAX_QUOTA_BYTES - 5, quota_changes.NO_ROOM),
    (MAX_ACL_BYTES - 5, _NO_ROOM_FOR_ACLS),
    (MAX_ACLS, _NO_ROOM_FOR_ACLS),
)


def stamps(state: ClusterState) -> UserStamps:
    users = state.users.items()
    return UserStamps(stamps={name: user.stamp for name, user in users if user.stamp is not None})


class Declared(Outcome, frozen=True, kw_only=True):
    # By name, why a user was left as it was.
    refused: dict[str, str]


class DeclareUsers(Struct, frozen=True):
    changes: UserChanges

    def apply(self, draft: Draft) -> Outcome:
        ledger = _Ledger(draft.state, self.changes)
        faults = {name: ledger.put(name, user) for name, user in self.changes.put.items()}
        outcome = replace_acls(draft, {who: ledger.acls.get(who, ()) for who in ledger.touched})
        if outcome.error:
            return outcome
        draft.set(users=ledger.users, quotas=in_force(ledger.quotas))
        return Declared(refused={name: fault for name, fault in faults.items() if fault})


class _Ledger:
    """Keeps running totals, so that a call costs no more than its size and the register's."""

    def __init__(self, state: ClusterState, changes: UserChanges) -> None:
        # Only what was declared is deleted: the name may have been made by other means.
        gone = stamps(state).stamps.keys() & changes.delete
        self.touched = [f"User:{name}" for name in sorted(gone)]
        self.users = {name: user for name, user in state.users.items() if name not in gone}
        self.quotas = by_entity(quota for quota in state.quotas if quota.user not in gone)
        self.acls = dict(state.acls)
        for principal in self.touched:
            self.acls.pop(principal, None)
        self._totals = [
            stored_size(self.users),
            stored_size(in_force(self.quotas)),
            stored_size(self.acls),
            sum(map(len, self.acls.values())),
        ]
        self._holders = {
            held: name for name, user in self.users.items() for held in user.certificates
        }

    def put(self, name: str, given: DeclaredUser) -> str | None:
        """Why not, if it is refused."""
        principal = f"User:{name}"
        acls = tuple(dict.fromkeys(map(_acl, given.rules)))
        if fault := name_fault(name) or _fault(given) or _first_fault(principal, acls):
            return fault
        user = User(
            {mechanism: stored(verifier) for mechanism, verifier in given.verifiers.items()},
            tuple(sorted({bytes.fromhex(each) for each in given.certificates})),
            given.stamp,
        )
        for held in user.certificates:
            if (holder := self._holders.get(held, name)) != name:
                return f"The certificate {held.hex()} belongs to {holder}."
        rates = given.quotas
        quota = Quota(name, None, rates.producer_byte_rate, rates.consumer_byte_rate)
        was = self.users.get(name)
        old = _weights(name, was, self.quotas.get((name, None)), self.acls.get(principal, ()))
        growth = [b - a for a, b in zip(old, _weights(name, user, quota, acls), strict=True)]
        totals = [sum(pair) for pair in zip(self._totals, growth, strict=True)]
        for total, more, (limit, fault) in zip(totals, growth, _LIMITS, strict=True):
            if more > 0 and total > limit:
                return fault
        for held in was.certificates if was else ():
            del self._holders[held]
        self._holders.update(dict.fromkeys(user.certificates, name))
        self._totals, self.users[name], self.quotas[name, None] = totals, user, quota
        self.acls[principal] = acls
        self.touched.append(principal)
        return None


def _weights(
    name: str, user: User | None, quota: Quota | None, acls: tuple[Acl, ...]
) -> tuple[int, ...]:
    return (
        stored_size(name) + stored_size(user) if user else 0,
        stored_size(quota) if quota and quota.is_set else 0,
        stored_size(f"User:{name}") + stored_size(acls) if acls else 0,
        len(acls),
    )


def _fault(user: DeclaredUser) -> str | None:
    if len(user.stamp.encode()) > MAX_STAMP_BYTES:
        return f"A stamp has at most {MAX_STAMP_BYTES} bytes."
    if len(user.certificates) > MAX_CERTIFICATES:
        return f"A user has at most {MAX_CERTIFICATES} certificates."
    if not all(map(_FINGERPRINT.fullmatch, user.certificates)):
        return "A certificate is given by its SHA-256, in 64 hex digits."
    for rate in (user.quotas.producer_byte_rate, user.quotas.consumer_byte_rate):
        if rate is not None and not 1 <= rate <= MAX_RATE:
            return f"A byte rate is from 1 to {MAX_RATE}."
    faults = (verifier_fault(name, stored(each)) for name, each in user.verifiers.items())
    return next(filter(None, faults), None)


def _first_fault(principal: str, acls: Iterable[Acl]) -> str | None:
    return next(filter(None, (fault_of(principal, acl) for acl in acls)), None)


def _acl(rule: AclRule) -> Acl:
    def constant(words: str) -> str:
        return re.sub(r"\B(?=[A-Z])", "_", words).upper()

    return Acl(
        resource=Resource[constant(rule.resource_type)].value,
        name=rule.name,
        pattern=Pattern[constant(rule.pattern)].value,
        operation=Operation[constant(rule.operation)].value,
        permission=Permission[constant(rule.permission)].value,
        host=rule.host,
    )
