"""The drivers and ways in that `tests/bench/test_secured_runs.py` leaves out."""

import os

import pytest

from tests.bench.test_secured_runs import check_run, site  # noqa: F401
from tests.harness.tools import require
from tools.kafka import classpath


@pytest.mark.long
@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    ("listener", "driver"),
    [
        ("sha512", "kafka-perf"),
        ("mutual", "kafka-perf"),
        ("sha512", "librdkafka"),
        ("mutual", "librdkafka"),
        ("password", "aiokafka"),
        ("sha512", "aiokafka-batch"),
    ],
)
def test_a_run(site, tmp_path, listener, driver):  # noqa: F811
    require("java", "mvn")
    check_run(site, tmp_path, listener, driver, os.environ | {"KAFKA_CLASSPATH": classpath()})
