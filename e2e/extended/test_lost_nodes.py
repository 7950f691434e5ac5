"""One cluster whose nodes and disks go away. Each test begins where the one before it ended."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from e2e.demo import DEMO, Records, claims, events, settle, signal, summary
from e2e.kube import Namespace, eventually, example, run
from e2e.nodes import (
    DEDICATED,
    PINNING_NODES,
    PLAIN,
    PLAIN_NODE,
    new_disk,
    offer,
    on_node,
    stopped,
)

OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"


@pytest.fixture(scope="module")
def records(shared: Namespace) -> Records:
    storage = offer(shared, [new_disk(node) for node in PINNING_NODES])
    shared.apply(example("laptop", storage=storage, tolerations=[DEDICATED, PLAIN]))
    settle(shared)
    made = Records(shared, "orders")
    made.write()
    return made


@pytest.fixture
def victim(operator: Namespace, shared: Namespace, records: Records) -> dict:
    """A broker on another node than the operator."""
    spared = {PLAIN_NODE, *(pod["spec"]["nodeName"] for pod in operator.get("pods")["items"])}
    brokers = shared.get(DEMO)["status"]["brokers"]
    return next(each for each in brokers if each["node"] not in spared)


def volume_of(demo: Namespace, broker: str) -> dict:
    return demo.get(f"pv/{demo.get(f'pvc/data-{broker}')['spec']['volumeName']}")


def assert_refilled(demo: Namespace, records: Records, broker: int) -> None:
    """It leads again, so what is read back comes from its disk too."""
    settle(demo)
    eventually(lambda: broker in records.leaders())
    records.assert_all_read_back()


@contextmanager
def out_of_service(*nodes: str) -> Iterator[None]:
    """Without NoExecute, which would take the operator away too."""
    run("kubectl", "taint", "node", *nodes, f"{OUT_OF_SERVICE}=:NoSchedule")
    try:
        yield
    finally:
        run("kubectl", "taint", "node", *nodes, f"{OUT_OF_SERVICE}-")


def test_a_reboot_is_no_loss_and_a_disk_that_comes_back_empty_is_refilled(
    shared: Namespace, records: Records, victim: dict
) -> None:
    kept, name, node = claims(shared), victim["name"], victim["node"]
    signal(shared, name, "SIGSTOP")
    on_node(node, "rm", "-r", f"{volume_of(shared, name)['spec']['local']['path']}/data")
    with stopped(node):
        run("kubectl", "wait", f"node/{node}", "--for=condition=Ready=Unknown", "--timeout=3m")
        records.write()
        shared.await_condition(DEMO, "Ready", "False", saying=name)
        shared.await_condition(DEMO, "VolumesAvailable")
    assert_refilled(shared, records, victim["id"])
    assert claims(shared) == kept


def test_a_broker_whose_node_is_gone_is_named_and_then_rejoins_on_a_new_disk(
    shared: Namespace, records: Records, victim: dict
) -> None:
    kept, name, node = claims(shared), victim["name"], victim["node"]
    old = volume_of(shared, name)["metadata"]["name"]
    offer(shared, [new_disk(PLAIN_NODE)])
    shared.patch(DEMO, storage={"replaceLost": False})
    settle(shared)
    try:
        with stopped(node):
            run("kubectl", "delete", "node", node)
            shared.await_condition(DEMO, "VolumesAvailable", "False", "NodeLost", name)
            shared.await_condition(DEMO, "UpToDate", "False", "NodeLost", "replaceLost is false")
            records.write()
            assert claims(shared) == kept

            shared.patch(DEMO, storage={"replaceLost": True})
            assert_refilled(shared, records, victim["id"])
    finally:
        run("kubectl", "taint", "--overwrite", "node", node, f"{DEDICATED['key']}:NoSchedule")
    moved = summary(shared, victim["id"])
    assert (moved["node"], moved["zone"]) == (PLAIN_NODE, "zone-4")
    assert "zone-4" in events(shared, "SettingLayout")[-1]
    assert [claim for claim, _ in claims(shared).items() - kept.items()] == [f"data-{name}"]
    assert shared.get(f"pv/{old}")["status"]["phase"] == "Released"
    assert old in events(shared, "ReplacingVolume")[0]


def test_no_claim_is_deleted_while_all_are_stranded_and_then_one_at_a_time(
    shared: Namespace, records: Records
) -> None:
    kept = claims(shared)
    first, second, third = (each["node"] for each in shared.get(DEMO)["status"]["brokers"])
    (spare,) = {*PINNING_NODES, PLAIN_NODE} - {first, second, third}
    with out_of_service(second, third):
        with out_of_service(first):
            # The first stops last, so that it is the one that surely holds everything.
            shared.kubectl("annotate", DEMO, "streamcluster.io/paused=true")
            shared.await_condition(DEMO, "Paused")
            shared.kubectl("delete", "pod", "demo-1", "demo-2")
            shared.kubectl("delete", "pod", "demo-0")
            shared.kubectl("annotate", DEMO, "streamcluster.io/paused-")
            shared.await_condition(DEMO, "UpToDate", "False", "WaitingToReplace", "nothing shows")
            lost = shared.condition(DEMO, "VolumesAvailable")["message"]
            assert [f"demo-{n} has lost" in lost for n in range(3)] == [True] * 3
            assert claims(shared) == kept

        # The first replacement finds no volume, and the second must wait for it.
        waiting = "waiting to replace demo-2's volume: demo-1 cannot be scheduled"
        shared.await_condition(DEMO, "UpToDate", "False", saying=waiting)
        assert claims(shared)["data-demo-2"] == kept["data-demo-2"]
        offer(shared, [new_disk(spare), new_disk(spare)])
        assert_refilled(shared, records, 2)
    assert dict(claims(shared).items() & kept.items()).keys() == {"data-demo-0"}


def test_a_disk_is_replaced_on_request_unless_it_holds_the_only_copy(
    shared: Namespace, records: Records
) -> None:
    single, kept = Records(shared, "single", replicas=1), claims(shared)
    offer(shared, [new_disk(PLAIN_NODE)])
    shared.kubectl("annotate", "pvc/data-demo-0", "streamcluster.io/replace=true")
    shared.await_condition(DEMO, "UpToDate", "False", "WaitingToReplace", "partition single-")
    assert claims(shared) == kept

    single.delete()
    eventually(lambda: claims(shared).get("data-demo-0") not in (None, kept["data-demo-0"]))
    assert_refilled(shared, records, 0)
