"""One broker of ours with a listener for each way in."""

from contextlib import contextmanager

import msgspec

from streamcluster_broker.status import DeclaredUser, UserChanges, scram_verifier
from streamcluster_wire.scram import HASHES
from tests.client.secured import MECHANISMS, NOBODY, PASSWORD, SUPER_USERS, USER, Site
from tests.harness.secure import SecureCluster

LISTENERS = {
    "tls": {},
    "mutual": {"authentication": "tls"},
    **{name: {"authentication": each.lower()} for name, each in MECHANISMS.items()},
}
LISTENERS["sha256"]["tls"] = False


def change_users(cluster, put=(), delete=(), rules=()):
    users = {
        name: DeclaredUser(
            verifiers={each: scram_verifier(each, PASSWORD, name.encode()) for each in HASHES},
            rules=tuple(rules),
        )
        for name in put
    }
    body = msgspec.json.encode(UserChanges(put=users, delete=tuple(delete)))
    assert cluster.admin(0, "PATCH", "/users", body) == (200, '{"refused":{}}')


@contextmanager
def secured_site(folder, config=None):
    """Gives the cluster and its `Site`."""
    config = {"group.initial.rebalance.delay.ms": 0, **(config or {})}
    with SecureCluster(folder, LISTENERS, brokers=1, config=config) as cluster:
        cluster.reconfigure(0, authorization="acl", super_users=SUPER_USERS)
        change_users(cluster.start_all(), [USER, NOBODY])
        bootstraps = {name: cluster.bootstrap_of(name) for name in LISTENERS}
        yield cluster, Site(bootstraps | {"plain": cluster.bootstrap}, cluster.authority)
