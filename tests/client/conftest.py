import pytest

pytest.register_assert_rewrite("tests.client.scenarios")


@pytest.fixture
def bootstrap(cluster):
    return cluster.bootstrap
