"""The jobs that bring part of a segment into memory and check it. All here blocks."""

from contextlib import suppress
from typing import NamedTuple

from streamcluster_broker.storage.checker import Checker, blocks_around
from streamcluster_broker.storage.ranges import Ranges
from streamcluster_broker.storage.scan import BadBlockError
from streamcluster_broker.storage.segment import Segment


class Survey(NamedTuple):
    """What a job found between two positions of a segment."""

    start: int
    end: int
    damage: list[BadBlockError]
    index_was_sound: bool
    was_cold: bool = False
    # The file system cannot tell what is cached, so what was just read must be presumed to be.
    is_blind: bool = False
    fetched_bytes: int = 0


def survey(offset: int, max_bytes: int, checker: Checker, segment: Segment) -> Survey:
    """Load the index and check all that a read could touch."""
    sound = checker.load_index(segment)
    start, end = blocks_around(segment, offset, max_bytes)
    return Survey(start, end, list(checker.damage(segment, start, end)), sound)


def warm_segment(
    offset: int, max_bytes: int, unchecked: Ranges, checker: Checker, segment: Segment
) -> Survey:
    """Like `survey`, but spares what is both checked and cached."""
    files = checker.files
    sound = checker.load_index(segment)
    start, end = blocks_around(segment, offset, max_bytes)
    if start == end:
        return Survey(start, end, [], sound)
    with suppress(FileNotFoundError), checker.open(segment) as fd:
        cold = not files.is_cached(fd, start, end)
        if not cold and unchecked.first_from(start) >= end:
            return Survey(start, end, [], sound)
        before = files.fetched_bytes()
        damage = list(checker.damage(segment, start, end))
        is_blind = files.is_cached(fd, start, start + 1) is None
        return Survey(start, end, damage, sound, cold, is_blind, files.fetched_bytes() - before)
    return Survey(start, end, list(checker.damage(segment, start, end)), sound, True, True)
