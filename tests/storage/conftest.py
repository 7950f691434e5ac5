import pytest

from tests.storage.disk import FaultyDisk
from tests.storage.rig import Rig


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path, FaultyDisk())
    yield rig
    rig.disk.kill_process()
