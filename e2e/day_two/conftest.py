import secrets
import time
from collections.abc import Callable, Iterator

import pytest

from e2e.day_two.cluster import CURRENT_IMAGE, PARTITIONS, Cluster
from e2e.day_two.operator_pod import SYSTEM_NODE, Operator, values_for
from e2e.day_two.scenario import Archive, Scenario, acknowledged
from e2e.kube import Manifest, Namespace, example, run
from e2e.nodes import new_disk, offer
from tests.harness.load import Load

# One record for each partition ten times a second, so no stall reads shorter than 0.1 s.
TICK_SECONDS = 0.1
RECORDS_A_SECOND = round(PARTITIONS / TICK_SECONDS)


@pytest.fixture(scope="session")
def chart_values() -> Manifest:
    return values_for(CURRENT_IMAGE)


@pytest.fixture(scope="session")
def cluster(operator: Namespace) -> Cluster:
    """Three brokers that share neither a node nor a zone, and no spare volume."""
    namespace = Namespace(f"e2e-{secrets.token_hex(3)}").create()
    nodes = run("kubectl", "get", "nodes", "--output=jsonpath={.items[*].metadata.name}").split()
    storage = offer(namespace, [new_disk(node) for node in nodes if node != SYSTEM_NODE])
    namespace.apply(example("cluster", image=CURRENT_IMAGE, storage=storage))
    made = Cluster(namespace)
    made.settle()
    assert len({each.rack for each in made.view().brokers} - {None}) == 3
    return made


@pytest.fixture(scope="session")
def archive(cluster: Cluster) -> Archive:
    cluster.create_topic("archive")
    return Archive(cluster, "archive", mebibytes=32)


@pytest.fixture
def namespace(cluster: Cluster) -> Namespace:
    return cluster.namespace


@pytest.fixture
def report(record_property) -> Callable[[str], None]:
    """Takes a line for the summary."""
    return lambda line: record_property("figure", line)


@pytest.fixture
def scenario(
    cluster: Cluster, operator: Namespace, namespace: Namespace, archive: Archive, report
) -> Iterator[Scenario]:
    """Starts the load. Once the test has ended, the history checker judges it."""
    run("kubectl", "uncordon", "--selector=kubernetes.io/hostname")  # after a failed scenario
    process = Operator(operator)
    process.renew()
    cluster.settle()
    topic = f"load-{secrets.token_hex(3)}"
    cluster.create_topic(topic)
    load = Load(
        cluster.bootstrap, topic, PARTITIONS, rate=RECORDS_A_SECOND, tick_seconds=TICK_SECONDS
    )
    with load:
        load.wait_for_progress()
        began, scenario = time.monotonic(), Scenario(cluster, process, load)
        yield scenario
        for step in scenario.steps:
            report(step)
        seconds = time.monotonic() - began
        load.check()
    archive.check()
    assert not load.history.failed and not load.history.unknown
    for broker, pod in cluster.pods().items():
        containers = pod["status"].get("containerStatuses", ())
        assert not any(each["restartCount"] for each in containers), f"{broker} has crashed"
    report(
        f"in all: {acknowledged(load):,} records in {seconds:.0f} s, none lost, duplicated or "
        f"failed; operator killed {process.kills} time(s)"
    )


def pytest_terminal_summary(terminalreporter) -> None:
    terminalreporter.section("figures")
    reports = (*terminalreporter.getreports(""), *terminalreporter.getreports("error"))
    for each in reports:
        if each.when == "teardown":
            terminalreporter.line(each.head_line)
            for _, line in each.user_properties:
                terminalreporter.line(f"  {line}")
