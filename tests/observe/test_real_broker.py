import json

import pytest

from streamcluster_broker.status import admin_token
from streamcluster_cli.local.process import http_get
from tests.harness.cluster import wait_until


@pytest.mark.parametrize("token", [None, "", admin_token(b"another cluster's key")])
def test_the_admin_port_refuses_callers_without_the_key(cluster, token):
    headers = {} if token is None else {"Authorization": f"Bearer {token}"}
    assert http_get(cluster.settings[0].admin_port, "/status", headers)[0] == 401


def test_status_tells_what_the_broker_sees(cluster):
    status = cluster.status(1)
    assert (status.broker_id, status.ready, status.live_brokers) == (1, True, (0, 1, 2))
    assert status.cpu.reason
    assert status.disk.total_bytes > 0


def test_metrics_cover_every_shard(cluster):
    last = cluster.shards - 1
    cluster.metadata(node=1000 * last)
    requests = f'streamcluster_requests_total{{api="Metadata",shard="{last}"}}'
    wait_until(lambda: cluster.metrics(0).get(requests), "the request to be counted")
    assert cluster.metrics(0)[f'streamcluster_cpu_seconds_total{{shard="{last}"}}'] > 0


def test_every_log_line_is_json(cluster):
    *lines, _unfinished = cluster.log(2).split("\n")
    assert {json.loads(line)["broker"] for line in lines} == {2}
