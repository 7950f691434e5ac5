"""The columnar client against Apache Kafka with TLS, SASL and ACLs."""

import asyncio

import pytest

from streamcluster_cli.local.ports import reserved_ports
from streamcluster_client import Cluster
from streamcluster_wire import scram
from streamcluster_wire.messages import sasl
from tests.client import secured
from tests.compat.target import apache_kafka
from tests.harness.pki import Authority

PROTOCOLS = {
    "tls": "SSL",
    "mutual": "SSL",
    "sha256": "SASL_PLAINTEXT",
    "sha512": "SASL_SSL",
    "password": "SASL_SSL",
}
USERS = (secured.USER, secured.NOBODY)
MODULES = "org.apache.kafka.common.security"


def settings_for(authority, addresses):
    certificate, key = authority.server()
    store = key.with_suffix(".pem")
    store.write_text(key.read_text() + certificate.read_text())
    protocols = PROTOCOLS | {"plaintext": "PLAINTEXT", "controller": "PLAINTEXT"}
    settings = {
        "listener.security.protocol.map": ",".join(f"{n}:{p}" for n, p in protocols.items()),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.ca_file,
        "listener.name.mutual.ssl.client.auth": "required",
        "connections.max.reauth.ms": secured.SESSION_MS,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": ";".join(secured.SUPER_USERS),
    }
    passwords = " ".join(f'user_{name}="{secured.PASSWORD}"' for name in USERS)
    for name, mechanism in secured.MECHANISMS.items():
        module = "scram.ScramLoginModule required"
        if mechanism == "PLAIN":
            module = f"plain.PlainLoginModule required {passwords}"
        prefix = f"listener.name.{name}"
        settings[f"{prefix}.sasl.enabled.mechanisms"] = mechanism
        settings[f"{prefix}.{mechanism.lower()}.sasl.jaas.config"] = f"{MODULES}.{module};"
    added = ",".join(f"{name.upper()}://{address}" for name, address in addresses.items())
    return settings | {"listeners": "{usual}," + added, "advertised.listeners": "{usual}," + added}


async def add_users(bootstrap):
    async with Cluster(bootstrap) as cluster:
        for number, mechanism in enumerate(scram.HASHES, 1):
            salted = scram.salt_password(mechanism, secured.PASSWORD.encode(), b"salt", 4096)
            fields = {"mechanism": number, "iterations": 4096, "salt": b"salt"}
            new = [
                sasl.ScramCredentialUpsertion(name=name, salted_password=salted, **fields)
                for name in USERS
            ]
            answer = await cluster.call(sasl.AlterUserScramCredentialsRequest(upsertions=new))
            assert not any(each.error_code for each in answer.results)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("pki"))
    with reserved_ports(len(PROTOCOLS)) as first:
        addresses = {name: f"127.0.0.1:{first + n}" for n, name in enumerate(PROTOCOLS)}
        with apache_kafka(config=settings_for(authority, addresses)) as cluster:
            asyncio.run(add_users(cluster.bootstrap))
            yield secured.Site(addresses | {"plain": cluster.bootstrap}, authority)


@pytest.mark.long
@pytest.mark.timeout(400)
class TestApacheKafka(secured.Secured):
    pass
