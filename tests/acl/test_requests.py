"""Every request that a real broker advertises, from clients with and without the ACLs for it."""

import pytest

from streamcluster_wire.apis import APIS
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import ApiVersionsRequest
from tests.acl import requests
from tests.acl.grants import TOPIC, allow
from tests.acl.rows import errors
from tests.acl.scenarios import SCENARIOS
from tests.acl.sites import our_site
from tests.acl.table import TABLE
from tests.acl.trial import Trial
from tests.harness.cluster import wait_until

# Advertised for the sake of old clients, but refused whoever sends them.
NEVER_SERVED = {("Produce", version) for version in (0, 1, 2)}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with our_site(tmp_path_factory.mktemp("acl")) as running:
        yield running


@pytest.fixture(scope="module")
def trial(site):
    return Trial(site)


def test_every_version_of_every_api_is_served_and_has_a_row(site):
    advertised = site.admin.call(ApiVersionsRequest()).api_keys
    assert {each.api_key for each in advertised} == {api.key for api in APIS}, "one has no guard"
    known = {(api.name, v) for api in APIS for v in range(api.min_version, api.max_version + 1)}
    tried = {(row.api.name, version) for row in TABLE.values() for version in row.versions}
    assert known - tried == NEVER_SERVED


@pytest.mark.parametrize("name", TABLE)
def test_a_row(trial, name):
    trial.run(TABLE[name])


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario(site, scenario):
    scenario(site)


@pytest.mark.parametrize("session_epoch", [-1, 0], ids=["plain", "in a session"])
def test_a_fetch_that_waits_gets_nothing_written_after_a_revocation(site, topic, session_epoch):
    ids = site.add_topics(topic)
    site.add_users({topic: [allow("read", TOPIC, topic)]})
    wait = {"min_bytes": 1, "max_wait_ms": 500_000, "session_epoch": session_epoch}
    with site.user(topic) as client:
        client.send(requests.read(ids, [topic], **wait))
        site.revoke(topic)
        assert not errors(site.admin.call(requests.write(ids, [topic])))
        (result,) = client.receive().responses[0].partitions
    assert (result.error_code, bytes(result.records)) == (ErrorCode.TOPIC_AUTHORIZATION_FAILED, b"")
    series = 'streamcluster_authorization_denials_total{resource="topic",shard="0"}'
    wait_until(lambda: site.brokers.metrics(0).get(series), "the denial to be counted")
