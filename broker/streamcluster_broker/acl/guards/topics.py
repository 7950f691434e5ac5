"""Guards of the requests that describe, create, grow and delete topics."""

from functools import partial

from streamcluster_broker.acl.authorizer import Rights
from streamcluster_broker.acl.guards.cluster import cluster_operations
from streamcluster_broker.acl.guards.parts import (
    NOT_ALLOWED,
    Guards,
    Serve,
    adding,
    amended,
    narrowed,
    sift,
)
from streamcluster_broker.api.call import Call
from streamcluster_broker.api.cluster import misuses_ids
from streamcluster_wire.acl_codes import Operation, Resource
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import NO_UUID
from streamcluster_wire.messages import cluster, topics

_TOPIC = Resource.TOPIC


def _creation_refusal(rights: Rights, name: str) -> int:
    if rights.allows(Operation.CREATE, Resource.CLUSTER):
        return 0
    return rights.refusal(Operation.CREATE, _TOPIC, name)


def _metadata(rights: Rights, call: Call, request: cluster.MetadataRequest, serve: Serve) -> None:
    if misuses_ids(request, call.version):
        serve(call, request)
        return
    present, config = rights.authorizer.state.topics, rights.authorizer.config
    creates = request.allow_auto_topic_creation and config.auto_create_topics_enable

    def refusal(topic: cluster.MetadataRequestTopic) -> int:
        if topic.topic_id != NO_UUID:
            return rights.refusal(Operation.DESCRIBE, _TOPIC, topic.topic_id)
        name = topic.name or ""
        code = rights.refusal(Operation.DESCRIBE, _TOPIC, name)
        return code or (_creation_refusal(rights, name) if creates and name not in present else 0)

    refused = {
        (None if topic.topic_id != NO_UUID else topic.name or "", topic.topic_id): code
        for topic, code in sift(request.topics or [], refusal)
    }
    # In version 0, an empty list asks for all.
    is_emptied = bool(refused) and not request.topics

    def amend(response: cluster.MetadataResponse) -> None:
        response.topics = [
            topic
            for topic in ([] if is_emptied else response.topics)
            if topic.name is None or rights.allows(Operation.DESCRIBE, _TOPIC, topic.name)
        ]
        for topic in response.topics:
            topic.topic_authorized_operations = narrowed(
                rights, _TOPIC, topic.name or "", topic.topic_authorized_operations
            )
        response.topics += [
            cluster.MetadataResponseTopic(error_code=code, name=name, topic_id=topic_id)
            for (name, topic_id), code in refused.items()
        ]
        cluster_operations(rights, response)

    serve(amended(call, amend), request)


def _describe_partitions(
    rights: Rights, call: Call, request: cluster.DescribeTopicPartitionsRequest, serve: Serve
) -> None:
    """Hidden topics are left out before the paging, so that no cursor names one."""
    cursor, asked = request.cursor or cluster.Cursor(), {topic.name for topic in request.topics}
    if cursor.partition_index < 0 or (request.cursor and asked and cursor.topic_name not in asked):
        serve(call, request)  # It is refused as invalid.
        return
    names = [name for name in asked or rights.authorizer.state.topics if name >= cursor.topic_name]
    refused = []
    if asked:
        refused = sift(names, partial(rights.refusal, Operation.DESCRIBE, _TOPIC))
    else:
        names = [name for name in names if rights.allows(Operation.DESCRIBE, _TOPIC, name)]

    def amend(response: cluster.DescribeTopicPartitionsResponse) -> None:
        for topic in response.topics:
            topic.topic_authorized_operations = narrowed(
                rights, _TOPIC, topic.name or "", topic.topic_authorized_operations
            )
        response.topics += [
            cluster.DescribeTopicPartitionsResponseTopic(error_code=code, name=name)
            for name, code in refused
        ]

    if not names:
        amended(call, amend).reply(cluster.DescribeTopicPartitionsResponse())
        return
    request.topics = [cluster.TopicRequest(name=name) for name in names]
    if cursor.topic_name not in names:
        request.cursor = None
    serve(amended(call, amend), request)


def _create(rights: Rights, call: Call, request: topics.CreateTopicsRequest, serve: Serve) -> None:
    refused = sift(request.topics, lambda topic: _creation_refusal(rights, topic.name))

    def amend(response: topics.CreateTopicsResponse) -> None:
        for made in (topic for topic in response.topics if not topic.error_code):
            if not rights.allows(Operation.DESCRIBE_CONFIGS, _TOPIC, made.name):
                made.topic_config_error_code = ErrorCode.TOPIC_AUTHORIZATION_FAILED
                made.num_partitions, made.replication_factor, made.configs = -1, -1, []
        response.topics += [
            topics.CreatableTopicResult(name=topic.name, error_code=code, error_message=NOT_ALLOWED)
            for topic, code in refused
        ]

    serve(amended(call, amend), request)


def _delete(rights: Rights, call: Call, request: topics.DeleteTopicsRequest, serve: Serve) -> None:
    if rights.allows(Operation.DELETE, Resource.CLUSTER):
        serve(call, request)
        return
    request.topics += [topics.DeleteTopicState(name=name) for name in request.topic_names]
    request.topic_names = []

    def refusal(topic: topics.DeleteTopicState) -> int:
        if (topic.name is None) == (topic.topic_id == NO_UUID):
            return ErrorCode.INVALID_REQUEST
        key = topic.topic_id if topic.name is None else topic.name
        if code := rights.refusal(Operation.DESCRIBE, _TOPIC, key):
            return code
        if isinstance(key, str) and key not in rights.authorizer.state.topics:
            return ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
        return rights.refusal(Operation.DELETE, _TOPIC, key)

    results = []
    for topic, code in sift(request.topics, refusal):
        name = topic.name
        if name is None and rights.allows(Operation.DESCRIBE, _TOPIC, topic.topic_id):
            name = rights.authorizer.topic_names.get(topic.topic_id)
        results.append(
            topics.DeletableTopicResult(name=name, topic_id=topic.topic_id, error_code=code)
        )
    serve(adding(call, "responses", results), request)


def _grow(
    rights: Rights, call: Call, request: topics.CreatePartitionsRequest, serve: Serve
) -> None:
    refused = sift(request.topics, lambda t: rights.refusal(Operation.ALTER, _TOPIC, t.name))
    results = [
        topics.CreatePartitionsTopicResult(name=topic.name, error_code=code)
        for topic, code in refused
    ]
    serve(adding(call, "results", results), request)


GUARDS: Guards = {
    cluster.MetadataRequest: _metadata,
    cluster.DescribeTopicPartitionsRequest: _describe_partitions,
    topics.CreateTopicsRequest: _create,
    topics.DeleteTopicsRequest: _delete,
    topics.CreatePartitionsRequest: _grow,
}
