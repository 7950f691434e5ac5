"""Decides how much of a log's beginning has had its time."""

from streamcluster_broker.storage.config import LogConfig
from streamcluster_broker.storage.segment import Segment


def retained_from(
    segments: list[Segment], size: int, high_watermark: int, config: LogConfig, now_ms: int
) -> int:
    """The offset of the first segment to keep, or the log's end if there is none."""
    offset = segments[0].base_offset
    if not config.delete:
        return offset
    for segment in segments:
        too_old = 0 <= config.retention_ms < now_ms - segment.newest_ms
        too_much = 0 <= config.retention_bytes <= size - segment.size
        if segment.end_offset > high_watermark or not (too_old or too_much):
            break
        size -= segment.size
        offset = segment.end_offset
    return offset
