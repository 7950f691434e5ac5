"""A shard's logins: it starts them, bounds those still unproven, and ends those revoked."""

from __future__ import annotations

import logging
from collections import Counter
from typing import TYPE_CHECKING

from streamcluster_broker.api.request import Request
from streamcluster_broker.auth.directory import Directory
from streamcluster_broker.auth.login import CertificateLogin, Login
from streamcluster_broker.auth.passwords import PasswordChecker
from streamcluster_broker.auth.sasl import SaslLogin
from streamcluster_broker.complaints import Complaints
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.sasl import (
    SaslAuthenticateRequest,
    SaslAuthenticateResponse,
    SaslHandshakeRequest,
    SaslHandshakeResponse,
)

if TYPE_CHECKING:
    from streamcluster_broker.api.call import Call, Handlers
    from streamcluster_broker.api.connection import Connection
    from streamcluster_broker.config.broker import BrokerConfig
    from streamcluster_broker.metadata.state import User
    from streamcluster_broker.runtime import Runtime

logger = logging.getLogger(__name__)

MAX_STRANGERS = 1024
# Known from the start, since a series that appears with its first event shows no increase.
FAILURES = ("certificate", "credentials", "crowded", "mechanism", "protocol", "timeout")
ENDINGS = ("expired", "revoked")


class Authenticator:
    def __init__(self, runtime: Runtime, config: BrokerConfig, cluster_key: bytes) -> None:
        self.runtime = runtime
        self.config = config
        self.directory = Directory(cluster_key)
        self.passwords = PasswordChecker(runtime)
        # The connections that the open-file limit allows.
        self.room = 2 * MAX_STRANGERS
        self.failures = Counter(dict.fromkeys(FAILURES, 0))
        self.endings = Counter(dict.fromkeys(ENDINGS, 0))
        # Those that have yet to prove anything, by host and oldest first.
        self._strangers: dict[str, dict[Login, None]] = {}
        self._stranger_count = 0
        self._admitted: dict[Login, None] = {}
        self._complain = Complaints(runtime, logger, logging.WARNING)
        self._mention = Complaints(runtime, logger, logging.INFO)

    def handlers(self) -> Handlers:
        return {SaslHandshakeRequest: _handshake, SaslAuthenticateRequest: _authenticate}

    def greet(self, connection: Connection) -> None:
        share = min(MAX_STRANGERS, self.room // 2, self.config.max_connections // 2)
        if self._stranger_count >= max(share, 1):
            self._make_room()
        by_certificate = connection.arrival.authentication == "tls"
        login = (CertificateLogin if by_certificate else SaslLogin)(self, connection)
        connection.login = login
        self._strangers.setdefault(connection.host, {})[login] = None
        self._stranger_count += 1
        login.start()

    def admit(self, login: Login, name: str) -> None:
        self.forget(login)
        self._admitted[login] = None
        connection = login.connection
        connection.admit(f"User:{name}")
        logger.debug("authenticated %s", connection.principal, extra=_whence(connection))

    def forget(self, login: Login) -> None:
        self._admitted.pop(login, None)
        host = login.connection.host
        if login in (neighbours := self._strangers.get(host, {})):
            self._stranger_count -= 1
            del neighbours[login]
            if not neighbours:
                del self._strangers[host]

    def follow(self, users: dict[str, User]) -> None:
        if self.directory.follow(users):
            for login in [each for each in self._admitted if each.is_revoked()]:
                self.end(login.connection, "revoked", "its credential was changed or removed")

    def end(self, connection: Connection, kind: str, why: str) -> None:
        if connection.login:
            self.forget(connection.login)
        self.endings[kind] += 1
        self._mention(f"closing a connection of {connection.principal}: {why}", _whence(connection))
        connection.end()

    def note_failure(self, connection: Connection, kind: str, why: str) -> None:
        self.failures[kind] += 1
        self._complain(f"authentication failed: {why}", _whence(connection))

    def note_bad_certificate(self) -> None:
        self.failures["certificate"] += 1

    def _make_room(self) -> None:
        """So that one host's crowd of idle strangers cannot keep another host out."""
        crowd = max(self._strangers.values(), key=len)
        oldest = next(iter(crowd)).connection
        self.note_failure(oldest, "crowded", "too many connections have yet to authenticate")
        oldest.stream.close()


def _whence(connection: Connection) -> dict[str, object]:
    return {"client": connection.host, "listener": connection.arrival.listener}


def _login_of(call: Call) -> SaslLogin | None:
    login = call.login if isinstance(call, Request) else None
    return login if isinstance(login, SaslLogin) else None


def _handshake(call: Call, request: SaslHandshakeRequest) -> None:
    if login := _login_of(call):
        login.handshake(call, request.mechanism)
    else:
        call.reply(SaslHandshakeResponse(error_code=ErrorCode.ILLEGAL_SASL_STATE))


def _authenticate(call: Call, request: SaslAuthenticateRequest) -> None:
    if (login := _login_of(call)) and login.awaits_token:
        login.take_token(request.auth_bytes, call)
        return
    why = "SaslAuthenticate request received after successful authentication"
    call.reply(SaslAuthenticateResponse(error_code=ErrorCode.ILLEGAL_SASL_STATE, error_message=why))
