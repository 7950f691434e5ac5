"""The columnar client against Apache Kafka."""

import pytest

pytest.register_assert_rewrite("tests.client.scenarios")

from tests.client.scenarios import Scenarios  # noqa: E402
from tests.compat.target import apache_kafka  # noqa: E402


@pytest.fixture(scope="module")
def bootstrap():
    with apache_kafka() as cluster:
        yield cluster.bootstrap


@pytest.mark.timeout(400)
class TestApacheKafka(Scenarios):
    pass
