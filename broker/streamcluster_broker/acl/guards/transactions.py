"""Guards of the requests that begin, build, end and inspect transactions."""

from functools import partial
from typing import Any

from streamcluster_broker.acl.authorizer import Rights
from streamcluster_broker.acl.guards.groups import member_refusal
from streamcluster_broker.acl.guards.parts import (
    Guards,
    Serve,
    amended,
    bare,
    on_cluster,
    sift,
    whole,
)
from streamcluster_broker.api.call import Call
from streamcluster_wire.acl_codes import Operation, Resource
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import transactions as txn
from streamcluster_wire.messages.producers import InitProducerIdRequest, InitProducerIdResponse

_ID = Resource.TRANSACTIONAL_ID
_FIRST_ADD_FOR_LEADERS = 4
_add_as_leader = on_cluster(Operation.CLUSTER_ACTION, bare(txn.AddPartitionsToTxnResponse))


def producer_refusal(rights: Rights, request: Any) -> int:
    return rights.refusal(Operation.WRITE, _ID, request.transactional_id)


def _initialisation_refusal(rights: Rights, request: InitProducerIdRequest) -> int:
    if request.transactional_id is not None:
        return producer_refusal(rights, request)
    if rights.may_write_somewhere():
        return 0
    return rights.refusal(Operation.IDEMPOTENT_WRITE, Resource.CLUSTER)


def _add_partitions(
    rights: Rights, call: Call, request: txn.AddPartitionsToTxnRequest, serve: Serve
) -> None:
    """It adds all or none."""
    if call.version >= _FIRST_ADD_FOR_LEADERS:
        _add_as_leader(rights, call, request, serve)
        return
    asked = request.v3_and_below_topics
    of_all = rights.refusal(Operation.WRITE, _ID, request.v3_and_below_transactional_id)
    codes = [of_all or rights.refusal(Operation.WRITE, Resource.TOPIC, t.name) for t in asked]
    if not of_all and not any(codes):
        serve(call, request)
        return

    def why_skipped(name: str, index: int) -> int:
        topic = rights.authorizer.state.topics.get(name)
        if topic and 0 <= index < len(topic.partitions):
            return ErrorCode.OPERATION_NOT_ATTEMPTED
        return ErrorCode.UNKNOWN_TOPIC_OR_PARTITION

    results = [
        txn.AddPartitionsToTxnTopicResult(
            name=topic.name,
            results_by_partition=[
                txn.AddPartitionsToTxnPartitionResult(
                    partition_index=index,
                    partition_error_code=code or why_skipped(topic.name, index),
                )
                for index in topic.partitions
            ],
        )
        for topic, code in zip(asked, codes, strict=True)
    ]
    call.reply(txn.AddPartitionsToTxnResponse(results_by_topic_v3_and_below=results))


def _marker_refusal(rights: Rights, _request: txn.WriteTxnMarkersRequest) -> int:
    if rights.allows(Operation.ALTER, Resource.CLUSTER):
        return 0
    return rights.refusal(Operation.CLUSTER_ACTION, Resource.CLUSTER)


def _refuse_markers(request: txn.WriteTxnMarkersRequest, code: int) -> txn.WriteTxnMarkersResponse:
    def of_topic(topic: txn.WritableTxnMarkerTopic) -> txn.WritableTxnMarkerTopicResult:
        partitions = [
            txn.WritableTxnMarkerPartitionResult(partition_index=index, error_code=code)
            for index in topic.partition_indexes
        ]
        return txn.WritableTxnMarkerTopicResult(name=topic.name, partitions=partitions)

    markers = [
        txn.WritableTxnMarkerResult(
            producer_id=marker.producer_id, topics=list(map(of_topic, marker.topics))
        )
        for marker in request.markers
    ]
    return txn.WriteTxnMarkersResponse(markers=markers)


def _describe(
    rights: Rights, call: Call, request: txn.DescribeTransactionsRequest, serve: Serve
) -> None:
    refused = sift(request.transactional_ids, partial(rights.refusal, Operation.DESCRIBE, _ID))

    def amend(response: txn.DescribeTransactionsResponse) -> None:
        for each in response.transaction_states:
            each.topics = [
                topic
                for topic in each.topics
                if rights.allows(Operation.DESCRIBE, Resource.TOPIC, topic.topic)
            ]
        response.transaction_states += [
            txn.DescribedTransaction(transactional_id=name, error_code=code)
            for name, code in refused
        ]

    serve(amended(call, amend), request)


def _list(rights: Rights, call: Call, request: txn.ListTransactionsRequest, serve: Serve) -> None:
    """The handler asks as it goes, since the list may be too long for one turn."""
    serve(call, request, partial(rights.allows, Operation.DESCRIBE, _ID))


GUARDS: Guards = {
    InitProducerIdRequest: whole(
        _initialisation_refusal, bare(InitProducerIdResponse, producer_epoch=-1)
    ),
    txn.AddPartitionsToTxnRequest: _add_partitions,
    txn.AddOffsetsToTxnRequest: whole(
        lambda rights, asked: producer_refusal(rights, asked) or member_refusal(rights, asked),
        bare(txn.AddOffsetsToTxnResponse),
    ),
    txn.EndTxnRequest: whole(producer_refusal, bare(txn.EndTxnResponse)),
    txn.WriteTxnMarkersRequest: whole(_marker_refusal, _refuse_markers),
    txn.DescribeTransactionsRequest: _describe,
    txn.ListTransactionsRequest: _list,
}
