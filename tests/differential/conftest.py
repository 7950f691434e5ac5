import pytest

from tests.differential.sides import kafka_side, our_side
from tests.harness.tools import require


@pytest.fixture(scope="session", autouse=True)
def java():
    require("java", "mvn")


@pytest.fixture(
    scope="session",
    params=[
        pytest.param(1, id="1-broker"),
        pytest.param(3, id="3-brokers", marks=pytest.mark.long),
    ],
)
def sides(request, tmp_path_factory):
    """Kafka and StreamCluster, with as many brokers each."""
    with (
        kafka_side(tmp_path_factory.mktemp("kafka"), request.param) as kafka,
        our_side(tmp_path_factory.mktemp("ours"), request.param) as ours,
    ):
        yield kafka, ours
