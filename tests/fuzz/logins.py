"""Any tokens in a SASL exchange: no one gets in without the password, and nothing else raises.

An input is a byte that chooses the mechanism and the framing, then tokens with a mark between them.
"""

from contextlib import suppress
from functools import cache

from streamcluster_broker.api.arrival import ANONYMOUS
from streamcluster_wire.messages.sasl import SaslAuthenticateRequest, SaslHandshakeRequest
from streamcluster_wire.scram import SHA_256, ScramClient, ScramError
from tests.security.rig import MECHANISMS, Rig, declared

BETWEEN_TOKENS = b"\xfe\xfd"
_PROOF = b"c=biws,r=abc,p=" + b"A" * 43 + b"="
_EXCHANGES = (
    (b"n,,n=alice,r=abc", _PROOF),
    (b"y,a=b=2C,n=b=2C,r=abc,x=y", _PROOF),
    (b"alice\0alice\0guess",),
    (b"r=abcd,s=c2FsdA==,i=4096", b"v=AAAA"),
)


def seeds() -> list[bytes]:
    return [bytes([way]) + BETWEEN_TOKENS.join(each) for way in range(6) for each in _EXCHANGES]


@cache
def _rig() -> Rig:
    rig = Rig(config={"connection.failed.authentication.delay.ms": 0})
    rig.declare({"alice": declared("a password that no input holds")})
    return rig


def check(data: bytes) -> None:
    way, tokens = sum(data[:1]), data[1:].split(BETWEEN_TOKENS)
    mechanism, version = MECHANISMS[way % 3], way % 2
    rig = _rig()
    guest = rig.guest(mechanism)
    guest.call(SaslHandshakeRequest(mechanism=mechanism), version)
    for token in tokens:
        if version:
            guest.send(SaslAuthenticateRequest(auth_bytes=token))
        else:
            guest.end.write(len(token).to_bytes(4) + token)
    rig.run(0.02)
    assert guest.served.principal == ANONYMOUS
    guest.end.close()
    rig.run(0.002)
    assert not rig.machines[0].exits
    assert not rig.dispatcher.connections

    client = ScramClient(SHA_256, "alice", "password", nonce="abc")
    with suppress(ScramError):
        client.final(tokens[0])
        client.verify(tokens[-1])
        raise AssertionError("a server that knows no password was believed")
