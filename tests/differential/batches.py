"""Record batches, written and read by kafka-python."""

from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

SOME_TIME_MS = 1_700_000_000_000
NO_PRODUCER = (-1, -1, -1)
ZSTD = 4


def batch(records, codec=0, producer=NO_PRODUCER, transactional=False):
    """From (timestamp, key, value). `producer` is its id, its epoch and the first sequence."""
    builder = DefaultRecordBatchBuilder(2, codec, transactional, *producer, batch_size=2**30)
    for offset, (timestamp, key, value) in enumerate(records):
        # The builder leaves a batch plain unless compression pays.
        builder.append(offset, timestamp, key, value, [("padding", bytes(200 if codec else 2))])
    return bytes(builder.build())


def random_records(chance, count=None):
    return [
        (
            SOME_TIME_MS + chance.randrange(1000),
            b"key %d" % chance.randrange(5),
            chance.choice([None, b"", chance.randbytes(chance.randrange(60))]),
        )
        for _ in range(count or chance.randint(1, 4))
    ]


def read_batches(data):
    """As a client would: a batch that the fetch's limit cut short is left for the next fetch."""
    batches = []
    while len(data) >= 12 and len(data) >= (size := 12 + int.from_bytes(data[8:12])):
        one, data = DefaultRecordBatch(data[:size]), data[size:]
        batches.append(
            {
                "base_offset": one.base_offset,
                "size": size,
                "leader_epoch": one.leader_epoch,
                "has_valid_crc": one.validate_crc(),
                "attributes": one.attributes,
                "last_offset_delta": one.last_offset_delta,
                "max_timestamp": one.max_timestamp,
                "producer_id": one.producer_id,
                "producer_epoch": one.producer_epoch,
                "base_sequence": one.base_sequence,
                "contents": [
                    {
                        "offset": record.offset,
                        "timestamp": record.timestamp,
                        "data": (record.key, record.value, record.headers),
                    }
                    for record in one
                ],
            }
        )
    return batches
