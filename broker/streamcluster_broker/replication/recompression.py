"""What a topic may ask of a batch's compression: one codec, and a bound on each record."""

from streamcluster_broker.config.topic import TopicConfig
from streamcluster_broker.storage.ranges import UNBOUNDED
from streamcluster_wire.batch import BatchInfo, read_header
from streamcluster_wire.errors import BatchError, ErrorCode
from streamcluster_wire.records import largest_record, recompress


def conformed(
    batch: memoryview, info: BatchInfo, config: TopicConfig
) -> tuple[memoryview, BatchInfo]:
    """A valid batch as the topic stores it. Raises `BatchError`."""
    most = config.max_record_bytes
    is_bounded = info.compression and most < config.max_decompressed_bytes
    if is_bounded and (size := largest_record(batch)) > most:
        reason = f"a record expands to {size} bytes, over max.decompressed.message.bytes, {most}"
        raise BatchError(ErrorCode.INVALID_RECORD, reason)
    if config.codec is None or config.codec == info.compression:
        return batch, info
    # A coordinator bounds its own batches, which many clients' writes share.
    limit = UNBOUNDED if config.log.internal else config.max_message_bytes
    stored = memoryview(recompress(batch, config.codec, limit))
    if len(stored) > limit:
        raise BatchError(
            ErrorCode.MESSAGE_TOO_LARGE,
            f"under the topic's compression.type a batch takes {len(stored)} bytes, "
            f"over max.message.bytes, {config.max_message_bytes}",
        )
    return stored, read_header(stored)
