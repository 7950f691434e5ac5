import pytest

from tests.harness.cluster import LocalCluster


@pytest.fixture(params=[1, 2], ids=["1-shard", "2-shards"])
def own_cluster(request, tmp_path):
    """A cluster that the test may break."""
    with LocalCluster(tmp_path, shards=request.param) as cluster:
        yield cluster.start_all()
