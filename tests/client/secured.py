"""What the client must do on any secured cluster, ours or Apache Kafka.

A fixture gives the `Site`. Its user, who has every right, can log in by each mechanism, as can
`nobody`, who has none. Sessions are short.
"""

import asyncio
import uuid
from dataclasses import dataclass

import numpy as np
import pytest
import uvloop

from streamcluster_client import Cluster, Consumer, KafkaError, Partition, Producer, Security
from streamcluster_wire.messages.cluster import MetadataRequest
from tests.client.helpers import create, numbers_in, read
from tests.harness.pki import Authority

USER, NOBODY, PASSWORD = "ada", "nobody", "marked-7f3a"
SESSION_MS = 1500
SUPER_USERS = (f"User:{USER}", f"User:CN={USER}", "User:ANONYMOUS")
MECHANISMS = {"sha256": "SCRAM-SHA-256", "sha512": "SCRAM-SHA-512", "password": "PLAIN"}


@dataclass
class Site:
    # By listener: plain, tls, mutual, sha256 (which has no TLS), sha512 and password.
    bootstraps: dict[str, str]
    authority: Authority

    def settings(self, listener):
        settings = {} if listener in ("plain", "sha256") else {"ca": self.authority.ca_file}
        if listener == "mutual":
            certificate, key = self.authority.client(USER)
            settings |= {"certificate": certificate.read_text(), "key": key.read_text()}
        if mechanism := MECHANISMS.get(listener):
            settings |= {"mechanism": mechanism, "username": USER, "password": PASSWORD}
        return settings

    def security(self, listener, **changes):
        return Security(**self.settings(listener) | changes)

    async def topic(self):
        await create(self.bootstraps["plain"], name := f"secured-{uuid.uuid4()}")
        return name


class Secured:
    @pytest.mark.parametrize(
        ("listener", "run", "acks"),
        [
            ("tls", asyncio.run, 0),
            ("tls", uvloop.run, 0),
            ("mutual", asyncio.run, "all"),
            ("sha256", uvloop.run, "all"),
            ("sha512", uvloop.run, "all"),
            ("password", asyncio.run, "all"),
        ],
    )
    def test_records_go_both_ways(self, site, listener, run, acks):
        bootstrap, security = site.bootstraps[listener], site.security(listener)
        numbers = np.arange(200_000)

        async def main():
            topic = await site.topic()
            async with Producer(bootstrap, acks=acks, batch_size=500_000, security=security) as p:
                await (await p.send(topic, numbers))
            async with Consumer(bootstrap, [topic], group=topic, security=security) as consumer:
                return numbers_in(await read(consumer, len(numbers)))

        assert run(main()) == numbers.tolist()

    @pytest.mark.parametrize(
        ("listener", "settings_of", "changes", "message"),
        [
            ("sha512", "sha512", {"password": PASSWORD * 2}, "as ada by SCRAM-SHA-512.*is wrong"),
            ("password", "password", {"password": PASSWORD * 2}, "password is wrong"),
            ("sha512", "sha512", {"mechanism": "SCRAM-SHA-256"}, "it offers SCRAM-SHA-512"),
            ("sha512", "tls", {}, "may need SASL"),
            ("plain", "sha256", {}, "this port has no SASL"),
            ("tls", "plain", {"tls": True}, "its certificate is not trusted"),
            ("tls", "tls", {"server_name": "other.example"}, "not valid for 'other.example'"),
            ("tls", "plain", {}, "may need TLS|it speaks TLS, and this client was given none"),
            ("plain", "tls", {}, "may have no TLS"),
            ("mutual", "tls", {}, "needs? a client certificate|refuses the client's certificate"),
        ],
    )
    async def test_a_mismatch_is_named(self, site, listener, settings_of, changes, message):
        security = site.security(settings_of, **changes)
        with pytest.raises(KafkaError, match=message) as caught:
            await Cluster(site.bootstraps[listener], security=security).start()
        assert PASSWORD not in repr(caught.value)

    async def test_a_connection_outlives_its_session(self, site):
        async with Cluster(site.bootstraps["sha512"], security=site.security("sha512")) as cluster:
            connection = cluster.connection(next(iter(cluster.metadata.nodes)), "calls")
            await connection.call(MetadataRequest(topics=[]))
            await asyncio.sleep(SESSION_MS / 1000 + 0.1)
            assert (await connection.call(MetadataRequest(topics=[]))).brokers

    async def test_what_is_not_allowed_is_not_retried(self, site):
        topic, bootstrap = await site.topic(), site.bootstraps["sha512"]
        options = {"security": site.security("sha512", username=NOBODY), "request_timeout": 999}
        async with Producer(bootstrap, idempotent=False, **options) as producer:
            with pytest.raises(KafkaError, match="TOPIC_AUTHORIZATION_FAILED"):
                await producer.send(topic, [b""])
        async with Consumer(bootstrap, [topic], group=topic, **options) as consumer:
            with pytest.raises(KafkaError, match="GROUP_AUTHORIZATION_FAILED"):
                await consumer.poll(None)
        async with Consumer(bootstrap, **options) as consumer:
            consumer.assign({Partition(topic, 0): 0})
            with pytest.raises(KafkaError, match="TOPIC_AUTHORIZATION_FAILED"):
                await consumer.poll(None)
