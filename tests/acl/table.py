"""For every request, the least ACLs that let it through, and what a client gets without each.

`tests/compat/test_acls.py` holds Apache Kafka to the same rows.
"""

from functools import partial

from streamcluster_wire.acl_codes import Operation
from streamcluster_wire.errors import ErrorCode as E
from streamcluster_wire.messages import (
    acls,
    cluster,
    configs,
    consumer_groups,
    features,
    groups,
    log_dirs,
    moves,
    producers,
    quorum,
    quotas,
    sasl,
    transactions,
)
from tests.acl import requests as r
from tests.acl.grants import CLUSTER, GROUP, ID, TOPIC, allow, creating, matching
from tests.acl.requests import NOBODY, ORDERS, PAYMENTS, READERS
from tests.acl.rows import HIDDEN, Row, mentions, need

MODERN = "modern"
_NO_PRODUCER = {E.INVALID_PRODUCER_ID_MAPPING}
_NO_MEMBER = {E.UNKNOWN_MEMBER_ID}


def on_topic(operation, name=ORDERS, **options):
    return need(operation, TOPIC, name, **options)


def on_group(operation, name=READERS, **options):
    return need(operation, GROUP, name, **options)


def on_id(operation, name=PAYMENTS, **options):
    return need(operation, ID, name, **options)


def on_cluster(operation, **options):
    return need(operation, CLUSTER, **options)


def fixed(request):
    return lambda *_: request


def operations(*names):
    return sum(1 << Operation[name.upper()] for name in names)


def itemised(request, *needs, subject=ORDERS, **options):
    """A request whose other items are served when one is refused."""
    return Row(request, *needs, subject=subject, is_itemised=True, **options)


_describe_topic, _read_topic, _write_topic = map(on_topic, ("describe", "read", "write"))
_see_topic = on_topic("describe", refusal=HIDDEN)
_describe_cluster, _alter_cluster = on_cluster("describe"), on_cluster("alter")
_all_topics = cluster.MetadataRequest(topics=None)
_creating = partial(r.metadata, allow_auto_topic_creation=True)
_validating = partial(r.create_topics, validate_only=True)
_idempotent = fixed(producers.InitProducerIdRequest(transactional_id=None))
_member = {"group_id": READERS, "member_id": "gone"}
_user = [quotas.EntityData(entity_type="user", entity_name="someone")]

# fmt: off
RECORDS = {
    "Produce": itemised(r.write, _write_topic, since=3, by_id_since=13),
    "Produce in a transaction": Row(
        r.write_in_transaction, on_id("write"), _write_topic, since=3, served=_NO_PRODUCER),
    "Produce with an id but no transaction": Row(
        partial(r.write, transactional_id=PAYMENTS), _write_topic, since=3),
    "Fetch": itemised(r.read, _read_topic, by_id_since=13),
    "Fetch that opens a session": itemised(
        partial(r.read, session_epoch=0), _read_topic, since=7, by_id_since=13),
    "Fetch as a replica": Row(
        r.read_as_replica, on_cluster("cluster_action", refusal=E.TOPIC_AUTHORIZATION_FAILED),
        served=None),
    "ListOffsets": itemised(r.list_offsets, _describe_topic),
    "ListOffsets as a replica": Row(partial(r.list_offsets, replica_id=7), _describe_topic),
    "OffsetForLeaderEpoch": itemised(r.ends_of_epochs, _describe_topic),
    "OffsetForLeaderEpoch as a replica": Row(
        r.ends_of_epochs, on_cluster("cluster_action", refusal=E.TOPIC_AUTHORIZATION_FAILED)),
    "DeleteRecords": itemised(r.delete_records, on_topic("delete")),
    "DescribeProducers": itemised(r.describe_producers, _read_topic),
}

TOPICS = {
    "Metadata": itemised(r.metadata, _describe_topic),
    "Metadata by id": itemised(r.metadata_by_id, _describe_topic, since=12, by_id_since=12),
    "Metadata of all": Row(fixed(_all_topics), _see_topic, shows=mentions(ORDERS)),
    "Metadata that creates": Row(
        _creating, on_topic("describe", "new-1"), on_topic("create", "new-1"),
        subject="new-1", served=None),
    "Metadata that creates by the cluster's right": Row(
        _creating, on_topic("describe", "new-2"),
        on_cluster("create", refusal=E.TOPIC_AUTHORIZATION_FAILED), subject="new-2", served=None),
    "Metadata with a topic's operations": Row(
        partial(r.metadata, include_topic_authorized_operations=True),
        on_topic("write", refusal=HIDDEN), since=8, unseen=E.TOPIC_AUTHORIZATION_FAILED,
        shows=lambda got: got.topics[0].topic_authorized_operations
        == operations("write", "describe")),
    "Metadata with the cluster's operations": Row(
        fixed(cluster.MetadataRequest(include_cluster_authorized_operations=True)),
        on_cluster("describe", refusal=HIDDEN), since=8, until=10,
        shows=lambda got: got.cluster_authorized_operations),
    "DescribeTopicPartitions": itemised(
        r.describe_partitions, _describe_topic,
        shows=lambda got: operations("describe")
        in [topic.topic_authorized_operations for topic in got.topics]),
    "DescribeTopicPartitions of all": Row(
        fixed(r.describe_partitions(None, [])), _see_topic, shows=mentions(ORDERS)),
    "CreateTopics": Row(
        r.create_topics, on_topic("create", "new-3"), subject="new-3",
        served={E.TOPIC_AUTHORIZATION_FAILED},
        shows=lambda got: not got.topics[0].error_code and not got.topics[0].configs, once=True),
    "CreateTopics with its settings": itemised(
        _validating, on_topic("create", "new-4"), on_topic("describe_configs", "new-4"),
        subject="new-4", since=5, shows=mentions("retention.ms")),
    "CreateTopics by the cluster's right": Row(
        _validating, on_cluster("create", refusal=E.TOPIC_AUTHORIZATION_FAILED),
        subject="new-5", until=4),
    "DeleteTopics": itemised(r.delete_topics, on_topic("delete", "doomed-1"), subject="doomed-1"),
    "DeleteTopics by id": itemised(
        r.delete_topics_by_id, on_topic("delete", "doomed-2"), subject="doomed-2",
        since=6, by_id_since=6),
    "DeleteTopics by the cluster's right": Row(
        r.delete_topics, on_cluster("delete", refusal=E.TOPIC_AUTHORIZATION_FAILED),
        subject="doomed-3"),
    "CreatePartitions": itemised(r.create_partitions, on_topic("alter")),
}

GROUPS = {
    "FindCoordinator": itemised(r.find_coordinator, on_group("describe"), subject=READERS),
    "FindCoordinator of a transaction": itemised(
        partial(r.find_coordinator, key_type=1), on_id("describe"), subject=PAYMENTS, since=1),
    "JoinGroup": Row(
        fixed(groups.JoinGroupRequest(
            **_member, session_timeout_ms=30_000, protocol_type="consumer",
            protocols=[groups.JoinGroupRequestProtocol(name="range")])),
        on_group("read"), served=_NO_MEMBER),
    "SyncGroup": Row(
        fixed(groups.SyncGroupRequest(**_member, protocol_type="consumer", protocol_name="range")),
        on_group("read"), served=_NO_MEMBER),
    "Heartbeat": Row(
        fixed(groups.HeartbeatRequest(**_member)), on_group("read"), served=_NO_MEMBER),
    "LeaveGroup": Row(
        fixed(groups.LeaveGroupRequest(
            **_member, members=[groups.MemberIdentity(member_id="gone")])),
        on_group("read"), served=_NO_MEMBER),
    "ConsumerGroupHeartbeat": Row(r.join, on_group("read", "joiners"), _describe_topic),
    "DescribeGroups": itemised(
        lambda _, names: groups.DescribeGroupsRequest(groups=list(names)),
        on_group("describe"), subject=READERS),
    "DescribeGroups with operations": Row(
        fixed(groups.DescribeGroupsRequest(groups=[READERS], include_authorized_operations=True)),
        on_group("read", refusal=HIDDEN), since=3, unseen=E.GROUP_AUTHORIZATION_FAILED,
        shows=lambda got: got.groups[0].authorized_operations == operations("read", "describe")),
    "ConsumerGroupDescribe": itemised(
        lambda _, names: consumer_groups.ConsumerGroupDescribeRequest(
            group_ids=list(names), include_authorized_operations=True),
        on_group("describe", MODERN), _describe_topic, subject=MODERN,
        shows=lambda got: mentions(ORDERS)(got)
        and operations("describe") in [group.authorized_operations for group in got.groups]),
    "ListGroups": Row(
        fixed(groups.ListGroupsRequest()), on_group("describe", refusal=HIDDEN),
        shows=mentions(READERS)),
    "ListGroups by the cluster's right": Row(
        fixed(groups.ListGroupsRequest()), on_cluster("describe", refusal=HIDDEN),
        shows=mentions(READERS)),
    "DeleteGroups": itemised(
        lambda _, names: groups.DeleteGroupsRequest(groups_names=list(names)),
        on_group("delete", "doomed"), subject="doomed"),
    "OffsetCommit": itemised(r.commit, on_group("read"), _read_topic, by_id_since=10),
    "OffsetFetch": itemised(r.fetch_offsets, on_group("describe"), _describe_topic, by_id_since=10),
    "OffsetFetch of all": Row(
        lambda ids, _: r.fetch_offsets(ids, []), on_group("describe"), _see_topic,
        since=2, until=9, shows=mentions(ORDERS)),
    "OffsetDelete": itemised(r.delete_offsets, on_group("delete", "forgetful"), _read_topic),
}

TRANSACTIONS = {
    "InitProducerId": Row(
        fixed(producers.InitProducerIdRequest(transactional_id="new", transaction_timeout_ms=9000)),
        on_id("write", "new")),
    "InitProducerId by a topic's right": Row(
        _idempotent, on_topic("write", refusal=E.CLUSTER_AUTHORIZATION_FAILED)),
    "InitProducerId by a prefix's right": Row(
        _idempotent, on_topic("write", "any...", refusal=E.CLUSTER_AUTHORIZATION_FAILED)),
    "InitProducerId by the cluster's right": Row(_idempotent, on_cluster("idempotent_write")),
    "AddPartitionsToTxn": Row(
        r.add_partitions, on_id("write"), _write_topic, until=3, served=_NO_PRODUCER),
    "AddPartitionsToTxn with one topic refused": Row(
        lambda ids, _: r.add_partitions(ids, [ORDERS, "secret"]), on_id("write"),
        given=[allow("write", TOPIC, ORDERS)], until=3,
        served={E.OPERATION_NOT_ATTEMPTED, E.TOPIC_AUTHORIZATION_FAILED}),
    "AddPartitionsToTxn as a leader": Row(
        r.add_partitions, on_cluster("cluster_action"), since=4, served=_NO_PRODUCER),
    "AddOffsetsToTxn": Row(
        fixed(transactions.AddOffsetsToTxnRequest(
            transactional_id=PAYMENTS, group_id=READERS, **NOBODY)),
        on_id("write"), on_group("read"), served=_NO_PRODUCER),
    "TxnOffsetCommit": itemised(
        r.commit_in_transaction, on_id("write"), on_group("read"), _read_topic,
        by_id_since=6, served=_NO_PRODUCER),
    "EndTxn": Row(
        fixed(transactions.EndTxnRequest(transactional_id=PAYMENTS, **NOBODY)),
        on_id("write"), served=_NO_PRODUCER),
    "WriteTxnMarkers": Row(r.write_markers, on_cluster("cluster_action", instead="alter")),
    "WriteTxnMarkers as an administrator": Row(
        r.write_markers, on_cluster("alter", instead="cluster_action")),
    "DescribeTransactions": itemised(
        lambda _, names: transactions.DescribeTransactionsRequest(transactional_ids=list(names)),
        on_id("describe"), _see_topic, subject=PAYMENTS, shows=mentions(ORDERS)),
    "ListTransactions": Row(
        fixed(transactions.ListTransactionsRequest()), on_id("describe", refusal=HIDDEN),
        shows=mentions(PAYMENTS)),
}

SETTINGS = {
    f"{api} of {what}": Row(
        partial(request, kind=kind), needed(operation), subject=subject,
        is_itemised=kind in (2, 32))
    for api, request, operation in (
        ("DescribeConfigs", r.describe_configs, "describe_configs"),
        ("AlterConfigs", r.alter_configs, "alter_configs"),
        ("IncrementalAlterConfigs", r.edit_configs, "alter_configs"),
    )
    for what, kind, subject, needed in (
        ("a topic", 2, ORDERS, on_topic),
        ("a broker", 4, "0", on_cluster),
        ("loggers", 8, "0", on_cluster),
        ("a group", 32, READERS, on_group),
    )
    if (api, kind) != ("AlterConfigs", 8)
}

ADMINISTRATION = {
    "ApiVersions": Row(fixed(cluster.ApiVersionsRequest("tests", "1")), before_login=set()),
    "SaslHandshake": Row(
        fixed(sasl.SaslHandshakeRequest(mechanism="OTHER")),
        before_login={E.UNSUPPORTED_SASL_MECHANISM}, served=None),
    "SaslAuthenticate": Row(fixed(sasl.SaslAuthenticateRequest()), served={E.ILLEGAL_SASL_STATE}),
    "DescribeCluster": Row(
        fixed(cluster.DescribeClusterRequest(include_cluster_authorized_operations=True)),
        on_cluster("describe", refusal=HIDDEN),
        shows=lambda got: got.cluster_authorized_operations),
    "ListConfigResources": Row(
        fixed(configs.ListConfigResourcesRequest()), on_cluster("describe_configs")),
    "DescribeAcls": Row(fixed(matching(acls.DescribeAclsRequest)), _describe_cluster),
    "CreateAcls": Row(fixed(creating({"other": [allow("read", TOPIC, "other")]})), _alter_cluster),
    "DeleteAcls": Row(
        fixed(acls.DeleteAclsRequest(filters=[matching(principal_filter="User:other")])),
        _alter_cluster),
    "DescribeLogDirs": Row(
        fixed(log_dirs.DescribeLogDirsRequest(topics=None)), _describe_cluster, since=3),
    "DescribeLogDirs without an error field": Row(
        fixed(log_dirs.DescribeLogDirsRequest(topics=None)),
        on_cluster("describe", refusal=HIDDEN), until=2, shows=mentions(ORDERS)),
    "AlterReplicaLogDirs": Row(
        fixed(log_dirs.AlterReplicaLogDirsRequest([log_dirs.AlterReplicaLogDir(
            "/nowhere", [log_dirs.AlterReplicaLogDirTopic(ORDERS, [0])])])),
        _alter_cluster, served={E.LOG_DIR_NOT_FOUND}),
    "ElectLeaders": Row(
        fixed(moves.ElectLeadersRequest(topic_partitions=[moves.TopicPartitions(ORDERS, [0])])),
        _alter_cluster, served={E.ELECTION_NOT_NEEDED}),
    "AlterPartitionReassignments": Row(
        fixed(moves.AlterPartitionReassignmentsRequest(
            topics=[moves.ReassignableTopic(ORDERS, [moves.ReassignablePartition()])])),
        _alter_cluster, served={E.NO_REASSIGNMENT_IN_PROGRESS}),
    "ListPartitionReassignments": Row(
        fixed(cluster.ListPartitionReassignmentsRequest(
            topics=[cluster.ListPartitionReassignmentsTopics(ORDERS, [0])])),
        _describe_cluster),
    "UpdateFeatures": Row(
        fixed(features.UpdateFeaturesRequest(
            feature_updates=[features.FeatureUpdateKey("group.version", 1)])),
        _alter_cluster),
    "DescribeQuorum": Row(
        fixed(quorum.DescribeQuorumRequest(
            [quorum.AskedQuorumTopic("__cluster_metadata", [quorum.AskedQuorumPartition()])])),
        _describe_cluster),
    "DescribeUserScramCredentials": Row(
        fixed(sasl.DescribeUserScramCredentialsRequest([sasl.UserName("someone")])),
        _describe_cluster, served={E.RESOURCE_NOT_FOUND}),
    "AlterUserScramCredentials": Row(
        fixed(sasl.AlterUserScramCredentialsRequest([sasl.ScramCredentialDeletion("someone", 1)])),
        _alter_cluster, served={E.RESOURCE_NOT_FOUND}),
    "DescribeClientQuotas": Row(
        fixed(quotas.DescribeClientQuotasRequest()), on_cluster("describe_configs")),
    "AlterClientQuotas": Row(
        fixed(quotas.AlterClientQuotasRequest(
            [quotas.QuotaAlteration(_user, [quotas.OpData("producer_byte_rate", 1e6)])], True)),
        on_cluster("alter_configs")),
}
# fmt: on

TABLE = RECORDS | TOPICS | GROUPS | TRANSACTIONS | SETTINGS | ADMINISTRATION
