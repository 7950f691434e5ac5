"""Real brokers, killed, frozen and wiped under a real client's load."""

import shutil

from streamcluster_broker.metadata.state import TRANSACTIONS_TOPIC, broker_of
from streamcluster_wire.messages.topics import DeleteTopicsRequest
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.replicas import (
    log_folders,
    start_load,
    start_transactions,
    wait_for_equal_logs,
    wait_for_preferred_leaders,
)


def test_killing_each_broker_in_turn_loses_and_repeats_nothing(own_cluster):
    with start_load(own_cluster) as load:
        for broker in range(3):
            load.wait_for_progress()
            own_cluster.kill(broker)
            load.wait_for_progress()
            own_cluster.start_all().wait_in_sync()
        wait_for_preferred_leaders(own_cluster)
        load.wait_for_progress()
        load.check()
    wait_for_equal_logs(own_cluster)


def test_killing_all_three_loses_nothing(own_cluster):
    with start_load(own_cluster, record_bytes=4000) as load:
        load.wait_for_progress()
        for broker in range(3):
            own_cluster.kill(broker)
        own_cluster.start_all()
        load.wait_for_progress()
        load.check()
    wait_for_equal_logs(own_cluster)


def test_killing_the_coordinator_tears_no_transaction(tmp_path):
    config = {"transaction.state.log.num.partitions": 1, "offsets.topic.num.partitions": 1}
    with (
        LocalCluster(tmp_path, config=config) as cluster,
        start_transactions(cluster.start_all()) as load,
    ):
        load.wait_for_progress()
        cluster.kill(broker_of(cluster.register().topics[TRANSACTIONS_TOPIC].partitions[0].leader))
        load.wait_for_progress()
        load.check()


def test_a_frozen_controller_is_replaced_and_rejoins(tmp_path):
    with LocalCluster(tmp_path) as cluster, start_load(cluster.start_all()) as load:
        load.wait_for_progress()
        frozen = cluster.status(0).controller
        other = (frozen + 1) % 3
        cluster.pause(frozen)
        wait_until(lambda: frozen not in cluster.status(other).live_brokers, "a failover")
        assert cluster.status(other).controller != frozen
        cluster.resume(frozen)
        cluster.wait_in_sync()
        load.wait_for_progress()
        load.check()
        wait_for_equal_logs(cluster)


def test_sigterm_hands_over_without_losing_even_acks_1(own_cluster):
    at_most_once = {"enable.idempotence": False, "acks": 1, "max.in.flight": 1}
    with start_load(own_cluster, producer_config=at_most_once) as load:
        for broker in range(3):
            load.wait_for_progress()
            assert own_cluster.stop(broker) == 0
            # The broker gave up its partitions itself: no controller had to notice its absence.
            assert f'"fenced":[{broker}]' not in own_cluster.recent_logs(1000)
            load.wait_for_progress()
            own_cluster.start_all().wait_in_sync()
        assert [anomaly for anomaly in load.finish() if not anomaly.startswith("dupl")] == []


def test_wiped_brokers_refill_from_the_one_that_is_left(tmp_path):
    with LocalCluster(tmp_path) as cluster:
        small_and_flushed = {"flush.messages": 1, "segment.bytes": 1 << 20}
        pace = {"rate": 400, "record_bytes": 20_000}
        with start_load(cluster.start_all(), small_and_flushed, **pace) as load:
            load.wait_for_progress(400)  # more than a segment on each partition
            for broker in (0, 1):
                cluster.kill(broker)
                shutil.rmtree(cluster.settings[broker].data_dir)
            cluster.start_all().wait_in_sync()
            cluster.kill(2)
            load.wait_for_progress(20)
            load.check()
        cluster.start_all()
        wait_for_equal_logs(cluster)


def test_a_topic_made_again_while_a_broker_is_down_has_no_old_records(tmp_path):
    with LocalCluster(tmp_path) as cluster:
        with start_load(cluster.start_all()) as load:
            load.wait_for_progress()
        old_id = cluster.metadata("events").topics[0].topic_id
        cluster.kill(2)
        assert log_folders(cluster, 2, old_id)
        deletion = DeleteTopicsRequest(topic_names=["events"], timeout_ms=30_000)
        assert cluster.call(deletion, version=5).responses[0].error_code == 0
        with start_load(cluster) as load:
            cluster.start_all()
            wait_for_preferred_leaders(cluster)
            load.wait_for_progress()
            load.check()
        wait_for_equal_logs(cluster)
        wait_until(lambda: not log_folders(cluster, 2, old_id), "the old folders to go")
