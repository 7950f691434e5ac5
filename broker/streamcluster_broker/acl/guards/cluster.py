"""Guards of the requests that concern the cluster as a whole, and of those for settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

from streamcluster_broker.acl.authorizer import Rights
from streamcluster_broker.acl.guards import echoes
from streamcluster_broker.acl.guards.parts import (
    NOT_ALLOWED,
    Guard,
    Guards,
    Serve,
    adding,
    amended,
    bare,
    on_cluster,
    open_to_all,
    sift,
)
from streamcluster_broker.api import configs as config_api
from streamcluster_broker.api.call import Call
from streamcluster_wire.acl_codes import Operation, Resource
from streamcluster_wire.message import OPERATIONS_OMITTED, Message
from streamcluster_wire.messages import (
    acls,
    cluster,
    configs,
    features,
    log_dirs,
    moves,
    quorum,
    quotas,
    sasl,
)

# The settings of anything else belong to the cluster.
_OWNERS: dict[int, Resource] = {
    config_api.Resource.TOPIC: Resource.TOPIC,
    config_api.Resource.GROUP: Resource.GROUP,
}
_describing = partial(on_cluster, Operation.DESCRIBE)
_altering = partial(on_cluster, Operation.ALTER)
_explained = partial(bare, error_message=NOT_ALLOWED)


def cluster_operations(
    rights: Rights, response: cluster.MetadataResponse | cluster.DescribeClusterResponse
) -> None:
    if response.cluster_authorized_operations != OPERATIONS_OMITTED:
        may_know = rights.allows(Operation.DESCRIBE, Resource.CLUSTER)
        response.cluster_authorized_operations &= may_know and rights.operations(Resource.CLUSTER)


def _describe_cluster(
    rights: Rights, call: Call, request: cluster.DescribeClusterRequest, serve: Serve
) -> None:
    serve(amended(call, partial(cluster_operations, rights)), request)


def _on_settings(operation: Operation, field: str, result: Callable[..., Message]) -> Guard:
    def guard(rights: Rights, call: Call, request: Any, serve: Serve) -> None:
        def refusal(asked: Any) -> int:
            if owner := _OWNERS.get(asked.resource_type):
                return rights.refusal(operation, owner, asked.resource_name)
            return rights.refusal(operation, Resource.CLUSTER)

        results = [
            result(
                error_code=code,
                error_message=NOT_ALLOWED,
                resource_type=asked.resource_type,
                resource_name=asked.resource_name,
            )
            for asked, code in sift(request.resources, refusal)
        ]
        serve(adding(call, field, results), request)

    return guard


_alter_settings = _on_settings(
    Operation.ALTER_CONFIGS, "responses", configs.AlterConfigsResourceResponse
)

GUARDS: Guards = {
    cluster.ApiVersionsRequest: open_to_all,
    sasl.SaslHandshakeRequest: open_to_all,
    sasl.SaslAuthenticateRequest: open_to_all,
    cluster.DescribeClusterRequest: _describe_cluster,
    configs.DescribeConfigsRequest: _on_settings(
        Operation.DESCRIBE_CONFIGS, "results", configs.DescribeConfigsResult
    ),
    configs.AlterConfigsRequest: _alter_settings,
    configs.IncrementalAlterConfigsRequest: _alter_settings,
    configs.ListConfigResourcesRequest: on_cluster(
        Operation.DESCRIBE_CONFIGS, bare(configs.ListConfigResourcesResponse)
    ),
    acls.DescribeAclsRequest: _describing(_explained(acls.DescribeAclsResponse)),
    acls.CreateAclsRequest: _altering(echoes.acl_creations),
    acls.DeleteAclsRequest: _altering(echoes.acl_filters),
    log_dirs.DescribeLogDirsRequest: _describing(bare(log_dirs.DescribeLogDirsResponse)),
    log_dirs.AlterReplicaLogDirsRequest: _altering(echoes.log_dirs_of_replicas),
    moves.ElectLeadersRequest: _altering(echoes.elections),
    moves.AlterPartitionReassignmentsRequest: _altering(echoes.reassignments),
    cluster.ListPartitionReassignmentsRequest: _describing(echoes.listed_reassignments),
    features.UpdateFeaturesRequest: _altering(_explained(features.UpdateFeaturesResponse)),
    quorum.DescribeQuorumRequest: _describing(_explained(quorum.DescribeQuorumResponse)),
    sasl.DescribeUserScramCredentialsRequest: _describing(echoes.described_credentials),
    sasl.AlterUserScramCredentialsRequest: _altering(echoes.altered_credentials),
    quotas.DescribeClientQuotasRequest: on_cluster(
        Operation.DESCRIBE_CONFIGS, _explained(quotas.DescribeClientQuotasResponse, entries=None)
    ),
    quotas.AlterClientQuotasRequest: on_cluster(Operation.ALTER_CONFIGS, echoes.altered_quotas),
}
