from datetime import UTC, datetime

import pytest

from streamcluster_operator.benchmark.turns import still_loading, targets_of, waiting_ahead

NOW = datetime(2026, 1, 1, 0, 10, tzinfo=UTC)


def benchmark(
    name: str, second: int = 0, version: int = 1, namespace: str = "shop", **fields: dict
) -> dict:
    metadata = {
        "name": name,
        "namespace": namespace,
        "uid": f"{namespace}/{name}",
        "resourceVersion": str(version),
        "creationTimestamp": f"2026-01-01T00:00:{second:02}Z",
    }
    return {"metadata": metadata, "spec": {"cluster": "demo"}} | fields


def pod(phase: str, cluster: str = "demo", **metadata: str) -> dict:
    (target,) = targets_of({"cluster": cluster}, "shop")
    ours = {
        "name": "other-x",
        "namespace": "shop",
        "labels": {"streamcluster.io/benchmark": "other"},
        "annotations": {"streamcluster.io/targets": target},
    }
    return {"metadata": ours | metadata, "status": {"phase": phase}}


def job(*, suspend: bool = False, ended: bool = False) -> dict:
    return {
        "metadata": pod("")["metadata"],
        "spec": {"suspend": suspend, "template": pod("")},
        "status": {"conditions": [{"type": "Failed", "status": str(ended)}]},
    }


def test_each_waits_for_the_one_made_before_it_even_in_the_same_second() -> None:
    made = [
        benchmark("z", version=99, status={"phase": "Running", "ticket": 8}),
        benchmark("y", version=9),
        benchmark("x", version=10),
        benchmark("a", second=1, version=11),
    ]
    assert [waiting_ahead(each, made) for each in made] == [None, "z", "y", "x"]


def test_the_ended_and_those_on_other_clusters_are_not_ahead() -> None:
    others = [
        benchmark("ended", status={"phase": "Failed"}),
        benchmark("elsewhere", spec={"cluster": "other"}),
        benchmark("namesake", namespace="lab"),
        benchmark("disk", spec={"preset": "disk"}),
    ]
    assert waiting_ahead(benchmark("late", second=1), others) is None
    assert waiting_ahead(benchmark("late", second=1, spec={"preset": "disk"}), others) is None


@pytest.mark.parametrize(
    ("servers", "namespace", "ahead"),
    [
        ("demo-bootstrap", "shop", "first"),
        ("demo-bootstrap.shop.svc:9092", "lab", "shop/first"),
        ("kafka:9092, DEMO-1.shop.svc.cluster.local.", "lab", "shop/first"),
        ("demo-bootstrap:9092", "lab", None),
        ("demo-bootstrap:port", "shop", None),
    ],
)
def test_a_cluster_is_known_by_any_of_its_names(servers: str, namespace: str, ahead: str) -> None:
    late = benchmark("late", 1, namespace=namespace, spec={"bootstrapServers": servers})
    assert waiting_ahead(late, [benchmark("first")]) == ahead


def test_address_lists_that_overlap_are_one_cluster() -> None:
    def on(name: str, second: int, servers: str) -> dict:
        return benchmark(name, second, spec={"bootstrapServers": servers})

    first = [on("first", 0, "a.example.com:9092,b.example.com:9092")]
    assert waiting_ahead(on("late", 1, "b.example.com"), first) == "first"
    assert waiting_ahead(on("late", 1, "b.example.com:9093"), first) is None


@pytest.mark.parametrize(
    ("jobs", "pods", "holder"),
    [
        ([job()], [], "other"),
        ([job(suspend=True), job(ended=True)], [pod("Failed"), pod("Running", "far")], None),
        ([], [pod("Running", deletionTimestamp="2026-01-01T00:10:20Z")], "other"),
        ([], [pod("Running", deletionTimestamp="2026-01-01T00:05:00Z")], None),
    ],
)
def test_a_cluster_is_taken_while_anything_may_load_it(jobs: list, pods: list, holder: str) -> None:
    assert still_loading(benchmark("mine"), jobs, pods, NOW) == holder
