"""SASL on a simulated broker."""

import base64
import logging

import pytest

from streamcluster_broker.auth.sasl import LOGIN_SECONDS
from streamcluster_broker.runtime import Lane
from streamcluster_broker.status import OPERATOR_USER, DeclaredUser, ScramVerifier
from streamcluster_wire.apis import APIS
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import ApiVersionsRequest, MetadataRequest
from streamcluster_wire.messages.sasl import SaslAuthenticateRequest, SaslHandshakeRequest
from streamcluster_wire.scram import SHA_256, SHA_512, ScramClient
from tests.security.rig import MECHANISMS, PASSWORD, PLAIN, Rig, declared

FAILED, OUT_OF_TURN = ErrorCode.SASL_AUTHENTICATION_FAILED, ErrorCode.ILLEGAL_SASL_STATE
ALICE = declared()
each_mechanism = pytest.mark.parametrize("mechanism", MECHANISMS)


def make_rig(**config):
    rig = Rig(config={name.replace("_", "."): value for name, value in config.items()})
    assert not rig.declare({"alice": ALICE, "bob": ALICE})
    return rig


@pytest.fixture
def rig():
    return make_rig()


def failures(rig):
    return +rig.dispatcher.authenticator.failures


def shaken(rig, mechanism, version=1, **options):
    guest = rig.guest(mechanism, **options)
    assert guest.call(SaslHandshakeRequest(mechanism=mechanism), version).mechanisms == [mechanism]
    return guest


def token(data):
    return SaslAuthenticateRequest(auth_bytes=data)


@each_mechanism
def test_the_right_password_gets_in_at_every_version(rig, mechanism):
    for version in range(3):
        guest = rig.guest(mechanism)
        assert not guest.call(ApiVersionsRequest()).error_code
        answer = guest.log_in(mechanism, "alice", version=version)
        assert (answer.error_code, answer.session_lifetime_ms) == (0, 0)
        assert guest.served.principal == "User:alice"
    rig.run(LOGIN_SECONDS + 1)
    assert guest.is_served()
    assert not failures(rig)


@each_mechanism
def test_names_and_passwords_are_their_utf8_bytes(rig, mechanism):
    name, password = "zoë=2C,水", "Ⅸ pa\u00adß"
    assert not rig.declare({name: declared(password)})
    guest = rig.guest(mechanism)
    assert not guest.log_in(mechanism, name, password).error_code
    assert guest.served.principal == f"User:{name}"
    assert rig.guest(mechanism).log_in(mechanism, name, "IX paß").error_code == FAILED


@each_mechanism
def test_a_wrong_password_and_an_unknown_user_get_the_same_late_answer(rig, mechanism, caplog):
    answers = []
    for name in ("alice", "hunter2", OPERATOR_USER):
        guest, began = rig.guest(mechanism), rig.now
        answers.append(guest.log_in(mechanism, name, "hunter2"))
        assert rig.now - began >= 0.1
        assert guest.is_closed()
        rig.run(1)
    assert answers == [answers[0]] * 3
    assert answers[0].error_code == FAILED
    assert failures(rig) == {"credentials": 3}
    assert "User:alice" in caplog.text
    assert "hunter2" not in caplog.text


def challenge(rig, name, **options):
    first = ScramClient(SHA_512, name, "").first()
    answer = shaken(rig, SHA_512, **options).call(token(first)).auth_bytes
    fields = dict(part.split(b"=", 1) for part in answer.split(b","))
    return base64.b64decode(fields[b"s"]), int(fields[b"i"])


def test_an_unknown_user_gets_a_steady_challenge_that_looks_like_a_real_one():
    rig = Rig(shards=2)
    odd = ScramVerifier(salt=bytes(40), iterations=8192, stored_key=bytes(64), server_key=bytes(64))
    assert not rig.declare({"alice": ALICE, "odd": DeclaredUser(verifiers={SHA_512: odd})})
    decoys = [challenge(rig, f"nobody{number}") for number in range(20)]
    assert challenge(rig, "nobody0", shard=1) == decoys[0]
    assert len({salt for salt, _ in decoys}) == 20
    shapes = {("text" if salt.isalnum() else len(salt), count) for salt, count in decoys}
    assert shapes == {("text", 4096), (40, 8192)}


def test_plain_works_with_either_verifier_and_scram_only_with_its_own(rig):
    assert not rig.declare({"carol": declared(mechanisms=[SHA_256])})
    assert not rig.guest(PLAIN).log_in(PLAIN, "carol").error_code
    assert rig.guest(SHA_512).log_in(SHA_512, "carol").error_code == FAILED


@each_mechanism
@pytest.mark.parametrize("password", [PASSWORD, "wrong"])
def test_after_handshake_v0_tokens_come_bare(rig, mechanism, password):
    def exchange(data):
        guest.end.write(len(data).to_bytes(4) + data)
        return guest.receive_frame()

    guest, scram = shaken(rig, mechanism, version=0), ScramClient(mechanism, "alice", password)
    if mechanism == PLAIN:
        last = exchange(f"alice\0alice\0{password}".encode())
    elif last := exchange(scram.final(exchange(scram.first()))):
        scram.verify(last)
    assert (last is not None) == guest.is_served() == (password == PASSWORD)


@pytest.mark.parametrize("version", [0, 1])
def test_requests_sent_ahead_wait_for_the_verdict(rig, version):
    for password in (PASSWORD, "wrong"):
        guest, data = shaken(rig, PLAIN, version), f"\0alice\0{password}".encode()
        if version:
            guest.send(token(data))
        else:
            guest.end.write(len(data).to_bytes(4) + data)
        guest.send(MetadataRequest(), answered=False)
        rig.run(0.5)
        assert len(guest.frames) == (2 if password == PASSWORD else version)


def test_another_mechanism_is_refused_with_the_listeners_own(rig, caplog):
    guest = rig.guest(SHA_512)
    answer = guest.call(SaslHandshakeRequest(mechanism="OAUTHBEARER"))
    assert answer.error_code == ErrorCode.UNSUPPORTED_SASL_MECHANISM
    assert answer.mechanisms == [SHA_512]
    assert guest.is_closed()
    assert "OAUTHBEARER" in caplog.text


def test_a_stranger_gets_nothing_but_versions_and_the_handshake(rig):
    served = [api for api in APIS if api.request not in (ApiVersionsRequest, SaslHandshakeRequest)]
    for api in served:
        assert rig.guest(SHA_512).call(api.request()) is None, api.name
        if api.request is not SaslAuthenticateRequest:
            assert shaken(rig, SHA_512).call(api.request()) is None, api.name
    assert failures(rig) == {"protocol": 2 * len(served) - 1}
    chatty = rig.guest(SHA_512)
    assert [bool(chatty.call(ApiVersionsRequest())) for _ in range(5)] == [True] * 4 + [False]


@pytest.mark.parametrize("version", [0, 1])
def test_a_large_frame_is_refused_at_its_first_bytes(rig, version):
    guest = shaken(rig, SHA_512, version)
    guest.end.write((4001).to_bytes(4) + b"\0\0")
    assert guest.is_closed()
    member = rig.member("alice")
    assert member.call(token(bytes(5000))).error_code == OUT_OF_TURN
    assert member.is_served()


@pytest.mark.parametrize(
    ("mechanism", "data"),
    [
        (PLAIN, b""),
        (PLAIN, b"alice\0" + PASSWORD.encode()),
        (PLAIN, b"bob\0alice\0" + PASSWORD.encode()),
        (PLAIN, b"\0\xff\0x"),
        (SHA_256, b"n,a=bob,n=alice,r=x"),
        (SHA_256, b"p=tls-unique,,n=alice,r=x"),
    ],
)
def test_a_malformed_token_fails(rig, mechanism, data):
    guest = shaken(rig, mechanism)
    assert guest.call(token(data)).error_code == FAILED
    assert guest.is_closed()
    assert failures(rig) == {"protocol": 1}


def test_a_second_handshake_fails(rig):
    guest = shaken(rig, SHA_512)
    assert guest.call(SaslHandshakeRequest(mechanism=SHA_512)).error_code == OUT_OF_TURN
    assert guest.is_closed()


def test_where_there_is_nothing_to_prove_sasl_is_out_of_turn(rig):
    for guest in (rig.guest(), rig.member("alice"), rig.holder("00" * 32)):
        assert guest.call(SaslHandshakeRequest(mechanism=SHA_512)).error_code == OUT_OF_TURN
        assert guest.call(token(b"x")).error_code == OUT_OF_TURN
        assert guest.is_served()


def test_a_stranger_has_a_deadline_that_activity_does_not_move(rig):
    guest = rig.guest(SHA_512)
    rig.run(LOGIN_SECONDS - 1)
    assert not guest.call(SaslHandshakeRequest(mechanism=SHA_512)).error_code
    rig.run(1)
    assert guest.is_closed()
    assert failures(rig) == {"timeout": 1}


def test_strangers_get_half_the_connections_and_the_most_crowded_host_gives_way():
    rig = make_rig(max_connections=10)
    member, patient = rig.member("alice"), rig.guest(SHA_512, host="10.0.0.2")
    crowd = [rig.guest(SHA_512) for _ in range(20)]
    assert [guest.is_closed() for guest in crowd] == [True] * 16 + [False] * 4
    assert not patient.log_in(SHA_512, "bob").error_code
    assert member.is_served()


def test_passwords_are_checked_off_the_loop_and_not_for_those_who_left(rig, monkeypatch):
    process, jobs = rig.machines[0].processes[0], []
    offload = process.offload
    process.stall(Lane.PASSWORDS, 1)
    monkeypatch.setattr(process, "offload", lambda *job: (jobs.append(job[0]), offload(*job)))
    guests = [shaken(rig, PLAIN) for _ in range(5)]
    for guest in guests:
        guest.send(token(f"\0alice\0{PASSWORD}".encode()))
        rig.run(0.01)
    assert rig.guest().is_served()
    for guest in guests[:4]:
        guest.end.close()
    assert not guests[4].receive().error_code
    assert jobs.count(Lane.PASSWORDS) == 2


@each_mechanism
def test_a_session_is_renewed_in_time_or_late_but_serves_nothing_once_over(mechanism, caplog):
    caplog.set_level(logging.INFO)
    rig = make_rig(connections_max_reauth_ms=20_000)
    guest = rig.member("alice", mechanism)
    for seconds in (15, 15, 25):
        rig.run(seconds)
        assert guest.log_in(mechanism, "alice").session_lifetime_ms == 20_000
        assert guest.is_served()
    assert guest.log_in(mechanism, "alice").error_code == OUT_OF_TURN, "too soon"
    rig.run(20)
    assert not guest.is_served()
    assert +rig.dispatcher.authenticator.endings == {"expired": 1}
    assert "User:alice" in caplog.text


def test_a_renewal_must_be_finished_and_by_the_same_user():
    rig = make_rig(connections_max_reauth_ms=60_000)
    changeling, idler, impatient = (rig.member("alice") for _ in range(3))
    assert "Cannot change principals" in changeling.log_in(SHA_512, "bob").error_message
    assert changeling.is_closed()
    for guest in (idler, impatient):
        assert not guest.call(SaslHandshakeRequest(mechanism=SHA_512)).error_code
    assert not impatient.is_served()
    rig.run(LOGIN_SECONDS)
    assert idler.is_closed()
