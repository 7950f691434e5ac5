"""What a user may be, and the changes that admin clients make to SCRAM credentials."""

import hashlib

import msgspec
from msgspec import Struct

from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
from streamcluster_broker.metadata.state import User, Verifier
from streamcluster_broker.status import OPERATOR_USER, ScramVerifier
from streamcluster_wire import scram
from streamcluster_wire.errors import ErrorCode

# Keys do not compress, so this is what users can take of the register.
MAX_USER_BYTES = 192 * 1024
MAX_NAME_BYTES = 255
MAX_SALT_BYTES = 128
NO_ROOM = f"All users together may take {MAX_USER_BYTES} bytes."
IS_DECLARED = Outcome(
    ErrorCode.POLICY_VIOLATION,
    "This user is declared: change its StreamUser, or put it again on the admin port.",
)
_RESERVED = (OPERATOR_USER, "ANONYMOUS", "*")


def stored(given: ScramVerifier) -> Verifier:
    return Verifier(given.salt, given.iterations, given.stored_key, given.server_key)


def stored_size(value: object) -> int:
    return len(msgspec.msgpack.encode(value))


def name_fault(name: str) -> str | None:
    if not (name.isprintable() and 1 <= len(name.encode()) <= MAX_NAME_BYTES):
        return f"A user's name is printable, and has 1 to {MAX_NAME_BYTES} bytes."
    return f"The name {name} is reserved." if name in _RESERVED else None


def verifier_fault(mechanism: str, verifier: Verifier) -> str | None:
    if not scram.MIN_ITERATIONS <= verifier.iterations <= scram.MAX_ITERATIONS:
        return f"A credential has {scram.MIN_ITERATIONS} to {scram.MAX_ITERATIONS} iterations."
    if not 1 <= len(verifier.salt) <= MAX_SALT_BYTES:
        return f"A salt has 1 to {MAX_SALT_BYTES} bytes."
    size = hashlib.new(scram.HASHES[mechanism]).digest_size
    if not len(verifier.stored_key) == len(verifier.server_key) == size:
        return f"The keys of {mechanism} have {size} bytes."
    return None


def not_held(mechanism: str) -> Outcome:
    return Outcome(ErrorCode.RESOURCE_NOT_FOUND, f"This user has no credential for {mechanism}.")


class AlterCredentials(Struct, tag=True, frozen=True):
    """Its author has checked the name and the verifiers."""

    name: str
    # By mechanism. None removes one.
    verifiers: dict[str, Verifier | None]

    def apply(self, draft: Draft) -> Outcome:
        before = draft.state.users
        user = before.get(self.name) or User({})
        if user.is_declared:
            return IS_DECLARED
        for mechanism, verifier in self.verifiers.items():
            if verifier is None and mechanism not in user.verifiers:
                return not_held(mechanism)
        edited = {**user.verifiers, **self.verifiers}
        users = {**before, self.name: User({name: kept for name, kept in edited.items() if kept})}
        if not users[self.name].verifiers:
            del users[self.name]
        if (size := stored_size(users)) > MAX_USER_BYTES and size > stored_size(before):
            return Outcome(ErrorCode.POLICY_VIOLATION, NO_ROOM)
        draft.set(users=users)
        return DONE
