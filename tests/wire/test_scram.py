"""SCRAM, against the example of RFC 7677 and against itself."""

import base64

import pytest

from streamcluster_wire.scram import (
    SHA_256,
    ScramClient,
    ScramError,
    ScramServer,
    derive_keys,
    salt_password,
)

NONCE = b"rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
SALT = b"W22ZaJ0SNY7soEsUEjb6gQ=="
KEYS = derive_keys(SHA_256, salt_password(SHA_256, b"pencil", base64.b64decode(SALT), 4096))


@pytest.fixture
def client():
    return ScramClient(SHA_256, "user", "pencil", nonce=NONCE[:20].decode())


def exchange(client):
    server = ScramServer(SHA_256, client.first())
    return server, client.final(server.first(base64.b64decode(SALT), 4096, b"entropy"))


def test_the_client_follows_the_rfcs_example(client):
    assert client.first() == b"n,,n=user,r=" + NONCE[:20]
    final = client.final(b"r=%b,s=%b,i=4096" % (NONCE, SALT))
    assert final == b"c=biws,r=%b,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=" % NONCE
    client.verify(b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=")


def test_each_side_finds_out_a_wrong_key(client):
    server, final = exchange(client)
    client.verify(server.final(final, *KEYS))
    assert server.final(final, bytes(32), KEYS[1]) is None
    with pytest.raises(ScramError, match="does not know"):
        client.verify(server.final(final, KEYS[0], bytes(32)))


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        (b"c=biws", b"c=eSws", "channel binding"),
        (b",r=r", b",r=x", "nonce"),
        (b",p=", b",p=AAAA", "length"),
        (b",p=", b",p=AAA", "base64"),
        (b",p=", b",q=", "not valid SCRAM"),
    ],
)
def test_the_server_refuses_a_last_message_that_was_changed(client, old, new, why):
    server, final = exchange(client)
    with pytest.raises(ScramError, match=why):
        server.final(final.replace(old, new), *KEYS)


@pytest.mark.parametrize(
    ("nonce", "iterations", "why"),
    [
        (NONCE[:20], 4096, "nonce"),
        (b"x", 4096, "nonce"),
        (NONCE, 1, "1 it"),
        (NONCE, 10**8, "0 it"),
    ],
)
def test_the_client_refuses_a_weak_or_endless_challenge(client, nonce, iterations, why):
    with pytest.raises(ScramError, match=why):
        client.final(b"r=%b,s=%b,i=%d" % (nonce, SALT, iterations))


@pytest.mark.parametrize(
    "first", [b"n,,m=x,n=a,r=b", b"n,,n=a=b,r=c", b"n,,n=,r=b", b"n,,n=\xff,r=b"]
)
def test_the_server_refuses_a_malformed_first_message(first):
    with pytest.raises(ScramError):
        ScramServer(SHA_256, first)
