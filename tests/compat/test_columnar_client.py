"""The columnar client against Apache Kafka."""

import pytest

pytest.register_assert_rewrite("tests.client.scenarios")

from streamcluster_client import KafkaError, Producer  # noqa: E402
from tests.client.scenarios import Scenarios  # noqa: E402
from tests.compat.target import apache_kafka  # noqa: E402


@pytest.fixture(scope="module")
def bootstrap():
    with apache_kafka() as cluster:
        yield cluster.bootstrap


@pytest.mark.timeout(400)
class TestApacheKafka(Scenarios):
    pass


@pytest.mark.timeout(400)
async def test_it_lacks_the_native_protocol_and_the_client_says_so(bootstrap):
    with pytest.raises(KafkaError, match="does not speak the native protocol"):
        await Producer(bootstrap, protocol="native").start()
