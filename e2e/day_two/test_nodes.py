"""Drained and deleted nodes, under load, with the operator killed in the middle of each."""

from collections.abc import Iterator
from contextlib import contextmanager

from e2e.day_two.cluster import CHANGE_SECONDS, Cluster, in_sync, is_stopping, uid
from e2e.day_two.drain import Drain, draining
from e2e.day_two.scenario import Archive, Scenario
from e2e.kube import eventually, run
from e2e.nodes import add_node, delete_node, new_disk, offer


@contextmanager
def slow_link_to(node: str) -> Iterator[None]:
    """The tests run on the testbed's bridge, where each node has a port of its name."""
    limit = ("tbf", "rate", "4mbit", "burst", "64kb", "latency", "200ms")
    run("tc", "qdisc", "add", "dev", node, "root", *limit)
    try:
        yield
    finally:
        run("tc", "qdisc", "delete", "dev", node, "root")


def await_refusals(drain: Drain, count: int) -> None:
    goal = drain.refusals() + count
    eventually(lambda: drain.refusals() >= goal or drain.has_ended())
    assert not drain.has_ended(), "the drain was not held"


def test_two_drains_in_a_row(scenario: Scenario) -> None:
    cluster, operator = scenario.cluster, scenario.operator
    nodes, pods = cluster.nodes(), cluster.uids()
    cluster.create_topic("backlog")

    def second_is_untouched() -> bool:
        pod = cluster.pods()[1]
        return uid(pod) == pods[1] and not is_stopping(pod)

    with scenario.step("first drain"):
        with draining(nodes[0]) as first:
            first.finish()
        assert cluster.uids().get(0) != pods[0]
    with draining(nodes[1]) as second:
        with scenario.step("second drain, held while the first broker is away"):
            await_refusals(second, 1)
            operator.kill()
            backlog = Archive(cluster, "backlog", mebibytes=48)
            await_refusals(second, 1)
            operator.await_return()
        with scenario.step("held while it catches up, over a slow link"), slow_link_to(nodes[0]):
            run("kubectl", "uncordon", nodes[0])
            eventually(lambda: cluster.view((2,)).brokers[0].live)
            await_refusals(second, 2)
            assert second_is_untouched()
            assert not in_sync(cluster.view((2,)), 0), "it caught up too soon to tell"
        with scenario.step("let through"):
            eventually(lambda: not second_is_untouched(), CHANGE_SECONDS)
            assert in_sync(cluster.view((2,)), 0)
            second.finish()
            run("kubectl", "uncordon", nodes[1])
            cluster.settle()
    assert cluster.nodes() == nodes
    assert [broker for broker, now in cluster.uids().items() if now != pods[broker]] == [0, 1]
    backlog.check()


def disks(cluster: Cluster) -> dict[int, str]:
    return {each.id: each.disk_id for each in cluster.view().brokers}


def add_successor(cluster: Cluster, broker: int) -> str:
    node = add_node(cluster.view().brokers[broker].rack)
    offer(cluster.namespace, [new_disk(node)])
    return node


def delete_with_its_disk(scenario: Scenario, broker: int, node: str) -> None:
    """Kills the operator as soon as it has begun on the claim."""
    cluster, name = scenario.cluster, scenario.cluster.names.claim(broker)
    old = uid(cluster.namespace.get(f"pvc/{name}"))

    def has_begun() -> bool:
        claims = cluster.namespace.get("pvc")["items"]
        return not any(uid(claim) == old and not is_stopping(claim) for claim in claims)

    delete_node(node)
    eventually(has_begun, CHANGE_SECONDS)
    scenario.operator.kill()
    assert not in_sync(cluster.view(others(broker)), broker), "the operator was killed too late"


def others(broker: int) -> tuple[int, ...]:
    return tuple({0, 1, 2} - {broker})


def test_a_node_group_upgrade(scenario: Scenario) -> None:
    """As a cloud does it: a new node, a drain, a deletion. Only the budget sets the pace."""
    cluster = scenario.cluster
    old_nodes, old_disks = cluster.nodes(), disks(cluster)
    new_nodes = {broker: add_successor(cluster, broker) for broker in old_nodes}
    for broker, node in old_nodes.items():
        with scenario.step(f"{node} drained and deleted"):
            with draining(node) as drain:
                drain.finish()
                refusals = drain.refusals()
            view = cluster.view(others(broker))
            if broker:
                assert refusals
                assert view.brokers[broker - 1].disk_id != old_disks[broker - 1]
                assert in_sync(view, broker - 1)
                scenario.operator.await_return()
            delete_with_its_disk(scenario, broker, node)
    with scenario.step("the last refill"):
        scenario.operator.await_return()
        cluster.settle()
    assert set(cluster.nodes().values()) == set(new_nodes.values())
    assert set(disks(cluster).values()).isdisjoint(old_disks.values())


def test_the_controllers_node_vanishes_unannounced(scenario: Scenario) -> None:
    cluster = scenario.cluster
    broker, old_disks = cluster.view().controller, disks(cluster)
    node, successor = cluster.nodes()[broker], add_successor(cluster, broker)
    with scenario.step(f"{node} deleted"):
        delete_with_its_disk(scenario, broker, node)
        scenario.operator.await_return()
        cluster.settle()
    assert cluster.nodes()[broker] == successor
    assert [each for each, disk in disks(cluster).items() if disk != old_disks[each]] == [broker]
