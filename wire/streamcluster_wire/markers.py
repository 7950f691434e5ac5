"""The control batch that ends a transaction in one partition."""

import struct

from streamcluster_wire.batch import stamp_transactional
from streamcluster_wire.records import build_batch

# Each begins with a version, which is 0.
_KEY = struct.Struct(">xxh")  # 1 to commit, 0 to abort
_VALUE = struct.Struct(">xxi")  # the coordinator's epoch


def build_marker(
    producer_id: int, producer_epoch: int, commit: bool, coordinator_epoch: int, timestamp_ms: int
) -> bytearray:
    record = _KEY.pack(commit), _VALUE.pack(coordinator_epoch)
    batch = build_batch(
        [record], timestamp_ms, producer_id=producer_id, producer_epoch=producer_epoch
    )
    stamp_transactional(batch, control=True)
    return batch
