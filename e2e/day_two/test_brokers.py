"""New builds, CPUs and sizes, under load, with the operator killed in the middle of each."""

from collections import Counter

from e2e.day_two.cluster import (
    CHANGE_SECONDS,
    CURRENT_IMAGE,
    DEMO,
    NEXT_IMAGE,
    PARTITIONS,
    Cluster,
    is_stopping,
)
from e2e.day_two.operator_pod import SYSTEM_NODE
from e2e.day_two.scenario import Scenario
from e2e.kube import eventually
from e2e.nodes import new_disk, offer

# Slow enough that moves are still under way when the operator dies.
THROTTLE = dict.fromkeys(
    ("leader.replication.throttled.rate", "follower.replication.throttled.rate"), 1 << 20
)


def formats(cluster: Cluster) -> tuple[int, set[int]]:
    """The register's, and the newest that the brokers support."""
    view = cluster.view()
    return view.format, {each.max_format for each in view.brokers}


def test_an_upgrade_a_roll_back_and_a_new_format(scenario: Scenario) -> None:
    cluster = scenario.cluster
    assert (cluster.images(), formats(cluster)) == ({CURRENT_IMAGE}, (1, {1}))
    for name, image, supported in (
        ("upgrade", NEXT_IMAGE, 2),
        ("roll back", CURRENT_IMAGE, 1),
        ("upgrade again", NEXT_IMAGE, 2),
    ):
        with scenario.step(name):
            scenario.roll(image=image)
        assert (cluster.images(), formats(cluster)) == ({image}, (1, {supported}))
        for log in map(cluster.log, range(3)):
            assert ("heartbeats in peer version 2" in log) == (supported == 2)
            assert ("replicates in peer version 2" in log) == (supported == 2)

    pods = cluster.uids()
    with scenario.step("format 2"):
        # This is a single write, so its only middle is between the edit and that.
        scenario.operator.kill()
        cluster.patch(metadataFormat=2)
        cluster.settle()
        scenario.operator.await_return()
    assert formats(cluster) == (2, {2})
    assert cluster.status()["metadataFormat"] == 2
    assert cluster.uids() == pods


def test_a_change_of_cpus(scenario: Scenario) -> None:
    cluster = scenario.cluster
    for cpus in (2, 1):
        with scenario.step(f"to {cpus} CPU(s)"):
            scenario.roll(cpus=cpus)
        assert [each.shards for each in cluster.view().brokers] == [cpus] * 3
        for pod in cluster.pods().values():
            assert pod["spec"]["containers"][0]["resources"]["limits"]["cpu"] == str(cpus)
        nodes = {node for each in cluster.replicas(scenario.load.topic) for node in each}
        assert nodes == {broker + 1000 * shard for broker in range(3) for shard in range(cpus)}


def test_scaling_out_and_in(scenario: Scenario) -> None:
    cluster, operator, namespace = scenario.cluster, scenario.operator, scenario.cluster.namespace
    offer(namespace, [new_disk(SYSTEM_NODE)])
    pods, total = cluster.uids(), sum(each.replicas for each in cluster.view().brokers)
    cluster.patch(config=THROTTLE)
    cluster.settle()

    def kill_the_operator_during_the_moves() -> None:
        eventually(lambda: cluster.view().moves.count > 0, CHANGE_SECONDS)
        operator.kill()
        assert not cluster.view().balanced, "the operator was killed too late"
        assert not is_stopping(cluster.pods()[3])
        operator.await_return()

    def assert_spread_over(brokers: int) -> None:
        held = {each.id: each.replicas for each in cluster.view().brokers}
        assert list(held) == list(range(brokers)) and sum(held.values()) == total, held
        assert max(held.values()) - min(held.values()) <= 1, held
        for topic in (scenario.load.topic, "archive"):
            shares = Counter(node for each in cluster.replicas(topic) for node in each)
            assert sorted(shares) == list(held) and shares.total() == 3 * PARTITIONS, shares
        assert len(set(cluster.nodes().values())) == cluster.status()["replicas"] == brokers

    with scenario.step("3 to 4 brokers"):
        namespace.kubectl("scale", DEMO, "--replicas=4")
        kill_the_operator_during_the_moves()
        cluster.settle()
    assert_spread_over(4)

    with scenario.step("4 to 3 brokers"):
        cluster.patch(brokers=3)
        kill_the_operator_during_the_moves()
        cluster.settle()
    assert_spread_over(3)
    assert cluster.uids() == pods
    cluster.patch(config=dict.fromkeys(THROTTLE))
