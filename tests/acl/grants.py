"""Short ways to write ACLs."""

from streamcluster_broker.metadata.state import Acl
from streamcluster_wire.acl_codes import CLUSTER_NAME, Operation, Pattern, Permission, Resource
from streamcluster_wire.messages.acls import AclCreation, CreateAclsRequest, DeleteAclsFilter

TOPIC, GROUP, CLUSTER = Resource.TOPIC, Resource.GROUP, Resource.CLUSTER
ID = Resource.TRANSACTIONAL_ID


def allow(operation, resource, name=CLUSTER_NAME, host="*", permission=Permission.ALLOW):
    """A name that ends in "..." is a prefix."""
    pattern = Pattern.PREFIXED if name.endswith("...") else Pattern.LITERAL
    code = Operation[operation.upper()]
    return Acl(resource, name.removesuffix("..."), pattern, code, permission, host)


def deny(*what, **where):
    return allow(*what, **where, permission=Permission.DENY)


def creation(principal, acl):
    return AclCreation(
        resource_type=acl.resource,
        resource_name=acl.name,
        resource_pattern_type=acl.pattern,
        principal=principal,
        host=acl.host,
        operation=acl.operation,
        permission_type=acl.permission,
    )


def creating(by_user):
    return CreateAclsRequest(
        creations=[creation(f"User:{name}", acl) for name, acls in by_user.items() for acl in acls]
    )


def matching(kind=DeleteAclsFilter, **fields):
    """A filter that matches everything, but for these fields."""
    codes = ("resource_type_filter", "pattern_type_filter", "operation", "permission_type")
    texts = ("resource_name_filter", "principal_filter", "host_filter")
    return kind(**dict.fromkeys(codes, 1) | dict.fromkeys(texts) | fields)
