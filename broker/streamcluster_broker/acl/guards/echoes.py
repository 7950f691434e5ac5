"""Refusals of whole admin requests whose replies repeat each item with the error."""

from streamcluster_broker.acl.guards.parts import NOT_ALLOWED
from streamcluster_wire.message import Message
from streamcluster_wire.messages import acls, cluster, log_dirs, moves, quotas, sasl


def acl_creations(request: acls.CreateAclsRequest, code: int) -> Message:
    result = acls.AclCreationResult(error_code=code, error_message=NOT_ALLOWED)
    return acls.CreateAclsResponse(results=[result] * len(request.creations))


def acl_filters(request: acls.DeleteAclsRequest, code: int) -> Message:
    result = acls.DeleteAclsFilterResult(error_code=code, error_message=NOT_ALLOWED)
    return acls.DeleteAclsResponse(filter_results=[result] * len(request.filters))


def log_dirs_of_replicas(request: log_dirs.AlterReplicaLogDirsRequest, code: int) -> Message:
    results = [
        log_dirs.AlterReplicaLogDirTopicResult(
            topic_name=topic.name,
            partitions=[
                log_dirs.AlterReplicaLogDirPartitionResult(partition_index=index, error_code=code)
                for index in topic.partitions
            ],
        )
        for folder in request.dirs
        for topic in folder.topics
    ]
    return log_dirs.AlterReplicaLogDirsResponse(results=results)


def elections(request: moves.ElectLeadersRequest, code: int) -> Message:
    results = [
        moves.ReplicaElectionResult(
            topic=topic.topic,
            partition_result=[
                moves.PartitionResult(
                    partition_id=index, error_code=code, error_message=NOT_ALLOWED
                )
                for index in topic.partitions
            ],
        )
        for topic in request.topic_partitions or ()
    ]
    return moves.ElectLeadersResponse(error_code=code, replica_election_results=results)


def reassignments(request: moves.AlterPartitionReassignmentsRequest, code: int) -> Message:
    results = [
        moves.ReassignableTopicResponse(
            name=topic.name,
            partitions=[
                moves.ReassignablePartitionResponse(
                    partition_index=each.partition_index, error_code=code, error_message=NOT_ALLOWED
                )
                for each in topic.partitions
            ],
        )
        for topic in request.topics
    ]
    return moves.AlterPartitionReassignmentsResponse(
        error_code=code, error_message=NOT_ALLOWED, responses=results
    )


def listed_reassignments(request: cluster.ListPartitionReassignmentsRequest, code: int) -> Message:
    results = [
        cluster.OngoingTopicReassignment(
            name=topic.name,
            partitions=[
                cluster.OngoingPartitionReassignment(partition_index=index)
                for index in topic.partition_indexes
            ],
        )
        for topic in request.topics or ()
    ]
    return cluster.ListPartitionReassignmentsResponse(
        error_code=code, error_message=NOT_ALLOWED, topics=results
    )


def described_credentials(request: sasl.DescribeUserScramCredentialsRequest, code: int) -> Message:
    result = sasl.DescribeUserScramCredentialsResult(error_code=code, error_message=NOT_ALLOWED)
    return sasl.DescribeUserScramCredentialsResponse(
        error_code=code, error_message=NOT_ALLOWED, results=[result] * len(request.users or ())
    )


def altered_credentials(request: sasl.AlterUserScramCredentialsRequest, code: int) -> Message:
    results = [
        sasl.AlterUserScramCredentialsResult(user=name, error_code=code, error_message=NOT_ALLOWED)
        for name in sorted({each.name for each in (*request.deletions, *request.upsertions)})
    ]
    return sasl.AlterUserScramCredentialsResponse(results=results)


def altered_quotas(request: quotas.AlterClientQuotasRequest, code: int) -> Message:
    results = [
        quotas.AlteredQuota(error_code=code, error_message=NOT_ALLOWED, entity=entry.entity)
        for entry in request.entries
    ]
    return quotas.AlterClientQuotasResponse(entries=results)
