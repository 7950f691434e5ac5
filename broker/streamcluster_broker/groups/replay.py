"""Reads one partition of the offsets topic back into its groups and offsets."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from streamcluster_broker.groups.fields import INT16, Reader, UnreadableError
from streamcluster_broker.groups.offset_records import read_offset_key, read_offset_value
from streamcluster_broker.groups.offsets import OffsetTable
from streamcluster_broker.groups.table import GroupTable
from streamcluster_wire.batch import check_crc, read_header
from streamcluster_wire.errors import BatchError
from streamcluster_wire.records import Record, read_records

log = logging.getLogger(__name__)

_NO_PRODUCER = -1


class Replay:
    def __init__(
        self, index: int, groups: GroupTable, offsets: OffsetTable, high_watermark: int
    ) -> None:
        self.damaged = False
        # The groups that a record or marker from the high watermark on has changed.
        self.unsettled: set[str] = set()
        self._index = index
        self._groups = groups
        self._offsets = offsets
        self._high_watermark = high_watermark

    def consume(self, run: bytes) -> None:
        if self.damaged:
            return
        view = memoryview(run)
        plain_from = position = 0
        try:
            while position < len(view):
                info = read_header(view, position)
                end = position + info.size
                if info.is_transactional:
                    self._take_records(read_records(view[plain_from:position]), _NO_PRODUCER)
                    self._take_transactional(view[position:end])
                    plain_from = end
                position = end
            self._take_records(read_records(view[plain_from:]), _NO_PRODUCER)
        except BatchError as error:
            log.error("offsets partition %d holds a damaged batch: %s", self._index, error)
            self.damaged = True

    def _take_transactional(self, batch: memoryview) -> None:
        info = check_crc(batch)
        if not info.is_control:
            self._take_records(read_records(batch), info.producer_id)
        elif info.is_marker:
            if info.base_offset >= self._high_watermark:
                self.unsettled.update(self._offsets.pending.groups_of(info.producer_id))
            self._offsets.end_transaction(info.producer_id, info.is_commit)

    def _take_records(self, records: list[Record], producer_id: int) -> None:
        if records and records[-1].offset >= self._high_watermark:
            self._unsettle(r.key for r in records if r.offset >= self._high_watermark)
        # Most of a log is old commits of the same few keys, which need no decoding.
        for key, value in {record.key: record.value for record in records}.items():
            try:
                self._take(key or b"", value, producer_id)
            except UnreadableError as error:
                log.warning("offsets partition %d: skipped a record: %s", self._index, error)

    def _take(self, key: bytes, value: bytes | None, producer_id: int) -> None:
        if (found := read_offset_key(key)) is None:
            self._groups.replay(key, value)
            return
        where = found.topic, found.partition
        if value is None:
            self._offsets.apply(found.group_id, where, None)
        elif producer_id == _NO_PRODUCER:
            self._offsets.apply(found.group_id, where, read_offset_value(value))
        else:
            self._offsets.pending.add(producer_id, found.group_id, where, read_offset_value(value))

    def _unsettle(self, keys: Iterable[bytes | None]) -> None:
        for key in set(keys):
            # Every key begins with its type and its group.
            with suppress(UnreadableError):
                reader = Reader(key or b"")
                reader.number(INT16)
                self.unsettled.add(reader.string())
