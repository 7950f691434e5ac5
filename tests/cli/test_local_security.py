"""A local cluster with listeners and ACLs."""

import asyncio
import stat

import pytest
import yaml

from streamcluster_bench.request import requested_plan
from streamcluster_client import Cluster
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.topics import CreatableTopic, CreateTopicsRequest
from tests.cli.test_local import local_up, run

LISTENERS = [
    {"name": "plain"},
    {"name": "outside", "type": "NodePort"},
    {"name": "mutual", "authentication": "tls"},
]


@pytest.fixture
def resource(tmp_path):
    spec = {"brokers": 2, "replicationFactor": 2, "listeners": LISTENERS, "authorization": "acl"}
    kind = {"apiVersion": "streamcluster.io/v1alpha1", "kind": "StreamCluster"}
    (file := tmp_path / "c.yaml").write_text(
        yaml.safe_dump(kind | {"metadata": {"name": "c"}, "spec": spec})
    )
    return file


async def create(name, bootstrap, security=None):
    topic = CreatableTopic(name=name, num_partitions=1, replication_factor=2)
    async with Cluster(bootstrap, security=security) as cluster:
        answer = await cluster.call(CreateTopicsRequest(topics=[topic], timeout_ms=25_000))
    return answer.topics[0].error_code


def test_each_secured_listener_has_a_super_users_credentials(tmp_path, resource):
    assert run("local", "init", tmp_path / "first", "-f", resource, "--port", 0).exit_code == 0
    folder = (tmp_path / "first").rename(tmp_path / "moved")
    for name in ("ca.key", "broker.key", "credentials/outside/client.properties"):
        assert stat.S_IMODE((folder / name).stat().st_mode) == 0o600
    with local_up(folder, "-f", resource) as up:
        plain = up.stdout.readline().split()[-1]
        assert asyncio.run(create("t", plain)) == ErrorCode.TOPIC_AUTHORIZATION_FAILED
        for name, protocol in (("outside", "SASL_SSL"), ("mutual", "SSL")):
            plan = requested_plan(credentials=[folder / "credentials" / name])
            assert plan.credentials.protocol == protocol
            assert asyncio.run(create(name, plan.bootstrap, plan.credentials.for_columnar())) == 0
    resource.write_text(resource.read_text().replace("acl", "none"))
    assert "differs from" in run("local", "up", folder, "-f", resource).output
