"""The names of a log's folder and files."""

import re

from streamcluster_broker.storage.segment import Segment

CHECKPOINT = "checkpoint"
DELETED = ".deleted"

_FOLDER = re.compile(r"((?:[0-9a-f]{2})+)-(0|[1-9][0-9]*)")
_SEGMENT_FILE = re.compile(r"([0-9]{20})-(0|[1-9][0-9]*)\.(log|index|tmp)")
_OUTCOMES_FILE = re.compile(r"[0-9]{20}\.txn")


def folder_name(topic_id: bytes, partition: int) -> str:
    return f"{topic_id.hex()}-{partition}"


def parse_folder_name(name: str) -> tuple[bytes, int] | None:
    match = _FOLDER.fullmatch(name)
    return (bytes.fromhex(match[1]), int(match[2])) if match else None


def parse_segment_name(name: str) -> tuple[int, int, str] | None:
    """Base offset, serial number and kind of file."""
    match = _SEGMENT_FILE.fullmatch(name)
    return (int(match[1]), int(match[2]), match[3]) if match else None


def data_path(folder: str, segment: Segment) -> str:
    return f"{folder}/{segment.stem}.log"


def index_path(folder: str, segment: Segment) -> str:
    return f"{folder}/{segment.stem}.index"


def outcomes_name(first_marker: int) -> str:
    return f"{first_marker:020d}.txn"


def is_outcomes_name(name: str) -> bool:
    return _OUTCOMES_FILE.fullmatch(name) is not None


def draft_path(folder: str, segment: Segment) -> str:
    return f"{folder}/{segment.stem}.tmp"
