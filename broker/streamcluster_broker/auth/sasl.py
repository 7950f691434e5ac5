"""A connection's SASL exchanges: the first, and those that renew its session (KIP-368)."""

from __future__ import annotations

from enum import Enum, auto
from functools import partial
from typing import TYPE_CHECKING

from streamcluster_broker.auth.directory import PLAIN, Credential
from streamcluster_broker.auth.login import Login
from streamcluster_broker.config.setting import quoted
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.sasl import SaslAuthenticateResponse, SaslHandshakeResponse
from streamcluster_wire.scram import ScramError, ScramServer

if TYPE_CHECKING:
    from streamcluster_broker.api.call import Call
    from streamcluster_broker.api.connection import Connection
    from streamcluster_broker.auth.authenticator import Authenticator
    from streamcluster_wire.message import Message

HANDSHAKE, API_VERSIONS, AUTHENTICATE = 17, 18, 36
LOGIN_SECONDS = 10.0
# A client asks twice if its first version is too new.
MAX_VERSION_REQUESTS = 4
LEAST_SECONDS_BETWEEN_RENEWALS = 1.0
NONCE_BYTES = 16


class _Stage(Enum):
    GREETING = auto()
    EXCHANGE = auto()
    ADMITTED = auto()
    EXPIRED = auto()
    FAILED = auto()


class SaslLogin(Login):
    """A `call` of None is a bare token, as clients send them after SaslHandshake v0."""

    def __init__(self, authenticator: Authenticator, connection: Connection) -> None:
        super().__init__(authenticator, connection)
        self._mechanism = connection.arrival.authentication.upper()
        self._stage = _Stage.GREETING
        self._version_requests = 0
        self._scram: tuple[ScramServer, Credential] | None = None
        # What the session rests on.
        self._proven: tuple[str, Credential] | None = None
        self._renewable_at = float("inf")

    def start(self) -> None:
        self.connection.restrict(self)
        self._after(LOGIN_SECONDS, self._time_out)

    def is_revoked(self) -> bool:
        return self._proven is not None and not self._still_holds(*self._proven)

    def closed(self) -> None:
        self._stage = _Stage.FAILED
        self._authenticator.passwords.withdraw(self)
        super().closed()

    def lets_in(self, key: int) -> bool:
        if key == API_VERSIONS and self._stage is _Stage.GREETING:
            self._version_requests += 1
            return self._version_requests <= MAX_VERSION_REQUESTS
        return key == HANDSHAKE or (key == AUTHENTICATE and self.awaits_token)

    def turn_away(self, why: str) -> None:
        if self._stage is _Stage.EXPIRED:
            self._authenticator.end(self.connection, "expired", "it did not renew its session")
        else:
            self._break_off("protocol", why)

    def handshake(self, call: Call, mechanism: str) -> None:
        stage, now = self._stage, self._runtime.now()
        out_of_turn = SaslHandshakeResponse(error_code=ErrorCode.ILLEGAL_SASL_STATE)
        if stage is _Stage.EXCHANGE:
            self._refuse("protocol", "it sent a second handshake", call, out_of_turn)
        elif stage is _Stage.ADMITTED and now < self._renewable_at:
            call.reply(out_of_turn)
        elif mechanism != self._mechanism:
            error = ErrorCode.UNSUPPORTED_SASL_MECHANISM
            refusal = SaslHandshakeResponse(error_code=error, mechanisms=[self._mechanism])
            why = f"it asks for {quoted(mechanism)}, and the listener has {self._mechanism}"
            self._refuse("mechanism", why, call, refusal)
        else:
            self._renewable_at = now
            if stage is not _Stage.GREETING:
                self._renewable_at += LEAST_SECONDS_BETWEEN_RENEWALS
                self._after(LOGIN_SECONDS, self._time_out)
            self._stage = _Stage.EXCHANGE
            self.connection.restrict(self, bare_tokens=call.version == 0)
            call.reply(SaslHandshakeResponse(mechanisms=[mechanism]))

    @property
    def awaits_token(self) -> bool:
        return self._stage is _Stage.EXCHANGE

    def take_token(self, token: bytes, call: Call | None = None) -> None:
        try:
            if self._mechanism == PLAIN:
                self._check_password(token, call)
            elif self._scram is None:
                self._challenge(ScramServer(self._mechanism, token), call)
            else:
                (server, credential), self._scram = self._scram, None
                verifier = credential.verifier
                answer = server.final(token, verifier.stored_key, verifier.server_key)
                self._conclude(server.name, credential, call, answer)
        except ScramError as error:
            self._deny("protocol", str(error), call)

    def _challenge(self, server: ScramServer, call: Call | None) -> None:
        credential = self._directory.challenge(server.name, self._mechanism)
        self._scram, verifier = (server, credential), credential.verifier
        nonce = self._runtime.random_bytes(NONCE_BYTES)
        self._answer(call, server.first(verifier.salt, verifier.iterations, nonce))

    def _check_password(self, token: bytes, call: Call | None) -> None:
        def checked(is_right: bool) -> None:
            if self._stage is _Stage.EXCHANGE:
                self._conclude(name, credential, call, b"" if is_right else None)

        try:
            role, given_name, password = token.split(b"\0")
            name = given_name.decode()
        except ValueError:
            self._deny("protocol", "its message is not valid PLAIN", call)
            return
        if role not in (b"", given_name):
            self._deny("protocol", "the authorization id differs from the user's name", call)
            return
        credential = self._directory.challenge(name, PLAIN)
        self.connection.pause()
        self._authenticator.passwords.check(self, credential, password, checked)

    def _conclude(
        self, name: str, credential: Credential, call: Call | None, answer: bytes | None
    ) -> None:
        if not credential.is_real:
            # An unknown name may be a password in the wrong field, so it is not logged.
            self._deny("credentials", f"it names no user who has {self._mechanism}", call)
        elif answer is None or not self._still_holds(name, credential):
            self._deny("credentials", f"the password for User:{name} is wrong", call)
        elif self._proven and self._proven[0] != name:
            why = (
                "Cannot change principals during re-authentication from "
                f"User.{self._proven[0]}: User.{name}"
            )
            self._deny("credentials", why, call, told=why)
        else:
            self._stage, self._proven = _Stage.ADMITTED, (name, credential)
            lifetime_ms = self._authenticator.config.connections_max_reauth_ms
            if lifetime_ms:
                self._after(lifetime_ms / 1000, self._expire)
            else:
                self._cancel_timer()
                self._renewable_at = float("inf")
            self._authenticator.admit(self, name)
            self._answer(call, answer, lifetime_ms)

    def _still_holds(self, name: str, credential: Credential) -> bool:
        return self._directory.credential(name, credential.mechanism) == credential

    def _answer(self, call: Call | None, token: bytes, lifetime_ms: int = 0) -> None:
        if call:
            call.reply(SaslAuthenticateResponse(auth_bytes=token, session_lifetime_ms=lifetime_ms))
        else:
            self.connection.stream.write(len(token).to_bytes(4) + token)

    def _deny(self, kind: str, why: str, call: Call | None, told: str | None = None) -> None:
        """Clients are told what Kafka tells them, whatever the cause."""
        usual = (
            "Authentication failed: Invalid username or password"
            if self._mechanism == PLAIN
            else "Authentication failed during authentication due to invalid credentials with "
            f"SASL mechanism {self._mechanism}"
        )
        error = ErrorCode.SASL_AUTHENTICATION_FAILED
        refusal = SaslAuthenticateResponse(error_code=error, error_message=told or usual)
        self._refuse(kind, why, call, refusal)

    def _refuse(self, kind: str, why: str, call: Call | None, refusal: Message) -> None:
        self._stage = _Stage.FAILED
        self._fail(kind, why, partial(call.reply, refusal) if call else None)

    def _expire(self) -> None:
        """As in Kafka, the connection stays until it asks for anything but a new session."""
        self._stage = _Stage.EXPIRED
        self.connection.restrict(self)

    def _time_out(self) -> None:
        self._break_off("timeout", f"it has not authenticated in {LOGIN_SECONDS:g} s")

    def _break_off(self, kind: str, why: str) -> None:
        self._authenticator.note_failure(self.connection, kind, why)
        self.connection.stream.close()
