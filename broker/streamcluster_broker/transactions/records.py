"""The records of the transactions topic, in Kafka's format, so that its tools can read them."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

from streamcluster_broker.transactions.transaction import NOWHERE, State, Transaction, by_topic
from streamcluster_wire.codec import decoder, encoder
from streamcluster_wire.decoding import generate_decoder
from streamcluster_wire.encoding import generate_encoder
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.layout import lay_out
from streamcluster_wire.message import Int8, Int16, Int32, Int64, Message, Tag
from streamcluster_wire.messages.transactions import TransactionTopic
from streamcluster_wire.primitives import MAX_ITEMS, refuse_string

_KEY_VERSION = b"\0\0"
_VALUE_VERSION = b"\0\1"


class _Key(Message):
    transactional_id: str = ""


class _Value(Message):
    producer_id: Int64 = 0
    epoch: Int16 = 0
    timeout_ms: Int32 = 0
    state: Int8 = 0
    topics: list[TransactionTopic] | None = None
    updated_ms: Int64 = 0
    started_ms: Int64 = 0
    previous_producer_id: Annotated[Int64, Tag(0)] = -1
    next_producer_id: Annotated[Int64, Tag(1)] = -1
    version: Annotated[Int16, Tag(2)] = 0
    # Our own, which Kafka's tools pass over. With it a retry is still known after a failover.
    last_epoch: Annotated[Int16, Tag(100)] = -1


@cache
def _value_encoder() -> Callable[[_Value], list[Any]]:
    return generate_encoder("transaction record", lay_out(_Value, 1), True, refuse_string)


@cache
def _value_decoder() -> Callable[[memoryview, int], _Value]:
    return generate_decoder("transaction record", lay_out(_Value, 1), True, MAX_ITEMS)


def entry(transactional_id: str, transaction: Transaction | None) -> tuple[bytes, bytes | None]:
    key = b"".join([_KEY_VERSION, *encoder(_Key, 0)(_Key(transactional_id=transactional_id))])
    if transaction is None:
        return key, None
    topics = [
        TransactionTopic(topic=topic, partitions=indexes)
        for topic, indexes in by_topic(transaction.places).items()
    ]
    value = _Value(
        producer_id=transaction.producer_id,
        epoch=transaction.epoch,
        timeout_ms=transaction.timeout_ms,
        state=transaction.state,
        topics=None if transaction.state is State.EMPTY else topics,
        updated_ms=transaction.updated_ms,
        started_ms=transaction.started_ms,
        previous_producer_id=transaction.previous_producer_id,
        next_producer_id=transaction.next_producer_id,
        version=transaction.version,
        last_epoch=transaction.last_epoch,
    )
    return key, b"".join([_VALUE_VERSION, *_value_encoder()(value)])


def read_key(key: bytes) -> str:
    """Raises `MalformedError`."""
    if not key.startswith(_KEY_VERSION):
        raise MalformedError(f"a key has the unknown version {key[:2].hex()}")
    return decoder(_Key, 0)(memoryview(key), 2).transactional_id


def read_value(data: bytes) -> Transaction:
    """Raises `MalformedError`."""
    if not data.startswith(_VALUE_VERSION):
        raise MalformedError(f"a value has the unknown version {data[:2].hex()}")
    value = _value_decoder()(memoryview(data), 2)
    if not State.EMPTY <= value.state < State.DEAD:
        raise MalformedError(f"a transaction has the unknown state {value.state}")
    places = [(sys.intern(t.topic), index) for t in value.topics or () for index in t.partitions]
    return Transaction(
        producer_id=value.producer_id,
        epoch=value.epoch,
        timeout_ms=value.timeout_ms,
        state=State(value.state),
        places=frozenset(places) or NOWHERE,
        updated_ms=value.updated_ms,
        started_ms=value.started_ms,
        previous_producer_id=value.previous_producer_id,
        next_producer_id=value.next_producer_id,
        version=value.version,
        last_epoch=value.last_epoch,
    )
