"""One cluster for every test here.

COMPAT_TARGET=kafka runs the same tests on Apache Kafka, to show that they expect what it does.
"""

import os

import pytest

from tests.compat.programs import Programs
from tests.groups.admin import Admin
from tests.harness.cluster import LocalCluster
from tools.kafka import KafkaCluster

ON_KAFKA = os.environ.get("COMPAT_TARGET") == "kafka"
# Starting JVMs can starve a small machine, and no test here wants a failover.
CONFIG = {"broker.session.timeout.ms": 20_000}


@pytest.fixture(scope="session")
def bootstrap(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    if ON_KAFKA:
        with KafkaCluster(folder, config=CONFIG) as cluster:
            yield cluster.bootstrap
    else:
        with LocalCluster(folder, shards=2, config=CONFIG) as cluster:
            yield cluster.start_all().bootstrap


@pytest.fixture
def programs(bootstrap):
    return Programs(bootstrap)


@pytest.fixture
def admin(bootstrap):
    return Admin(bootstrap)


@pytest.fixture
def streamcluster_only():
    if ON_KAFKA:
        pytest.skip("Apache Kafka differs here")
