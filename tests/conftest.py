"""Fixtures that every folder of tests may use."""

import itertools
import re
from collections.abc import Generator, Iterator

import pytest

pytest.register_assert_rewrite("tests.harness")

from tests.harness.cluster import SHARD_COUNTS, LocalCluster  # noqa: E402

# These need root, and run only when they are named: see `make faults`.
collect_ignore = ["faults"]

_topic_numbers = itertools.count()


@pytest.fixture(scope="session", params=SHARD_COUNTS)
def cluster(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[LocalCluster]:
    """Three running brokers that tests share: use your own topics, and stop no broker."""
    with LocalCluster(
        tmp_path_factory.mktemp("cluster"),
        shards=request.param,
        config={
            "group.initial.rebalance.delay.ms": 0,
            "group.consumer.heartbeat.interval.ms": 100,
            "group.consumer.assignment.interval.ms": 100,
            # No test of this cluster wants a failover, however loaded the machine is.
            "broker.session.timeout.ms": 20_000,
        },
    ) as brokers:
        yield brokers.start_all()


@pytest.fixture
def topic(request: pytest.FixtureRequest) -> str:
    """A topic name that no other test has. The topic is not created."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', request.node.originalname)[:60]}-{next(_topic_numbers)}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed:
        for brokers in LocalCluster.open_clusters:
            report.sections.append(("Broker logs", brokers.recent_logs()))
    return report
