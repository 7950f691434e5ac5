"""Guards of the requests that commit, fetch and delete a group's offsets."""

from collections.abc import Sequence
from typing import TypeVar

from streamcluster_broker.acl.authorizer import Key, Rights
from streamcluster_broker.acl.guards.groups import member_refusal
from streamcluster_broker.acl.guards.parts import Guards, Serve, adding, amended, sift
from streamcluster_broker.acl.guards.transactions import producer_refusal
from streamcluster_broker.api.call import Call
from streamcluster_wire.acl_codes import Operation, Resource
from streamcluster_wire.message import NO_UUID
from streamcluster_wire.messages import commits

_TOPIC, _GROUP = Resource.TOPIC, Resource.GROUP
_FIRST_COMMIT_BY_ID = 10
_FIRST_TXN_COMMIT_BY_ID = 6
_FIRST_FETCH_WITH_GROUP_ERROR = 2
_FIRST_BATCHED_FETCH = 8

_Fetched = TypeVar("_Fetched", commits.OffsetFetchResponseTopic, commits.OffsetFetchResponseTopics)


def _commit(rights: Rights, call: Call, request: commits.OffsetCommitRequest, serve: Serve) -> None:
    of_all, by_id = member_refusal(rights, request), call.version >= _FIRST_COMMIT_BY_ID
    refused = sift(
        request.topics,
        lambda t: of_all or rights.refusal(Operation.READ, _TOPIC, t.topic_id if by_id else t.name),
    )
    results = [
        commits.OffsetCommitResponseTopic(
            name=topic.name,
            topic_id=topic.topic_id,
            partitions=[
                commits.OffsetCommitResponsePartition(
                    partition_index=each.partition_index, error_code=code
                )
                for each in topic.partitions
            ],
        )
        for topic, code in refused
    ]
    if request.topics:
        serve(adding(call, "topics", results), request)
    else:
        call.reply(commits.OffsetCommitResponse(topics=results))


def _commit_in_transaction(
    rights: Rights, call: Call, request: commits.TxnOffsetCommitRequest, serve: Serve
) -> None:
    of_all = producer_refusal(rights, request) or member_refusal(rights, request)
    by_id = call.version >= _FIRST_TXN_COMMIT_BY_ID
    refused = sift(
        request.topics,
        lambda t: of_all or rights.refusal(Operation.READ, _TOPIC, t.topic_id if by_id else t.name),
    )
    results = [
        commits.TxnOffsetCommitResponseTopic(
            name=topic.name,
            topic_id=topic.topic_id,
            partitions=[
                commits.TxnOffsetCommitResponsePartition(
                    partition_index=each.partition_index, error_code=code
                )
                for each in topic.partitions
            ],
        )
        for topic, code in refused
    ]
    if request.topics:
        serve(adding(call, "topics", results), request)
    else:
        call.reply(commits.TxnOffsetCommitResponse(topics=results))


def _fetch(rights: Rights, call: Call, request: commits.OffsetFetchRequest, serve: Serve) -> None:
    if call.version < _FIRST_BATCHED_FETCH:
        _fetch_only_group(rights, call, request, serve)
        return
    refused = sift(request.groups, lambda g: rights.refusal(Operation.DESCRIBE, _GROUP, g.group_id))
    wants_all = {group.group_id: group.topics is None for group in request.groups}

    def amend(response: commits.OffsetFetchResponse) -> None:
        for group in response.groups:
            keys = [t.name if t.topic_id == NO_UUID else t.topic_id for t in group.topics]
            group.topics = _as_seen(rights, group.topics, keys, wants_all[group.group_id])
        response.groups += [
            commits.OffsetFetchResponseGroup(group_id=group.group_id, error_code=code)
            for group, code in refused
        ]

    serve(amended(call, amend), request)


def _fetch_only_group(
    rights: Rights, call: Call, request: commits.OffsetFetchRequest, serve: Serve
) -> None:
    def amend(response: commits.OffsetFetchResponse) -> None:
        names = [topic.name for topic in response.topics]
        response.topics = _as_seen(rights, response.topics, names, request.topics is None)

    code = rights.refusal(Operation.DESCRIBE, _GROUP, request.group_id)
    if not code:
        serve(amended(call, amend), request)
    elif call.version >= _FIRST_FETCH_WITH_GROUP_ERROR:
        call.reply(commits.OffsetFetchResponse(error_code=code))
    else:
        results = [
            commits.OffsetFetchResponseTopic(
                name=topic.name,
                partitions=[
                    commits.OffsetFetchResponsePartition(
                        partition_index=index, committed_offset=-1, error_code=code
                    )
                    for index in topic.partition_indexes
                ],
            )
            for topic in request.topics or ()
        ]
        call.reply(commits.OffsetFetchResponse(topics=results))


def _as_seen(
    rights: Rights, topics: list[_Fetched], keys: Sequence[Key], wants_all: bool
) -> list[_Fetched]:
    keyed = zip(topics, keys, strict=True)
    if wants_all:
        return [topic for topic, key in keyed if rights.allows(Operation.DESCRIBE, _TOPIC, key)]
    for topic, key in keyed:
        if code := rights.refusal(Operation.DESCRIBE, _TOPIC, key):
            for each in topic.partitions:
                each.committed_offset = each.committed_leader_epoch = -1
                each.metadata, each.error_code = "", code
    return topics


def _delete(rights: Rights, call: Call, request: commits.OffsetDeleteRequest, serve: Serve) -> None:
    if of_all := rights.refusal(Operation.DELETE, _GROUP, request.group_id):
        call.reply(commits.OffsetDeleteResponse(error_code=of_all))
        return
    refused = sift(request.topics, lambda t: rights.refusal(Operation.READ, _TOPIC, t.name))

    def amend(response: commits.OffsetDeleteResponse) -> None:
        response.topics += [
            commits.OffsetDeleteResponseTopic(
                name=topic.name,
                partitions=[
                    commits.OffsetDeleteResponsePartition(
                        partition_index=each.partition_index, error_code=code
                    )
                    for each in topic.partitions
                ],
            )
            for topic, code in refused
            if not response.error_code
        ]

    serve(amended(call, amend), request)


GUARDS: Guards = {
    commits.OffsetCommitRequest: _commit,
    commits.TxnOffsetCommitRequest: _commit_in_transaction,
    commits.OffsetFetchRequest: _fetch,
    commits.OffsetDeleteRequest: _delete,
}
