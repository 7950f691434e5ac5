"""The SASL exchange, which opens a session and renews it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from streamcluster_client.errors import check, refusal
from streamcluster_client.security import PLAIN, Security
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import Message
from streamcluster_wire.messages.sasl import SaslAuthenticateRequest, SaslHandshakeRequest
from streamcluster_wire.scram import ScramClient, ScramError


async def log_in(security: Security, ask: Callable[[Message], Awaitable[Any]]) -> float:
    """How many seconds the session lasts, or 0 for ever."""
    mechanism, name = security.mechanism, security.username
    assert mechanism is not None
    subject = f"cannot log in as {name} by {mechanism}"
    offer = await ask(SaslHandshakeRequest(mechanism=mechanism))
    if code := offer.error_code:
        offered = ", ".join(offer.mechanisms)
        raise refusal(code, subject, f"it offers {offered}" if offered else "this port has no SASL")

    async def exchange(token: bytes) -> Any:
        answer = await ask(SaslAuthenticateRequest(auth_bytes=token))
        # The broker's own words are left out: they could quote what it was sent.
        if answer.error_code == ErrorCode.SASL_AUTHENTICATION_FAILED:
            raise refusal(answer.error_code, subject, "the user name or the password is wrong")
        check(answer.error_code, subject)
        return answer

    if mechanism == PLAIN:
        last = await exchange(f"\0{name}\0{security.password}".encode())
    else:
        scram = ScramClient(mechanism, name, security.password)
        try:
            challenge = (await exchange(scram.first())).auth_bytes
            proof = await asyncio.to_thread(scram.final, challenge, security.salt_password)
            scram.verify((last := await exchange(proof)).auth_bytes)
        except ScramError as error:
            raise refusal(ErrorCode.SASL_AUTHENTICATION_FAILED, subject, str(error)) from None
    return max(int(last.session_lifetime_ms), 0) / 1000
