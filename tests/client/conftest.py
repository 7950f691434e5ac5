import pytest

pytest.register_assert_rewrite("tests.client.scenarios", "tests.client.secured")


@pytest.fixture
def bootstrap(cluster):
    return cluster.bootstrap
