"""The parts of `make studies` on which the truth of its tables rests."""

import random
import subprocess
import sys

import pytest

from tools.studies.altered_writes import altered
from tools.studies.errors import StudyError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the studies need Linux")

FLUSH_NOTHING = """
from streamcluster_broker.storage.files import OsFileSystem
OsFileSystem().sync(-1)
"""


@pytest.mark.parametrize("queued", [False, True])
def test_direct_appends_of_any_size_reach_the_file(tmp_path, queued):
    from tools.studies.direct import DirectAppender

    chance, written, path = random.Random(1), bytearray(), tmp_path / "segment"
    with path.open("wb") as file:
        try:
            appender = DirectAppender(file.fileno(), queued)
        except OSError as error:
            pytest.skip(f"this system refuses O_DIRECT or io_uring: {error}")
        for number, size in enumerate([1, 4095, 4096, 3 << 20, *[70_001] * 30, 5]):
            data = chance.randbytes(size)
            while data:
                taken = appender.append(data, len(written))
                written += data[:taken]
                data = data[taken:]
            if number % 12 == 0:
                appender.settle()
                assert path.read_bytes() == written
        with pytest.raises(OSError, match="not an append"):
            appender.append(b"again", 0)
        appender.close()
    assert path.read_bytes() == written


def test_an_alteration_reaches_only_the_processes_of_its_block(tmp_path):
    command = [sys.executable, "-P", "-c", FLUSH_NOTHING]
    with altered("unflushed", tmp_path):
        subprocess.run(command, check=True)
    assert subprocess.run(command, capture_output=True, check=False).returncode


def test_an_alteration_that_changed_no_write_is_an_error(tmp_path):
    with pytest.raises(StudyError, match="direct"), altered("direct", tmp_path):
        subprocess.run([sys.executable, "-c", "pass"], check=True)
