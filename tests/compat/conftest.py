"""One cluster for every test here.

COMPAT_TARGET=kafka runs the same tests on Apache Kafka, to show that they expect what it does.
"""

from contextlib import ExitStack
from functools import cache

import pytest

pytest.register_assert_rewrite(
    "tests.compat.builds", "tests.compat.clients", "tests.compat.programs"
)

from tests.compat import builds  # noqa: E402
from tests.compat.clients import CLIENTS  # noqa: E402
from tests.compat.programs import Programs, Servant  # noqa: E402
from tests.compat.target import ON_KAFKA, target_cluster  # noqa: E402
from tests.groups.admin import Admin  # noqa: E402


@pytest.fixture(scope="session")
def bootstrap(tmp_path_factory):
    with target_cluster(tmp_path_factory.mktemp("cluster"), shards=2) as address:
        yield address


@pytest.fixture(scope="session")
def tool_host():
    with Servant(builds.java("ToolHost")) as host:
        yield host


@pytest.fixture(scope="session")
def client_named(bootstrap):
    """Each client starts once, when a test first asks for it."""
    with ExitStack() as started:
        yield cache(lambda name: started.enter_context(CLIENTS[name](bootstrap)))


@pytest.fixture
def programs(bootstrap, tool_host):
    return Programs(bootstrap, tool_host)


@pytest.fixture
def admin(bootstrap):
    return Admin(bootstrap)


@pytest.fixture
def streamcluster_only():
    if ON_KAFKA:
        pytest.skip("Apache Kafka differs here")
