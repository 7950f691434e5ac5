"""There is no access control. Clients are told so as a Kafka without an authorizer tells them."""

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.acls import (
    AclCreationResult,
    CreateAclsRequest,
    CreateAclsResponse,
    DeleteAclsFilterResult,
    DeleteAclsRequest,
    DeleteAclsResponse,
    DescribeAclsRequest,
    DescribeAclsResponse,
)

_CODE = ErrorCode.SECURITY_DISABLED
_WHY = "StreamCluster has no ACLs."


class AclApi:
    def handlers(self) -> Handlers:
        return {
            DescribeAclsRequest: self._describe,
            CreateAclsRequest: self._create,
            DeleteAclsRequest: self._delete,
        }

    def _describe(self, call: Call, request: DescribeAclsRequest) -> None:
        call.reply(DescribeAclsResponse(error_code=_CODE, error_message=_WHY))

    def _create(self, call: Call, request: CreateAclsRequest) -> None:
        refusal = AclCreationResult(error_code=_CODE, error_message=_WHY)
        call.reply(CreateAclsResponse(results=[refusal] * len(request.creations)))

    def _delete(self, call: Call, request: DeleteAclsRequest) -> None:
        refusal = DeleteAclsFilterResult(error_code=_CODE, error_message=_WHY)
        call.reply(DeleteAclsResponse(filter_results=[refusal] * len(request.filters)))
