"""Guards of the requests that write, read and search logs."""

from __future__ import annotations

from streamcluster_broker.acl.authorizer import Key, Rights
from streamcluster_broker.acl.guards.parts import NOT_ALLOWED, Guards, Serve, adding, sift
from streamcluster_broker.api.call import Call
from streamcluster_wire.acl_codes import Operation, Resource
from streamcluster_wire.batch import read_header
from streamcluster_wire.errors import BatchError, ErrorCode
from streamcluster_wire.messages import offsets, produce, producers
from streamcluster_wire.messages.fetch import FetchRequest

_TOPIC = Resource.TOPIC
_WRITE_BIT = 1 << Operation.WRITE


def _produce(rights: Rights, call: Call, request: produce.ProduceRequest, serve: Serve) -> None:
    if request.transactional_id is None or rights.allows(
        Operation.WRITE, Resource.TRANSACTIONAL_ID, request.transactional_id
    ):
        known = rights.topics
        for topic in request.topic_data:
            if not known.get(topic.name or topic.topic_id, 0) & _WRITE_BIT:
                break
        else:
            serve(call, request)
            return
    of_all = _transaction_refusal(rights, request)
    refused = sift(
        request.topic_data,
        lambda t: of_all or rights.refusal(Operation.WRITE, _TOPIC, t.name or t.topic_id),
    )
    results = [
        produce.TopicProduceResponse(
            name=topic.name,
            topic_id=topic.topic_id,
            partition_responses=[
                produce.PartitionProduceResponse(index=data.index, error_code=code, base_offset=-1)
                for data in topic.partition_data
            ],
        )
        for topic, code in refused
    ]
    serve(adding(call, "responses", results), request)


def _transaction_refusal(rights: Rights, request: produce.ProduceRequest) -> int:
    """Without an id, the log itself refuses a transactional batch."""
    name = request.transactional_id
    if name is None or rights.allows(Operation.WRITE, Resource.TRANSACTIONAL_ID, name):
        return 0
    batches = (data.records for topic in request.topic_data for data in topic.partition_data)
    if any(map(_is_transactional, filter(None, batches))):
        return rights.refusal(Operation.WRITE, Resource.TRANSACTIONAL_ID, name)
    request.transactional_id = None
    return 0


def _is_transactional(batch: memoryview) -> bool:
    try:
        return read_header(batch).is_transactional
    except BatchError:
        return False


class _ReplicaPermit:
    """A fetch that claims to be a replica's may read every topic, or none. Implements `Permit`."""

    def __init__(self, rights: Rights) -> None:
        self._rights = rights

    @property
    def is_outdated(self) -> bool:
        return self._rights.is_outdated

    def may_read(self, topic: Key) -> bool:
        return self._rights.allows(Operation.CLUSTER_ACTION, Resource.CLUSTER)

    def read_refusal(self, topic: Key) -> int:
        refusal = self._rights.refusal(Operation.CLUSTER_ACTION, Resource.CLUSTER)
        return refusal and ErrorCode.TOPIC_AUTHORIZATION_FAILED

    def renewed(self) -> _ReplicaPermit:
        return _ReplicaPermit(self._rights.renewed())


def _fetch(rights: Rights, call: Call, request: FetchRequest, serve: Serve) -> None:
    """A session reads topics that its requests no longer name, so the handler asks as it goes."""
    is_replica = request.replica_id >= 0 or request.replica_state.replica_id >= 0
    serve(call, request, _ReplicaPermit(rights) if is_replica else rights)


def _list_offsets(
    rights: Rights, call: Call, request: offsets.ListOffsetsRequest, serve: Serve
) -> None:
    refused = sift(request.topics, lambda t: rights.refusal(Operation.DESCRIBE, _TOPIC, t.name))
    results = [
        offsets.ListOffsetsTopicResponse(
            name=topic.name,
            partitions=[
                offsets.ListOffsetsPartitionResponse(
                    partition_index=each.partition_index, error_code=code
                )
                for each in topic.partitions
            ],
        )
        for topic, code in refused
    ]
    serve(adding(call, "topics", results), request)


def _ends_of_epochs(
    rights: Rights, call: Call, request: offsets.OffsetForLeaderEpochRequest, serve: Serve
) -> None:
    if rights.allows(Operation.CLUSTER_ACTION, Resource.CLUSTER):
        serve(call, request)
        return
    refused = sift(request.topics, lambda t: rights.refusal(Operation.DESCRIBE, _TOPIC, t.topic))
    results = [
        offsets.OffsetForLeaderTopicResult(
            topic=topic.topic,
            partitions=[
                offsets.EpochEndOffset(partition=each.partition, error_code=code)
                for each in topic.partitions
            ],
        )
        for topic, code in refused
    ]
    serve(adding(call, "topics", results), request)


def _delete_records(
    rights: Rights, call: Call, request: offsets.DeleteRecordsRequest, serve: Serve
) -> None:
    refused = sift(request.topics, lambda t: rights.refusal(Operation.DELETE, _TOPIC, t.name))
    results = [
        offsets.DeleteRecordsTopicResult(
            name=topic.name,
            partitions=[
                offsets.DeleteRecordsPartitionResult(
                    partition_index=each.partition_index, low_watermark=-1, error_code=code
                )
                for each in topic.partitions
            ],
        )
        for topic, code in refused
    ]
    serve(adding(call, "topics", results), request)


def _describe_producers(
    rights: Rights, call: Call, request: producers.DescribeProducersRequest, serve: Serve
) -> None:
    refused = sift(request.topics, lambda t: rights.refusal(Operation.READ, _TOPIC, t.name))
    results = [
        producers.TopicProducers(
            name=topic.name,
            partitions=[
                producers.PartitionProducers(
                    partition_index=index, error_code=code, error_message=NOT_ALLOWED
                )
                for index in topic.partition_indexes
            ],
        )
        for topic, code in refused
    ]
    serve(adding(call, "topics", results), request)


GUARDS: Guards = {
    produce.ProduceRequest: _produce,
    FetchRequest: _fetch,
    offsets.ListOffsetsRequest: _list_offsets,
    offsets.OffsetForLeaderEpochRequest: _ends_of_epochs,
    offsets.DeleteRecordsRequest: _delete_records,
    producers.DescribeProducersRequest: _describe_producers,
}
