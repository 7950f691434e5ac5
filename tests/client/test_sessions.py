"""Logins, renewals and throttling, against a scripted broker that records what it is asked."""

import asyncio
import threading
from contextlib import asynccontextmanager, suppress

import pytest

from streamcluster_client import KafkaError, Security, connection
from streamcluster_client.addresses import Address
from streamcluster_client.connection import Connection
from streamcluster_wire import scram
from streamcluster_wire.apis import API_BY_KEY, APIS
from streamcluster_wire.codec import decoder
from streamcluster_wire.frames import read_request_header, response_chunks
from streamcluster_wire.messages.cluster import ApiVersion, MetadataRequest
from tests.client.helpers import until
from tests.harness.pki import Authority

PASSWORD, SALT = "hunter-2-marked", b"salt"
SALTED = scram.salt_password(scram.SHA_256, PASSWORD.encode(), SALT, 4096)
LOGIN = ["SaslHandshake", "SaslAuthenticate", "SaslAuthenticate"]


class Broker:
    def __init__(self, lifetime_ms=0, throttle_ms=0, is_impostor=False):
        self.asked, self.times = [], []
        self.lifetime_ms, self.throttle_ms = lifetime_ms, throttle_ms
        self.stored_key, server_key = scram.derive_keys(scram.SHA_256, SALTED)
        self.server_key = bytes(32) if is_impostor else server_key

    async def serve(self, reader, writer):
        exchanges = []
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while size := int.from_bytes(await reader.readexactly(4)):
                frame = memoryview(await reader.readexactly(size))
                key, version, number, _, position = read_request_header(frame)
                api = API_BY_KEY[key]
                self.asked.append(api.name)
                self.times.append(asyncio.get_running_loop().time())
                request = decoder(api.request, version)(frame, position)
                answer = api.response(**self.answer(api.name, request, exchanges))
                writer.writelines(response_chunks(api, version, number, answer))
        writer.close()

    def answer(self, name, request, exchanges):
        if name == "ApiVersions":
            ranges = [ApiVersion(api_key=a.key, max_version=a.max_version) for a in APIS]
            return {"api_keys": ranges}
        if name == "SaslAuthenticate" and not exchanges:
            exchanges.append(scram.ScramServer(scram.SHA_256, request.auth_bytes))
            return {"auth_bytes": exchanges[0].first(SALT, 4096, b"entropy")}
        if name == "SaslAuthenticate":
            last = exchanges.pop().final(request.auth_bytes, self.stored_key, self.server_key)
            return {"auth_bytes": last, "session_lifetime_ms": self.lifetime_ms}
        return {"throttle_time_ms": self.throttle_ms} if name == "Metadata" else {}


@asynccontextmanager
async def connections(broker, count=1, security=None, patience=30):
    async with await asyncio.start_server(broker.serve, "127.0.0.1", 0) as server:
        address = Address(*server.sockets[0].getsockname())
        made = [Connection(address, "", patience, lambda: None, security) for _ in range(count)]
        try:
            yield made
        finally:
            for each in made:
                each.close()
            await asyncio.sleep(0.01)


def user():
    return Security(mechanism="scram-sha-256", username="ada", password=PASSWORD)


async def test_connections_share_one_derivation_which_is_off_the_loop(monkeypatch):
    threads = []

    def spy(*_):
        threads.append(threading.current_thread())
        return SALTED

    monkeypatch.setattr(scram, "salt_password", spy)
    async with connections(Broker(), 20, user()) as made:
        await asyncio.gather(*(each.call(MetadataRequest()) for each in made))
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()


async def test_a_session_is_renewed_and_no_request_comes_between_its_steps(monkeypatch):
    monkeypatch.setattr(connection, "_SHORTEST_SESSION", 0)
    broker = Broker(lifetime_ms=20)
    async with connections(broker, security=user()) as (client,):
        while broker.asked.count("SaslHandshake") < 4:
            await asyncio.gather(*(client.call(MetadataRequest()) for _ in range(3)))
    starts = [n for n, name in enumerate(broker.asked) if name == "SaslHandshake"]
    assert [broker.asked[n : n + 3] for n in starts[:3]] == [LOGIN] * 3
    assert broker.asked.count("ApiVersions") == 1


async def test_a_broker_that_does_not_know_the_password_is_sent_nothing():
    broker = Broker(is_impostor=True)
    async with connections(broker, security=user()) as (client,):
        with pytest.raises(KafkaError, match="does not know this user's password") as caught:
            await client.call(MetadataRequest())
    assert not caught.value.retriable
    assert broker.asked == ["ApiVersions", *LOGIN]


async def test_a_throttled_connection_holds_its_requests_in_order():
    broker, answered = Broker(throttle_ms=200), []
    async with connections(broker) as (client,):
        await client.call(MetadataRequest())
        for number in range(3):
            client.send(MetadataRequest(), lambda _, number=number: answered.append(number))
        await until(lambda: len(answered) == 3)
        assert client.error is None
    assert answered == [0, 1, 2]
    assert broker.times[2] - broker.times[1] >= 0.19


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mechanism": "OAUTHBEARER"}, "mechanism OAUTHBEARER is not supported; use SCRAM-SHA-256"),
        ({"mechanism": "gssapi"}, "mechanism GSSAPI is not supported"),
        ({"mechanism": "AWS_MSK_IAM"}, "mechanism AWS_MSK_IAM is not supported"),
        ({"mechanism": PASSWORD}, "this SASL mechanism is not supported"),
        ({"mechanism": "PLAIN", "username": "a", "password": PASSWORD}, "needs TLS"),
        ({"mechanism": "SCRAM-SHA-512", "username": "a"}, "needs a user name and a password"),
        ({"username": "a", "password": PASSWORD}, "needs a mechanism"),
        ({"ca": PASSWORD}, "the CA bundle cannot be PEM text or a file: No such file"),
        ({"ca": __file__.replace("test_sessions", "helpers")}, "not PEM; a JKS or PKCS #12"),
        ({"ca": "-----BEGIN CERTIFICATE-----\nx\n"}, "holds no valid certificate"),
        ({"key": PASSWORD}, "a key needs its certificate"),
    ],
)
def test_bad_settings_are_refused_without_showing_a_secret(settings, message):
    with pytest.raises(ValueError, match=message) as caught:
        Security(**settings)
    assert PASSWORD not in f"{caught.value} {user()!r}".lower()


def test_renewed_files_are_read_again_once_they_fit(tmp_path):
    authority = Authority(tmp_path)
    certificate, key = authority.client("ada")
    security = Security(ca=authority.ca_file, certificate=certificate, key=key)
    first = security.context()
    new_certificate, new_key = authority.client("renewed")
    new_certificate.replace(certificate)
    assert security.context() is first
    with pytest.raises(ValueError, match="does not belong to its certificate"):
        Security(certificate=certificate, key=key)
    new_key.replace(key)
    assert first is not security.context() is security.context()
