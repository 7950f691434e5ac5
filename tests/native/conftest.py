from functools import partial

import pytest

from tests.fetching.stage import Stage


@pytest.fixture
def make_stage():
    return partial(Stage, 0)


@pytest.fixture
def stage(make_stage):
    return make_stage()
