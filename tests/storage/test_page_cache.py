"""What the real system says is in memory."""

import os

import pytest

from streamcluster_broker.storage.files import OsFileSystem

MIB = 1 << 20


@pytest.fixture
def sparse(tmp_path):
    """12 MiB, of which the middle third was never written or read, and so is not in memory."""
    files = OsFileSystem()
    fd = files.open(str(tmp_path / "segment"), create=True)
    for position in (0, 8 * MIB):
        os.pwrite(fd, bytes(4 * MIB), position)
    yield files, fd
    files.close(fd)


def test_holes_are_found_without_filling_them_or_else_not_told(sparse):
    files, fd = sparse
    for _ in range(2):
        holes = files.holes(fd, 100, 12 * MIB)
        if holes is None:  # before Linux 6.5
            assert files.holes(fd, 0, MIB) is None
            return
        assert 4 * MIB - (256 << 10) < holes[0][0] <= 4 * MIB
        assert 8 * MIB <= holes[-1][1] < 8 * MIB + (256 << 10)
        assert [end for _, end in holes[:-1]] == [start for start, _ in holes[1:]]
        assert files.is_cached(fd, 4 * MIB - 10, 4 * MIB + 1) is False
        assert files.pread_cached(fd, 10, 6 * MIB) is None
    assert files.holes(fd, 1, 4 * MIB) == files.holes(fd, 5, 5) == []


def test_a_file_that_was_cut_within_a_page_is_not_cached(sparse):
    files, fd = sparse
    assert files.is_cached(fd, 9 * MIB, 12 * MIB) is not False
    files.truncate(fd, 12 * MIB - 1)
    assert not files.is_cached(fd, 9 * MIB, 12 * MIB)


def test_the_first_question_may_be_about_a_hole(sparse):
    files, fd = sparse
    files.sync(fd)
    hole = 5 * MIB, 6 * MIB
    first = files.holes(fd, *hole)
    assert first == ([hole] if files.holes(fd, 0, MIB) is not None else None)
