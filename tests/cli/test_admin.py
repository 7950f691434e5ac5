"""`streamcluster admin` on real brokers."""

import json
import subprocess
from pathlib import Path

from streamcluster_cli.local.process import COMMAND
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.requests import batch_of, fetch_request, produce_request, values_in

QUICK = {"broker.session.timeout.ms": 1000}


def admin(cluster, *words, broker=0):
    command = [*COMMAND, "admin", *words, "--config", cluster.folder.settings_file(broker)]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def write(cluster, topic_id, value):
    def is_accepted():
        request = produce_request("orders", topic_id, {0: batch_of(value)})
        response = cluster.call(request, node=cluster.leader("orders"))
        return not response.responses[0].partition_responses[0].error_code

    wait_until(is_accepted, "a write")


def test_giving_up_data_first_says_what_would_be_lost(tmp_path):
    with LocalCluster(tmp_path, config=QUICK) as cluster:
        topic_id = cluster.start_all().create_topic("orders", config={"min.insync.replicas": 1})
        write(cluster, topic_id, b"kept")
        assert "No partition is waiting" in admin(cluster, "give-up-data").stdout
        cluster.stop(0)
        cluster.stop(1)
        write(cluster, topic_id, b"lost")
        cluster.stop(2)
        cluster.start(0)
        cluster.wait_ready([0])

        asked = admin(cluster, "give-up-data")
        assert "orders-0: broker 0 would lead; any record from offset 1 on" in asked.stdout
        assert "held only by broker 2" in asked.stdout
        assert (asked.returncode, cluster.status(0).partitions.offline) == (1, 1)
        assert "no topic 'other'" in admin(cluster, "give-up-data", "--topic", "other").stderr

        assert admin(cluster, "give-up-data", "--yes").returncode == 0
        write(cluster, topic_id, b"new")
        cluster.start_all().wait_in_sync()
        cluster.stop(0)
        cluster.stop(1)
        fetched = cluster.call(fetch_request("orders", topic_id, {0: 1}), node=2)
        assert values_in(fetched.responses[0].partitions[0].records) == [b"new"]


def test_restoring_the_register_without_a_broker(tmp_path):
    with LocalCluster(tmp_path, config=QUICK) as cluster:
        topic_id = cluster.start_all().create_topic("orders")
        assert "needs no restoring" in admin(cluster, "restore-register").stderr
        cluster.stop(2)
        assert "broker 2 does not answer" in admin(cluster, "status", broker=2).stderr
        Path(cluster.settings[0].store.path).unlink()
        wait_until(lambda: cluster.status(0).reason, "the loss to be noticed")
        assert "the register is empty" in json.loads(admin(cluster, "status").stdout)["reason"]

        restored = admin(cluster, "restore-register", "--yes")
        assert (restored.returncode, restored.stderr) == (0, "")
        assert "ahead of this copy: broker 2" in restored.stdout
        cluster.start_all()
        write(cluster, topic_id, b"goes on")
