"""The requests that can be read and written, and at which versions."""

import msgspec

from streamcluster_wire.message import Message
from streamcluster_wire.messages import (
    acls,
    cluster,
    commits,
    configs,
    consumer_groups,
    features,
    fetch,
    groups,
    log_dirs,
    moves,
    offsets,
    produce,
    producers,
    quorum,
    quotas,
    sasl,
    topics,
    transactions,
)

NEVER = 2**15


class Api(msgspec.Struct, frozen=True):
    key: int
    name: str
    min_version: int
    max_version: int
    # From this version on, lengths are varints and every structure ends with tagged fields.
    first_flexible: int
    request: type[Message]
    response: type[Message]


def _api(
    key: int, low: int, high: int, flexible: int, request: type[Message], response: type[Message]
) -> Api:
    return Api(
        key, request.__name__.removesuffix("Request"), low, high, flexible, request, response
    )


# The ranges are Kafka 4.4's stable ones, but for one case. Produce starts at 0, although a broker
# refuses 0 to 2, because older librdkafka will not compress otherwise.
APIS = (
    _api(0, 0, 13, 9, produce.ProduceRequest, produce.ProduceResponse),
    _api(1, 4, 18, 12, fetch.FetchRequest, fetch.FetchResponse),
    _api(2, 1, 11, 6, offsets.ListOffsetsRequest, offsets.ListOffsetsResponse),
    _api(3, 0, 13, 9, cluster.MetadataRequest, cluster.MetadataResponse),
    _api(8, 2, 10, 8, commits.OffsetCommitRequest, commits.OffsetCommitResponse),
    _api(9, 1, 10, 6, commits.OffsetFetchRequest, commits.OffsetFetchResponse),
    _api(10, 0, 6, 3, cluster.FindCoordinatorRequest, cluster.FindCoordinatorResponse),
    _api(11, 0, 9, 6, groups.JoinGroupRequest, groups.JoinGroupResponse),
    _api(12, 0, 4, 4, groups.HeartbeatRequest, groups.HeartbeatResponse),
    _api(13, 0, 5, 4, groups.LeaveGroupRequest, groups.LeaveGroupResponse),
    _api(14, 0, 5, 4, groups.SyncGroupRequest, groups.SyncGroupResponse),
    _api(15, 0, 6, 5, groups.DescribeGroupsRequest, groups.DescribeGroupsResponse),
    _api(16, 0, 5, 3, groups.ListGroupsRequest, groups.ListGroupsResponse),
    _api(17, 0, 1, NEVER, sasl.SaslHandshakeRequest, sasl.SaslHandshakeResponse),
    _api(18, 0, 5, 3, cluster.ApiVersionsRequest, cluster.ApiVersionsResponse),
    _api(19, 2, 7, 5, topics.CreateTopicsRequest, topics.CreateTopicsResponse),
    _api(20, 1, 6, 4, topics.DeleteTopicsRequest, topics.DeleteTopicsResponse),
    _api(21, 0, 2, 2, offsets.DeleteRecordsRequest, offsets.DeleteRecordsResponse),
    _api(22, 0, 5, 2, producers.InitProducerIdRequest, producers.InitProducerIdResponse),
    _api(23, 2, 4, 4, offsets.OffsetForLeaderEpochRequest, offsets.OffsetForLeaderEpochResponse),
    _api(
        24, 0, 5, 3, transactions.AddPartitionsToTxnRequest, transactions.AddPartitionsToTxnResponse
    ),
    _api(25, 0, 4, 3, transactions.AddOffsetsToTxnRequest, transactions.AddOffsetsToTxnResponse),
    _api(26, 0, 5, 3, transactions.EndTxnRequest, transactions.EndTxnResponse),
    _api(27, 1, 2, 1, transactions.WriteTxnMarkersRequest, transactions.WriteTxnMarkersResponse),
    _api(28, 0, 6, 3, commits.TxnOffsetCommitRequest, commits.TxnOffsetCommitResponse),
    _api(29, 1, 3, 2, acls.DescribeAclsRequest, acls.DescribeAclsResponse),
    _api(30, 1, 3, 2, acls.CreateAclsRequest, acls.CreateAclsResponse),
    _api(31, 1, 3, 2, acls.DeleteAclsRequest, acls.DeleteAclsResponse),
    _api(32, 1, 4, 4, configs.DescribeConfigsRequest, configs.DescribeConfigsResponse),
    _api(33, 0, 2, 2, configs.AlterConfigsRequest, configs.AlterConfigsResponse),
    _api(34, 1, 2, 2, log_dirs.AlterReplicaLogDirsRequest, log_dirs.AlterReplicaLogDirsResponse),
    _api(35, 1, 5, 2, log_dirs.DescribeLogDirsRequest, log_dirs.DescribeLogDirsResponse),
    _api(36, 0, 2, 2, sasl.SaslAuthenticateRequest, sasl.SaslAuthenticateResponse),
    _api(37, 0, 3, 2, topics.CreatePartitionsRequest, topics.CreatePartitionsResponse),
    _api(42, 0, 3, 2, groups.DeleteGroupsRequest, groups.DeleteGroupsResponse),
    _api(43, 0, 2, 2, moves.ElectLeadersRequest, moves.ElectLeadersResponse),
    _api(
        44, 0, 1, 1, configs.IncrementalAlterConfigsRequest, configs.IncrementalAlterConfigsResponse
    ),
    _api(
        45,
        0,
        1,
        0,
        moves.AlterPartitionReassignmentsRequest,
        moves.AlterPartitionReassignmentsResponse,
    ),
    _api(
        46,
        0,
        0,
        0,
        cluster.ListPartitionReassignmentsRequest,
        cluster.ListPartitionReassignmentsResponse,
    ),
    _api(47, 0, 0, NEVER, commits.OffsetDeleteRequest, commits.OffsetDeleteResponse),
    _api(48, 0, 1, 1, quotas.DescribeClientQuotasRequest, quotas.DescribeClientQuotasResponse),
    _api(49, 0, 1, 1, quotas.AlterClientQuotasRequest, quotas.AlterClientQuotasResponse),
    _api(
        50,
        0,
        0,
        0,
        sasl.DescribeUserScramCredentialsRequest,
        sasl.DescribeUserScramCredentialsResponse,
    ),
    _api(
        51, 0, 0, 0, sasl.AlterUserScramCredentialsRequest, sasl.AlterUserScramCredentialsResponse
    ),
    _api(57, 0, 2, 0, features.UpdateFeaturesRequest, features.UpdateFeaturesResponse),
    _api(55, 0, 2, 0, quorum.DescribeQuorumRequest, quorum.DescribeQuorumResponse),
    _api(60, 0, 2, 0, cluster.DescribeClusterRequest, cluster.DescribeClusterResponse),
    _api(61, 0, 0, 0, producers.DescribeProducersRequest, producers.DescribeProducersResponse),
    _api(
        65,
        0,
        0,
        0,
        transactions.DescribeTransactionsRequest,
        transactions.DescribeTransactionsResponse,
    ),
    _api(66, 0, 2, 0, transactions.ListTransactionsRequest, transactions.ListTransactionsResponse),
    _api(74, 0, 1, 0, configs.ListConfigResourcesRequest, configs.ListConfigResourcesResponse),
    _api(
        68,
        0,
        1,
        0,
        consumer_groups.ConsumerGroupHeartbeatRequest,
        consumer_groups.ConsumerGroupHeartbeatResponse,
    ),
    _api(
        69,
        0,
        1,
        0,
        consumer_groups.ConsumerGroupDescribeRequest,
        consumer_groups.ConsumerGroupDescribeResponse,
    ),
    _api(
        75, 0, 0, 0, cluster.DescribeTopicPartitionsRequest, cluster.DescribeTopicPartitionsResponse
    ),
)

API_BY_KEY = {api.key: api for api in APIS}
API_BY_REQUEST = {api.request: api for api in APIS}
API_BY_RESPONSE = {api.response: api for api in APIS}
