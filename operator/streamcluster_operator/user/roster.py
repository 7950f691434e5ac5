"""The users that the brokers have. They are sent verifiers, and never a password."""

import asyncio
import hmac
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, Self, get_args

import msgspec
from msgspec import structs

from streamcluster_broker.status import (
    AclRule,
    DeclaredUser,
    Quotas,
    ScramMechanism,
    UserChanges,
    scram_verifier,
)
from streamcluster_operator.admin import AdminClient, AdminError
from streamcluster_operator.kinds import Owner
from streamcluster_operator.resources.model import size_in_bytes
from streamcluster_operator.resources.user import UserSpec
from streamcluster_operator.user.credential import Credential
from streamcluster_wire.acl_codes import CLUSTER_NAME

# The admin port takes 512 KiB at a time.
_BATCH_BYTES = 400_000
_BATCH_NAMES = 1000


class Entry(NamedTuple):
    owner: Owner
    spec: UserSpec
    credential: Credential


class Roster:
    """Its methods raise AdminError."""

    def __init__(self, admin: AdminClient, key: bytes, stamps: dict[str, str]) -> None:
        self._admin = admin
        self._key = key.strip()
        self._stamps = stamps

    @classmethod
    async def read(cls, ways: Iterable[tuple[AdminClient, bytes]]) -> Self:
        """From the first broker that answers. Each comes with the cluster's key."""
        failure = AdminError("is not ready")
        for admin, key in ways:
            try:
                return cls(admin, key, (await admin.users()).stamps)
            except AdminError as error:
                failure = error
        raise failure

    async def keep_only(self, names: Collection[str]) -> list[str]:
        """Returns the users that it revoked."""
        gone = sorted(self._stamps.keys() - names)
        for start in range(0, len(gone), _BATCH_NAMES):
            batch = tuple(gone[start : start + _BATCH_NAMES])
            await self._admin.change_users(UserChanges(delete=batch))
        self._stamps = {name: self._stamps[name] for name in self._stamps.keys() - gone}
        return gone

    async def put(self, entries: Iterable[Entry]) -> dict[str, str]:
        """Sends those that differ. Returns, by name, why one was left as it was."""
        changed, refused = {}, {}
        for entry in entries:
            name, user = entry.owner.name, self._stamped(entry)
            if self._stamps.get(name) == user.stamp:
                continue
            if _size(user) > _BATCH_BYTES:
                refused[name] = "Its ACLs are too large."
            else:
                changed[name] = await asyncio.to_thread(self._with_verifiers, entry, user)
        for batch in _batches(changed):
            refused |= (await self._admin.change_users(UserChanges(put=batch))).refused
        return refused

    def _stamped(self, entry: Entry) -> DeclaredUser:
        """The stamp is keyed, or it would be a quick way to test guesses at the password."""
        owner, spec, credential = entry
        user = DeclaredUser(
            certificates=credential.fingerprints, rules=_rules(spec), quotas=_quotas(spec)
        )
        everything = msgspec.json.encode(["stamp", owner.uid, credential.password, user])
        return structs.replace(user, stamp=hmac.digest(self._key, everything, "sha256")[:12].hex())

    def _with_verifiers(self, entry: Entry, user: DeclaredUser) -> DeclaredUser:
        """For both mechanisms, so that a listener can change its own with no change here."""
        if not (password := entry.credential.password):
            return user
        # The same each time, since a new salt would close the user's connections.
        seed = hmac.digest(self._key, f"salt {entry.owner.uid}".encode(), "sha256")
        made = {each: scram_verifier(each, password, seed) for each in get_args(ScramMechanism)}
        return structs.replace(user, verifiers=made)


def _rules(spec: UserSpec) -> tuple[AclRule, ...]:
    return tuple(
        AclRule(
            resource_type=acl.resource,
            name=acl.name or CLUSTER_NAME,
            pattern=acl.pattern,
            operation=operation,
            permission=acl.permission,
            host=acl.host,
        )
        for acl in spec.acls
        for operation in acl.operations
    )


def _quotas(spec: UserSpec) -> Quotas:
    given = spec.quotas.model_dump(exclude_none=True) if spec.quotas else {}
    return Quotas(**{name: size_in_bytes(rate) for name, rate in given.items()})


def _size(user: DeclaredUser) -> int:
    return len(msgspec.json.encode(user))


def _batches(users: dict[str, DeclaredUser]) -> Iterator[dict[str, DeclaredUser]]:
    batch: dict[str, DeclaredUser] = {}
    total = 0
    for name, user in users.items():
        size = len(name) + _size(user)
        if batch and total + size > _BATCH_BYTES:
            yield batch
            batch, total = {}, 0
        batch[name] = user
        total += size
    if batch:
        yield batch
