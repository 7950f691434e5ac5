"""A topic's own codec, and its bound on what a record expands to."""

import pytest

from streamcluster_wire.batch import check_crc
from streamcluster_wire.compression import Compression
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.records import read_records
from tests.harness.replicas import wait_for_equal_logs
from tests.harness.requests import batch_of


@pytest.mark.parametrize(("name", "stored"), [("uncompressed", 0), ("gzip", 1), ("zstd", 4)])
def test_whatever_is_sent_is_stored_in_the_topics_codec(cluster, make_partition, name, stored):
    partition = make_partition(compression_type=name)
    for sent in Compression:
        producer = {"producer_id": 5, "producer_epoch": 0, "base_sequence": 2 * sent}
        batch = batch_of(b"a" * 1000, b"b", compression=sent, **producer)
        assert [partition.produce(batch).base_offset for _ in range(2)] == [2 * sent] * 2
        fetched = partition.fetch(2 * sent).records
        assert check_crc(fetched).compression == stored
        assert [record.value for record in read_records(fetched)] == [b"a" * 1000, b"b"]
    wait_for_equal_logs(cluster, partition.name)


@pytest.mark.parametrize(
    ("config", "error"),
    [
        ({"compression_type": "uncompressed", "max_message_bytes": 900}, "MESSAGE_TOO_LARGE"),
        ({"max_decompressed_message_bytes": 900}, "INVALID_RECORD"),
    ],
)
def test_a_batch_that_expands_too_far_is_refused(make_partition, config, error):
    partition = make_partition(**config)
    refused = partition.produce(batch_of(b"a" * 1000, compression=Compression.LZ4))
    assert refused.error_code == ErrorCode[error]
    assert partition.produce(batch_of(b"a" * 800, compression=Compression.LZ4)).base_offset == 0
