"""Both sides of SCRAM (RFC 5802), without channel binding and with no I/O.

Names and passwords are their UTF-8 bytes. Kafka's clients skip SASLprep, so this does too.
"""

import base64
import binascii
import hashlib
import hmac
import re
import secrets
from collections.abc import Callable

SHA_256, SHA_512 = "SCRAM-SHA-256", "SCRAM-SHA-512"
HASHES = {SHA_256: "sha256", SHA_512: "sha512"}
# What Kafka accepts for a credential.
MIN_ITERATIONS, MAX_ITERATIONS = 4096, 16384
# A server that asks for more would only hold the client up.
_MOST_CLIENT_ITERATIONS = 1_000_000

_NAME = rb"(?:[^\0=,]|=2C|=3D)+"
_NONCE = rb"[\x21-\x2b\x2d-\x7e]+"
_BASE64 = rb"[A-Za-z0-9+/]+={0,2}"
_EXTENSIONS = rb"(?:,[A-Za-z]+=[^\0,]+)*"
_CLIENT_FIRST = re.compile(
    rb"(?P<header>[ny],(?:a=(?P<role>%b))?,)(?P<bare>n=(?P<name>%b),r=(?P<nonce>%b)%b)"
    % (_NAME, _NAME, _NONCE, _EXTENSIONS)
)
_SERVER_FIRST = re.compile(
    rb"r=(?P<nonce>%b),s=(?P<salt>%b),i=(?P<iterations>[0-9]{1,9})%b"
    % (_NONCE, _BASE64, _EXTENSIONS)
)
_CLIENT_FINAL = re.compile(
    rb"(?P<bare>c=(?P<header>%b),r=(?P<nonce>%b)%b),p=(?P<proof>%b)"
    % (_BASE64, _NONCE, _EXTENSIONS, _BASE64)
)
_SERVER_FINAL = re.compile(rb"v=(?P<signature>%b)%b" % (_BASE64, _EXTENSIONS))


class ScramError(Exception):
    """Its text never quotes a message, so it is safe to log."""


def salt_password(mechanism: str, password: bytes, salt: bytes, iterations: int) -> bytes:
    """Takes some milliseconds, during which other threads run."""
    return hashlib.pbkdf2_hmac(HASHES[mechanism], password, salt, iterations)


def derive_keys(mechanism: str, salted_password: bytes) -> tuple[bytes, bytes]:
    """The stored key and the server key."""
    digest = HASHES[mechanism]
    client_key = hmac.digest(salted_password, b"Client Key", digest)
    server_key = hmac.digest(salted_password, b"Server Key", digest)
    return hashlib.new(digest, client_key).digest(), server_key


def salt_from(seed: bytes) -> bytes:
    """130 bits in base 36, as Kafka's tools make a salt, so that it does not show its maker."""
    number, digits = int.from_bytes(hashlib.sha256(b"salt" + seed).digest()) >> 126, bytearray()
    while number:
        number, digit = divmod(number, 36)
        digits.append(b"0123456789abcdefghijklmnopqrstuvwxyz"[digit])
    return bytes(reversed(digits))


class ScramClient:
    """Send `first()`, send `final(its answer)`, and `verify(its answer)`."""

    def __init__(self, mechanism: str, name: str, password: str, nonce: str | None = None) -> None:
        self._mechanism = mechanism
        self._password = password.encode()
        self._nonce = (nonce or secrets.token_urlsafe(24)).encode()
        escaped = name.encode().replace(b"=", b"=3D").replace(b",", b"=2C")
        self._bare = b"n=%b,r=%b" % (escaped, self._nonce)
        self._server_signature = b""

    def first(self) -> bytes:
        return b"n,," + self._bare

    def final(
        self,
        server_first: bytes,
        salting: Callable[[str, bytes, bytes, int], bytes] = salt_password,
    ) -> bytes:
        """Calls `salt_password`, or a caller's cache of it."""
        found = _parse(_SERVER_FIRST, server_first, "the server's first message")
        nonce, iterations = found["nonce"], int(found["iterations"])
        if not nonce.startswith(self._nonce) or nonce == self._nonce:
            raise ScramError("the server's nonce does not extend the client's")
        if not MIN_ITERATIONS <= iterations <= _MOST_CLIENT_ITERATIONS:
            raise ScramError(
                f"the server asks for {iterations} iterations, and not "
                f"{MIN_ITERATIONS} to {_MOST_CLIENT_ITERATIONS}"
            )
        mechanism, digest = self._mechanism, HASHES[self._mechanism]
        salted = salting(mechanism, self._password, _decoded(found["salt"]), iterations)
        stored_key, server_key = derive_keys(mechanism, salted)
        bare = b"c=biws,r=" + nonce
        transcript = b",".join((self._bare, server_first, bare))
        self._server_signature = hmac.digest(server_key, transcript, digest)
        client_key = hmac.digest(salted, b"Client Key", digest)
        proof = _xor(client_key, hmac.digest(stored_key, transcript, digest))
        return bare + b",p=" + base64.b64encode(proof)

    def verify(self, server_final: bytes) -> None:
        found = _parse(_SERVER_FINAL, server_final, "the server's last message")
        if not hmac.compare_digest(_decoded(found["signature"]), self._server_signature):
            raise ScramError("the server does not know this user's password")


class ScramServer:
    """Made from the client's first message. Look `name` up, send `first`, then send `final`."""

    def __init__(self, mechanism: str, client_first: bytes) -> None:
        self._digest = HASHES[mechanism]
        self._opening = found = _parse(_CLIENT_FIRST, client_first, "the first message")
        if found["role"] not in (None, found["name"]):
            raise ScramError("the authorization id differs from the user's name")
        try:
            self.name = found["name"].replace(b"=2C", b",").replace(b"=3D", b"=").decode()
        except UnicodeDecodeError:
            raise ScramError("the user's name is not UTF-8") from None
        self._nonce = self._first = b""

    def first(self, salt: bytes, iterations: int, entropy: bytes) -> bytes:
        self._nonce = self._opening["nonce"] + entropy.hex().encode()
        self._first = b"r=%b,s=%b,i=%d" % (self._nonce, base64.b64encode(salt), iterations)
        return self._first

    def final(self, client_final: bytes, stored_key: bytes, server_key: bytes) -> bytes | None:
        """None if the proof is wrong."""
        opening, digest = self._opening, self._digest
        found = _parse(_CLIENT_FINAL, client_final, "the last message")
        # Before 2.6.1, librdkafka puts its own nonce in front once more.
        if found["nonce"] not in (self._nonce, opening["nonce"] + self._nonce):
            raise ScramError("the nonce is not this exchange's")
        if _decoded(found["header"]) != opening["header"]:
            raise ScramError("the channel binding differs from the first message's")
        transcript = b",".join((opening["bare"], self._first, found["bare"]))
        proof, signature = _decoded(found["proof"]), hmac.digest(stored_key, transcript, digest)
        if len(proof) != len(signature):
            raise ScramError("the proof has the wrong length")
        client_key = _xor(proof, signature)
        if not hmac.compare_digest(hashlib.new(digest, client_key).digest(), stored_key):
            return None
        return b"v=" + base64.b64encode(hmac.digest(server_key, transcript, digest))


def _parse(pattern: re.Pattern[bytes], message: bytes, what: str) -> re.Match[bytes]:
    if found := pattern.fullmatch(message):
        return found
    raise ScramError(f"{what} is not valid SCRAM")


def _decoded(text: bytes) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except binascii.Error:
        raise ScramError("a value is not valid base64") from None


def _xor(left: bytes, right: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(left, right, strict=True))
