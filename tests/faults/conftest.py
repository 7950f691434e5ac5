import pytest

from tests.faults import sandbox
from tests.faults.rig import Rig
from tests.harness.tools import missing


def pytest_addoption(parser):
    parser.addoption("--store-away", type=float, default=12, help="seconds without the store")


@pytest.fixture(autouse=True)
def in_sandbox():
    try:
        sandbox.enter()
    except sandbox.UnsuitableMachineError as error:
        missing(str(error))


@pytest.fixture
def rig(tmp_path):
    """Three running brokers of two shards, with default settings."""
    with Rig(tmp_path) as cluster:
        yield cluster.start_all()
