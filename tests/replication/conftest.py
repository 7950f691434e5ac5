import pytest

from tests.harness.cluster import SHARD_COUNTS, LocalCluster


@pytest.fixture(params=SHARD_COUNTS)
def own_cluster(request, tmp_path):
    """A cluster that the test may break."""
    with LocalCluster(tmp_path, shards=request.param) as cluster:
        yield cluster.start_all()
