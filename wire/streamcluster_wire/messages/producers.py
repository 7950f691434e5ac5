"""Identities for producers, and what a partition knows of them."""

from typing import Annotated

from streamcluster_wire.message import (
    Int16,
    Int32,
    Int64,
    Message,
    Since,
)


class InitProducerIdRequest(Message):
    transactional_id: str | None = ""
    transaction_timeout_ms: Int32 = 0
    producer_id: Annotated[Int64, Since(3)] = -1
    producer_epoch: Annotated[Int16, Since(3)] = -1


class InitProducerIdResponse(Message):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    producer_id: Int64 = -1
    producer_epoch: Int16 = 0


class DescribeProducersTopic(Message):
    name: str = ""
    partition_indexes: list[Int32] = []


class DescribeProducersRequest(Message):
    topics: list[DescribeProducersTopic] = []


class ActiveProducer(Message):
    producer_id: Int64 = 0
    producer_epoch: Int32 = 0
    last_sequence: Int32 = -1
    last_timestamp: Int64 = -1
    coordinator_epoch: Int32 = 0
    current_txn_start_offset: Int64 = -1


class PartitionProducers(Message):
    partition_index: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    active_producers: list[ActiveProducer] = []


class TopicProducers(Message):
    name: str = ""
    partitions: list[PartitionProducers] = []


class DescribeProducersResponse(Message):
    throttle_time_ms: Int32 = 0
    topics: list[TopicProducers] = []
