from functools import partial

import pytest

from tests.simulation.scene import Scene


@pytest.fixture(params=range(3), ids="seed {}".format)
def stage(request):
    """Makes a `Scene`. The seed varies the order of events within a scenario."""
    return partial(Scene, request.param)


@pytest.fixture
def scene(stage):
    return stage()
