"""The operator's ways into a real broker that has TLS and ACLs."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aiohttp
import pytest

from streamcluster_client import KafkaError
from streamcluster_operator.admin import AdminError
from streamcluster_operator.certificates import issue, new_authority
from streamcluster_operator.cluster import names
from streamcluster_operator.cluster.entrance import Entrance
from streamcluster_operator.resources.topic import TopicSpec
from streamcluster_operator.topic.admin import TopicAdmin
from tests.harness.secure import SecureCluster

DAY = timedelta(days=1)
LONG_AGO = datetime.now(UTC) - 9 * DAY
AUTHORITY = new_authority("theirs", LONG_AGO, 99 * DAY)
# Expired, and for a name that the operator does not dial.
GIVEN, SIBLING = (issue(AUTHORITY, "kafka", LONG_AGO, DAY, ["kafka.example.com"]) for _ in "ab")


@pytest.fixture
def brokers(tmp_path, monkeypatch):
    listeners = {"operator": {"authentication": "scram-sha-512"}}
    with SecureCluster(tmp_path, listeners, brokers=1) as cluster:
        cluster.reconfigure(0, authorization="acl")
        Path(cluster.cert_file).write_text(GIVEN.certificate)
        Path(cluster.key_file).write_text(GIVEN.key)
        monkeypatch.setattr(names, "ADMIN_PORT", cluster.settings[0].admin_port)
        yield cluster.start_all()


async def test_exactly_the_certificates_that_were_given_out_are_accepted(brokers):
    async def create_topic(entrance: Entrance) -> dict:
        with closing(TopicAdmin(brokers.bootstrap_of("operator"), entrance.security())) as admin:
            return await admin.create({"orders": TopicSpec(cluster="demo")})

    async with aiohttp.ClientSession() as http:
        right = Entrance("127.0.0.1", brokers.key, (SIBLING.certificate, GIVEN.certificate))
        admin = right.admin(http)
        assert (await admin.status()).ready and admin.certificate == GIVEN.certificate
        assert await create_topic(right) == {}

        for others in ((SIBLING.certificate,), ()):
            wrong = Entrance("127.0.0.1", brokers.key, others)
            with pytest.raises(AdminError, match="a certificate that the operator did not give"):
                await wrong.admin(http).status()
            with pytest.raises(KafkaError, match="certificate"):
                await create_topic(wrong)
