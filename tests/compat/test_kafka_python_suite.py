"""kafka-python's own integration tests, from its source package at the installed version."""

import os
import subprocess
import sys
import tarfile
from importlib.metadata import version
from xml.etree import ElementTree

import pytest

from tests.compat.builds import run
from tests.compat.target import target_cluster
from tools import kafka
from tools.cache import cached

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

# The other files start brokers of their own, with TLS or SASL.
FILES = [
    f"test/integration/test_{part}_integration.py" for part in ("admin", "consumer", "producer")
]
# Apache Kafka fails this one too, unless it is given an authorizer.
FAIL_ON_KAFKA = {"test_create_describe_delete_acls": "SecurityDisabledError"}
PASS_ON_KAFKA = 54
# One expects a topic's only replica on the first broker, and one all partitions in a single poll.
FOR_ONE_BROKER = {"test_alter_replica_log_dirs", "test_delete_records"}
# What the tests expect of their broker.
CONFIG = {"num.partitions": 4, "group.min.session.timeout.ms": 1000}
# The package lacks these. With a cluster that is running already, a service has nothing to do.
LEFT_OUT = {"__init__.py": "", "service.py": "ExternalService = SpawnedService = lambda *_: None\n"}


def fetch(folder):
    wanted = f"kafka-python=={version('kafka-python')}"
    options = ["--quiet", "--no-deps", "--no-binary", "kafka-python", "--no-build-isolation"]
    run([sys.executable, "-m", "pip", "download", *options, "--dest", folder, wanted])
    (package,) = folder.glob("*.tar.gz")
    with tarfile.open(package) as archive:
        archive.extractall(folder, filter="data")
    (tests,) = folder.glob("*/test")
    for name, text in LEFT_OUT.items():
        (tests / name).write_text(text)


def run_suite(folder, brokers):
    """The names of the tests that passed, and the message of each that failed."""
    (source,) = cached(f"kafka-python-{version('kafka-python')}", fetch).glob("*/")
    report = folder / "report.xml"
    command = [sys.executable, "-m", "pytest", *FILES, f"--junitxml={report}"]
    command += ["-p", "no:cacheprovider", "--log-level=WARNING", "--tb=short"]
    with target_cluster(folder, brokers, config=CONFIG) as bootstrap:
        environment = {
            **os.environ,
            "KAFKA_URI": f"kafka://{bootstrap.split(',')[0]}",
            "KAFKA_VERSION": kafka.VERSION,
            "KAFKA_ROOT": str(folder),
        }
        subprocess.run(command, cwd=source, env=environment, check=False)
    cases = list(ElementTree.parse(report).iter("testcase"))
    failures = {
        case.get("name"): outcome.get("message")
        for case in cases
        for outcome in case
        if outcome.tag in ("failure", "error")
    }
    return {case.get("name") for case in cases if len(case) == 0}, failures


@pytest.mark.parametrize("brokers", [1, 3])
def test_only_those_fail_that_fail_on_kafka(tmp_path, brokers):
    passed, failures = run_suite(tmp_path, brokers)
    by_chance = FOR_ONE_BROKER if brokers > 1 else set()
    assert failures.keys() - by_chance == FAIL_ON_KAFKA.keys()
    for name, cause in FAIL_ON_KAFKA.items():
        assert cause in failures[name]
    assert len(passed | by_chance) == PASS_ON_KAFKA
