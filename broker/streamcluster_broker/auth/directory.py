"""The users as one shard knows them, and the decoys that stand in for all other names."""

import hashlib
import hmac
import re
from collections import Counter
from functools import cache, partial
from typing import NamedTuple

from streamcluster_broker.api.arrival import ClientCertificate
from streamcluster_broker.metadata.state import User, Verifier
from streamcluster_broker.metadata.user_changes import stored
from streamcluster_broker.status import OPERATOR_USER, operator_password, scram_verifier
from streamcluster_wire import scram

PLAIN = "PLAIN"
MAX_SHAPES = 8
# The verifiers that can answer each mechanism, best first.
_USABLE = {
    scram.SHA_256: (scram.SHA_256,),
    scram.SHA_512: (scram.SHA_512,),
    PLAIN: (scram.SHA_512, scram.SHA_256),
}
_USUAL_SALT = re.compile(rb"[0-9a-z]{20,26}")


class Credential(NamedTuple):
    mechanism: str
    verifier: Verifier
    # Nothing matches a decoy.
    is_real: bool = True


class _Shape(NamedTuple):
    """What an exchange shows of a credential, by its messages or by its duration."""

    mechanism: str
    iterations: int
    # 0 for a salt like those of Kafka's tools.
    salt_bytes: int


class Directory:
    def __init__(self, cluster_key: bytes) -> None:
        """Without a key there is no operator."""
        # All shards must make the same decoy for a name.
        self._secret = hmac.digest(cluster_key.strip(), b"streamcluster decoys", "sha256")
        self._has_operator = bool(cluster_key)
        password = operator_password(cluster_key)
        self._operator = cache(partial(scram_verifier, password=password, seed=self._secret))
        self._users: dict[str, User] = {}
        self._holders: dict[bytes, str] = {}
        self._shapes: dict[str, list[_Shape]] = {}

    def follow(self, users: dict[str, User]) -> bool:
        """Whether anything changed."""
        if users == self._users:
            return False
        self._users = users
        self._holders = {held: name for name, user in users.items() for held in user.certificates}
        self._shapes.clear()
        return True

    def holder_of(self, certificate: ClientCertificate) -> str | None:
        return self._holders.get(bytes.fromhex(certificate.fingerprint))

    def credential(self, name: str, mechanism: str) -> Credential | None:
        if name == OPERATOR_USER and self._has_operator:
            best = _USABLE[mechanism][0]
            return Credential(best, stored(self._operator(best)))
        user = self._users.get(name)
        return _usable(user, mechanism) if user else None

    def challenge(self, name: str, mechanism: str) -> Credential:
        """The decoy is made in either case, so that the time taken tells nothing."""
        decoy = self._decoy(name, mechanism)
        return self.credential(name, mechanism) or decoy

    def _decoy(self, name: str, mechanism: str) -> Credential:
        seed = hmac.digest(self._secret, f"{mechanism} {name}".encode(), "sha256")
        # Drawn so that most names keep their shape when another shape comes into use.
        shape = max(
            self._shapes_in_use(mechanism),
            key=lambda each: hashlib.sha256(seed + repr(each).encode()).digest(),
        )
        salt = hashlib.shake_256(seed).digest(shape.salt_bytes) or scram.salt_from(seed)
        key = bytes(hashlib.new(scram.HASHES[shape.mechanism]).digest_size)
        return Credential(shape.mechanism, Verifier(salt, shape.iterations, key, key), False)

    def _shapes_in_use(self, mechanism: str) -> list[_Shape]:
        if mechanism not in self._shapes:
            usable = filter(None, (_usable(user, mechanism) for user in self._users.values()))
            counts = Counter(map(_shape_of, usable))
            common = sorted(counts, key=lambda shape: (-counts[shape], shape))[:MAX_SHAPES]
            usual = _Shape(_USABLE[mechanism][0], scram.MIN_ITERATIONS, 0)
            self._shapes[mechanism] = common or [usual]
        return self._shapes[mechanism]


def _usable(user: User, mechanism: str) -> Credential | None:
    for each in _USABLE[mechanism]:
        if verifier := user.verifiers.get(each):
            return Credential(each, verifier)
    return None


def _shape_of(credential: Credential) -> _Shape:
    salt, iterations = credential.verifier.salt, credential.verifier.iterations
    return _Shape(credential.mechanism, iterations, 0 if _USUAL_SALT.fullmatch(salt) else len(salt))
