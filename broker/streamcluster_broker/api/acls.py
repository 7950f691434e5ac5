"""DescribeAcls, CreateAcls and DeleteAcls."""

from streamcluster_broker.api.call import Call, Cluster, Handlers
from streamcluster_broker.api.proposals import DEFAULT_TIMEOUT_MS, Proposals, Step
from streamcluster_broker.metadata.acl_changes import AclFilter, CreateAcls, DeleteAcls, fault_of
from streamcluster_broker.metadata.draft import DONE, Outcome
from streamcluster_broker.metadata.state import Acl, Acls
from streamcluster_broker.runtime import Runtime
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.acls import (
    AclCreation,
    AclCreationResult,
    AclDescription,
    CreateAclsRequest,
    CreateAclsResponse,
    DeleteAclsFilterResult,
    DeleteAclsMatchingAcl,
    DeleteAclsRequest,
    DeleteAclsResponse,
    DescribeAclsRequest,
    DescribeAclsResource,
    DescribeAclsResponse,
)

_DISABLED = Outcome(ErrorCode.SECURITY_DISABLED, "This cluster's authorization is none, not acl.")


class AclApi:
    def __init__(self, runtime: Runtime, cluster: Cluster, is_enabled: bool) -> None:
        self._cluster = cluster
        self._proposals = Proposals(runtime, cluster)
        self._is_enabled = is_enabled

    def handlers(self) -> Handlers:
        return {
            DescribeAclsRequest: self._describe,
            CreateAclsRequest: self._create,
            DeleteAclsRequest: self._delete,
        }

    def _describe(self, call: Call, request: DescribeAclsRequest) -> None:
        wanted = _filter_of(request)
        if refusal := self._refusal(wanted.fault()):
            call.reply(
                DescribeAclsResponse(error_code=refusal.error, error_message=refusal.message)
            )
            return
        by_pattern: dict[tuple[int, str, int], list[AclDescription]] = {}
        for principal, acls in wanted.select(self._cluster.state.acls).items():
            for acl in acls:
                by_pattern.setdefault((acl.resource, acl.name, acl.pattern), []).append(
                    AclDescription(
                        principal=principal,
                        host=acl.host,
                        operation=acl.operation,
                        permission_type=acl.permission,
                    )
                )
        resources = [
            DescribeAclsResource(
                resource_type=resource, resource_name=name, pattern_type=pattern, acls=described
            )
            for (resource, name, pattern), described in by_pattern.items()
        ]
        call.reply(DescribeAclsResponse(resources=resources))

    def _create(self, call: Call, request: CreateAclsRequest) -> None:
        """The sound ones are stored in one swap, so an allowance never precedes its exception."""
        refusals = []
        sound: dict[str, list[Acl]] = {}
        for creation in request.creations:
            acl = _acl_of(creation)
            refusals.append(self._refusal(fault_of(creation.principal, acl)))
            if refusals[-1] is None:
                sound.setdefault(creation.principal, []).append(acl)

        def answer(outcomes: list[Outcome]) -> None:
            results = [
                AclCreationResult(error_code=outcome.error, error_message=outcome.message)
                for outcome in (refusal or outcomes[0] for refusal in refusals)
            ]
            call.reply(CreateAclsResponse(results=results))

        step: Step = (
            CreateAcls({who: tuple(acls) for who, acls in sound.items()}) if sound else DONE
        )
        self._proposals.settle([step], DEFAULT_TIMEOUT_MS, answer)

    def _delete(self, call: Call, request: DeleteAclsRequest) -> None:
        judged = [(each, self._refusal(each.fault())) for each in map(_filter_of, request.filters)]
        sound = tuple(each for each, refusal in judged if refusal is None)

        def answer(outcomes: list[Outcome]) -> None:
            results = [
                DeleteAclsFilterResult(
                    error_code=outcome.error,
                    error_message=outcome.message,
                    matching_acls=_listed(each.select(outcome.deleted_acls)),
                )
                for each, outcome in ((each, refusal or outcomes[0]) for each, refusal in judged)
            ]
            call.reply(DeleteAclsResponse(filter_results=results))

        self._proposals.settle([DeleteAcls(sound) if sound else DONE], DEFAULT_TIMEOUT_MS, answer)

    def _refusal(self, fault: str | None) -> Outcome | None:
        if not self._is_enabled:
            return _DISABLED
        return Outcome(ErrorCode.INVALID_REQUEST, fault) if fault else None


def _acl_of(creation: AclCreation) -> Acl:
    return Acl(
        creation.resource_type,
        creation.resource_name,
        creation.resource_pattern_type,
        creation.operation,
        creation.permission_type,
        creation.host,
    )


def _filter_of(given: DescribeAclsRequest) -> AclFilter:
    return AclFilter(
        resource=given.resource_type_filter,
        name=given.resource_name_filter,
        pattern=given.pattern_type_filter,
        principal=given.principal_filter,
        host=given.host_filter,
        operation=given.operation,
        permission=given.permission_type,
    )


def _listed(deleted: Acls) -> list[DeleteAclsMatchingAcl]:
    return [
        DeleteAclsMatchingAcl(
            error_message=None,
            resource_type=acl.resource,
            resource_name=acl.name,
            pattern_type=acl.pattern,
            principal=principal,
            host=acl.host,
            operation=acl.operation,
            permission_type=acl.permission,
        )
        for principal, acls in deleted.items()
        for acl in acls
    ]
