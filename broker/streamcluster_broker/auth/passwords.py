"""Checks the passwords of PLAIN against SCRAM verifiers, one at a time and off the loop."""

import hmac
from collections.abc import Callable, Hashable
from functools import partial

from streamcluster_broker.auth.directory import Credential
from streamcluster_broker.runtime import Lane, Runtime
from streamcluster_wire import scram

# The thread shares the shard's core, of which wrong passwords thus get a quarter at most.
REST_PER_FAILURE = 3
LONGEST_REST_SECONDS = 0.1

Verdict = Callable[[bool], None]


class PasswordChecker:
    """A connection has one check at most, which bounds the queue."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: dict[Hashable, tuple[Credential, bytes, Verdict]] = {}
        self._is_busy = False

    def check(
        self, asker: Hashable, credential: Credential, password: bytes, done: Verdict
    ) -> None:
        self._waiting[asker] = credential, password, done
        if not self._is_busy:
            self._next()

    def withdraw(self, asker: Hashable) -> None:
        """A check that has begun still gets its verdict."""
        self._waiting.pop(asker, None)

    def _next(self) -> None:
        self._is_busy = bool(self._waiting)
        if self._waiting:
            credential, password, done = self._waiting.pop(next(iter(self._waiting)))
            checked = partial(self._checked, self._runtime.now(), done)
            self._runtime.offload(Lane.PASSWORDS, partial(_matches, credential, password), checked)

    def _checked(self, began: float, done: Verdict, result: bool | Exception) -> None:
        done(result is True)
        if result is True:
            self._next()
        else:
            rest = REST_PER_FAILURE * (self._runtime.now() - began)
            self._runtime.call_later(min(rest, LONGEST_REST_SECONDS), self._next)


def _matches(credential: Credential, password: bytes) -> bool:
    mechanism, verifier, is_real = credential
    salted = scram.salt_password(mechanism, password, verifier.salt, verifier.iterations)
    stored_key, _ = scram.derive_keys(mechanism, salted)
    return hmac.compare_digest(stored_key, verifier.stored_key) and is_real
