import pytest

from streamcluster_wire.errors import ErrorCode
from tests.harness.cluster import wait_until
from tests.harness.requests import fetch_request, list_offsets_request, produce_request


class Partition:
    """Partition 0 of a new topic, and a connection to its leader."""

    def __init__(self, cluster, name, partitions=1, **config):
        config = {key.replace("_", "."): value for key, value in config.items()}
        self.name = name
        self.topic_id = cluster.create_topic(name, partitions, config=config)
        self.node = cluster.leader(name)
        self.client = cluster.connect(self.node)
        wait_until(lambda: self.offset_at(-1).error_code == ErrorCode.NONE, "the log to open")

    def produce_request(self, batch, **options):
        return produce_request(self.name, self.topic_id, {0: batch}, **options)

    def produce(self, batch, version=None, **options):
        response = self.client.call(self.produce_request(batch, **options), version)
        return response.responses[0].partition_responses[0]

    def fetch_request(self, offset, **options):
        return fetch_request(self.name, self.topic_id, {0: offset}, **options)

    def fetch(self, offset, version=None, **options):
        response = self.client.call(self.fetch_request(offset, **options), version)
        return response.responses[0].partitions[0]

    def offset_at(self, timestamp):
        request = list_offsets_request(self.name, 0, timestamp)
        return self.client.call(request).topics[0].partitions[0]


@pytest.fixture
def make_partition(cluster, topic):
    made = []

    def make(**options):
        made.append(Partition(cluster, topic, **options))
        return made[-1]

    yield make
    for partition in made:
        partition.client.close()


@pytest.fixture
def partition(make_partition):
    return make_partition()
