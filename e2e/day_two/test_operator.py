"""What the operator leaves alone: pinned clusters when it is upgraded, and all when idle."""

from collections import Counter

from e2e.day_two.cluster import CHANGE_SECONDS, CURRENT_IMAGE, NEXT_IMAGE, Cluster, is_up
from e2e.day_two.operator_pod import SYSTEM_NODE, Operator
from e2e.day_two.scenario import Scenario
from e2e.kube import Manifest, Namespace, eventually, example, named
from e2e.nodes import new_disk, offer

CLUSTERS = 50
RESYNCS = 3
READS = ("get", "list", "watch")


def test_upgrading_the_operator_restarts_no_pinned_cluster(
    scenario: Scenario, shared: Namespace
) -> None:
    cluster, operator = scenario.cluster, scenario.operator
    # One that names no image shows that the new operator has been at work.
    storage = offer(shared, [new_disk(SYSTEM_NODE)])
    single = example("cluster", brokers=1, replicationFactor=1, isolation="None", storage=storage)
    shared.apply(single)
    unpinned = Cluster(shared)
    unpinned.settle()
    pods, images = cluster.uids(), cluster.images()
    incarnations = [each.incarnation for each in cluster.view().brokers]

    def follows(image: str) -> bool:
        running = unpinned.pods().values()
        return any(map(is_up, running)) and unpinned.images() == {image}

    # Both ways, so that one of the two differs from the image that is pinned.
    for image in (NEXT_IMAGE, CURRENT_IMAGE):
        with scenario.step(f"the operator to {image}"):
            operator.upgrade(image)
            assert operator.pod()["spec"]["containers"][0]["image"] == image
            eventually(lambda image=image: follows(image))
            unpinned.settle()
            cluster.settle()
        assert (cluster.uids(), cluster.images()) == (pods, images)
        assert [each.incarnation for each in cluster.view().brokers] == incarnations
    shared.kubectl("delete", "streamcluster/demo")


def passes(requests: list[Manifest]) -> Counter[tuple[str, str]]:
    """A pass begins by reading its resource."""
    read = (each.get("objectRef", {}) for each in requests if each["verb"] == "get")
    return Counter(
        (each["namespace"], each["name"])
        for each in read
        if each.get("resource") == "streamclusters"
    )


def resyncs(requests: list[Manifest]) -> int:
    listed = (each["objectRef"]["resource"] for each in requests if each["verb"] == "list")
    return sum(resource == "streamclusters" for resource in listed)


def writes(requests: list[Manifest]) -> Counter[str]:
    return Counter(each["objectRef"]["resource"] for each in requests if each["verb"] not in READS)


def test_an_idle_operator_writes_nothing_and_stays_small(
    cluster: Cluster, operator: Namespace, shared: Namespace, report
) -> None:
    process = Operator(operator)
    process.await_acting()
    cluster.settle()
    pod, start = process.pod()["status"]["containerStatuses"], len(process.requests())
    storage = {"className": cluster.namespace.name}
    nowhere = example("cluster", storage=storage, nodeSelector={"e2e.streamcluster.io/none": "x"})
    shared.apply(*(named(nowhere, f"idle-{n}") for n in range(CLUSTERS - 1)))

    def all_wait_for_nodes() -> None:
        for each in shared.get("streamclusters")["items"]:
            conditions = each.get("status", {}).get("conditions", ())
            assert any(c["type"] == "Ready" and c["reason"] == "Unschedulable" for c in conditions)
        pods = shared.brokers()
        assert len(pods) == 3 * (CLUSTERS - 1)
        assert all(each["status"].get("conditions") for each in pods)

    def after_resyncs(count: int) -> list[Manifest]:
        first = len(process.requests())
        eventually(lambda: resyncs(process.requests()[first:]) >= count, CHANGE_SECONDS)
        return process.requests()[first:]

    eventually(all_wait_for_nodes, CHANGE_SECONDS)
    after_resyncs(2)  # so one whole round has seen them as they now stay
    assert writes(process.requests()[start:])["statefulsets"] >= CLUSTERS - 1

    revision = cluster.view().revision
    idle = after_resyncs(RESYNCS + 1)
    written, memory = writes(idle), process.memory_mib()
    report(f"{CLUSTERS} clusters of 3 brokers: 1 runs, and {CLUSTERS - 1} wait for nodes")
    report(
        f"from {idle[0]['stageTimestamp'][11:19]} to {idle[-1]['stageTimestamp'][11:19]}: "
        f"{passes(idle).total()} passes, {len(idle)} requests, of which writes: {dict(written)}"
    )
    report(f"resident memory {memory['VmRSS']:.0f} MiB, at its peak {memory['VmHWM']:.0f} MiB")
    assert len(passes(idle)) == CLUSTERS and min(passes(idle).values()) >= RESYNCS
    assert list(written) == ["leases"]
    assert cluster.view().revision == revision
    assert process.pod()["status"]["containerStatuses"] == pod
    assert memory["VmHWM"] < 200
