"""A broker returns with a new, empty disk to a cluster that nobody writes to."""

import pytest

from tests.faults.rig import others
from tests.harness.cluster import wait_until
from tests.harness.replicas import PARTITIONS, TOPIC, start_load, stored_log


def logs_of(rig, broker):
    topic_id = rig.register().topics[TOPIC].id
    return [stored_log(rig, broker, topic_id, partition) for partition in range(PARTITIONS)]


@pytest.fixture
def written(rig):
    """The logs of a cluster that has gone idle, which every broker must end with."""
    with start_load(rig) as load:
        load.wait_for_progress(1000)
        load.check()
    logs, cluster_id = logs_of(rig, 0), rig.register().cluster_id
    assert all(logs)
    return logs, cluster_id


def assert_refilled(rig, logs, cluster_id):
    rig.wait_whole()
    for broker in rig.running():
        assert logs_of(rig, broker) == logs
        assert rig.status(broker).cluster_id == cluster_id


def test_a_wiped_follower_of_an_idle_cluster_catches_up_with_no_new_write(rig, written):
    rig.wipe(2)
    assert not any(logs_of(rig, 2))
    assert_refilled(rig, *written)


def test_a_wiped_broker_0_that_starts_alone_leads_nothing_and_founds_no_cluster(rig, written):
    for broker in others(0):
        rig.kill(broker)
    rig.wipe(0)
    rig.start(0)

    def is_alone_in_charge():
        state = rig.register()
        return state.controller == 0 and [broker.id for broker in state.live_brokers()] == [0]

    wait_until(is_alone_in_charge, "broker 0 to give the others up")
    assert rig.led_by(0) == []
    assert_refilled(rig, *written)


def test_two_wiped_brokers_of_an_idle_cluster_refill_from_the_third(rig, written):
    rig.pause(0, 1)
    for broker in (0, 1):
        rig.wipe(broker)
    assert_refilled(rig, *written)
