import pytest

from tests.coordinator.rig import Rig


@pytest.fixture
def rig():
    return Rig()


@pytest.fixture
def producer(rig):
    return rig.producer()
