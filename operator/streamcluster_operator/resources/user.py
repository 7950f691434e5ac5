"""The StreamUser resource. These fields and their descriptions become its CRD."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from streamcluster_broker.settings import LISTENER_NAME
from streamcluster_broker.status import OPERATOR_USER
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.conditions import Conditions, Timestamp
from streamcluster_operator.resources.model import (
    Model,
    Size,
    rule,
    rules,
    size_in_bytes,
    size_in_cel,
)
from streamcluster_operator.resources.security import LocalName

KIND = "StreamUser"
# On the resource. Each new value asks once.
ROTATE_ANNOTATION = f"{GROUP}/rotate"
# It must fit a label's value, and a certificate's common name.
MAX_USER_NAME = 63
# Of a StreamCluster's own Secrets. That cluster may be made later, so all such names are kept.
RESERVED_ENDINGS = ("-key", "-register", "-authority", "-serving")

CredentialKind = Literal["Password", "Certificate"]
Operation = Literal[
    "All", "Read", "Write", "Create", "Delete", "Alter", "Describe", "ClusterAction",
    "DescribeConfigs", "AlterConfigs", "IdempotentWrite",
]  # fmt: skip

# Those that some request asks for. Any other would look like a right, and give none.
_OPERATIONS = {
    "Topic": "All Read Write Create Delete Alter Describe DescribeConfigs AlterConfigs",
    "Group": "All Read Delete Describe DescribeConfigs AlterConfigs",
    "TransactionalId": "All Write Describe",
    "Cluster": "All Create Alter Describe ClusterAction DescribeConfigs AlterConfigs "
    "IdempotentWrite",
}
_TOO_LONG = f"a user's name has at most {MAX_USER_NAME} characters"
_IS_OPERATOR = f"{OPERATOR_USER} is the name of the operator's own user"
_IS_RESERVED = (
    f"a name that ends in {', '.join(RESERVED_ENDINGS[:-1])} or {RESERVED_ENDINGS[-1]} "
    "is kept for the Secrets of StreamClusters"
)
_OWN_SECRET = "names the Secret that the operator makes for this user; use another"
_NEEDS_NAME = "every resource but Cluster needs a name, and Cluster takes none and no prefix"
_NO_WILDCARD = "* is a wildcard only as a whole Literal name; for a prefix use pattern: Prefixed"
_NO_PASSWORD = "a Certificate user has no password"
_TOO_SLOW = "must be at least 1; leave it out for no limit"

NAME_RULES = [
    rule(f"size(self.metadata.name) <= {MAX_USER_NAME}", _TOO_LONG),
    rule(f"self.metadata.name != '{OPERATOR_USER}'", _IS_OPERATOR),
    rule(f"!self.metadata.name.matches('({'|'.join(RESERVED_ENDINGS)})$')", _IS_RESERVED),
    rule(
        "!has(self.spec.passwordFrom) || self.spec.passwordFrom.name != self.metadata.name",
        _OWN_SECRET,
        ".spec.passwordFrom",
    ),
]


def name_fault(name: str) -> str | None:
    if len(name) > MAX_USER_NAME:
        return _TOO_LONG
    if name == OPERATOR_USER:
        return _IS_OPERATOR
    return _IS_RESERVED if name.endswith(RESERVED_ENDINGS) else None


def _takes_only(resource: str) -> str:
    return f"a {resource} takes only {', '.join(_OPERATIONS[resource].split())}"


def _host(host: str) -> str:
    if host == "*":
        return host
    return str(ipaddress.ip_network(host) if "/" in host else ipaddress.ip_address(host))


def _rate(size: str) -> str:
    if size_in_bytes(size) < 1:
        raise ValueError(_TOO_SLOW)
    return size


class Acl(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "self.resource == 'Cluster' ? !has(self.name) && self.pattern == 'Literal'"
                " : has(self.name)",
                _NEEDS_NAME,
            ),
            rule(
                "!has(self.name) || !self.name.endsWith('*')"
                " || (self.name == '*' && self.pattern == 'Literal')",
                _NO_WILDCARD,
                ".name",
            ),
            *(
                rule(
                    f"self.resource != '{resource}'"
                    f" || self.operations.all(each, each in {allowed.split()})",
                    _takes_only(resource),
                    ".operations",
                )
                for resource, allowed in _OPERATIONS.items()
            ),
        )
    )

    resource: Literal["Topic", "Group", "TransactionalId", "Cluster"]
    """The kind of thing that the rule is about."""
    name: Annotated[str, Field(max_length=255, pattern=r"^\S(.*\S)?$")] | None = None
    """Its name, or * for all of that kind. Cluster takes none."""
    pattern: Literal["Literal", "Prefixed"] = "Literal"
    """With Prefixed, the rule covers every name that starts with this one."""
    operations: Annotated[list[Operation], Field(min_length=1, max_length=11)]
    """As in Kafka. To allow Read, Write, Delete or Alter is to allow Describe too."""
    permission: Literal["Allow", "Deny"] = "Allow"
    """Deny wins over Allow."""
    host: Annotated[
        str,
        Field(max_length=49, pattern=r"^([*]|[0-9a-fA-F]*[.:][0-9a-fA-F.:]*(/[0-9]{1,3})?)$"),
        AfterValidator(_host),
    ] = "*"
    """The client's IP address, a network like 10.0.0.0/8, or * for any."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        is_bare = self.name is None and self.pattern == "Literal"
        if not (is_bare if self.resource == "Cluster" else self.name):
            raise ValueError(_NEEDS_NAME)
        if (self.name or "").endswith("*") and (self.name, self.pattern) != ("*", "Literal"):
            raise ValueError(_NO_WILDCARD)
        if not set(self.operations) <= set(_OPERATIONS[self.resource].split()):
            raise ValueError(_takes_only(self.resource))
        return self


class ByteRates(Model):
    """A client that goes faster is throttled, as in Kafka."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            *(
                rule(
                    f"!has(self.{field}) || {size_in_cel(f'self.{field}')} >= 1.0",
                    _TOO_SLOW,
                    f".{field}",
                )
                for field in ("producerByteRate", "consumerByteRate")
            )
        )
    )

    producer_byte_rate: Annotated[Size, AfterValidator(_rate)] | None = None
    """Bytes a second that the user may write to each shard, like 10Mi."""
    consumer_byte_rate: Annotated[Size, AfterValidator(_rate)] | None = None
    """Bytes a second that it may read from each shard."""


class PasswordSource(Model):
    name: LocalName
    """A Secret in this namespace."""
    key: Annotated[str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")] = "password"
    """The key that holds the password. A line break at its end is dropped."""


class UserSpec(Model):
    """A user of a StreamCluster. It has the resource's name, and so has its Secret."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            rule("self.cluster == oldSelf.cluster", "cannot be changed", ".cluster"),
            rule(
                "!has(self.passwordFrom) || !has(self.credential) || self.credential == 'Password'",
                _NO_PASSWORD,
                ".passwordFrom",
            ),
        )
    )

    cluster: Annotated[str, Field(max_length=52, pattern=r"^[a-z][-a-z0-9]*$")]
    """A StreamCluster in this namespace. It cannot be changed."""
    listener: Annotated[str, Field(max_length=11, pattern=LISTENER_NAME)] | None = None
    """The listener that the Secret is for. Defaults to the first that takes the credential, an
    Internal one if there is any."""
    credential: CredentialKind | None = None
    """Defaults to what the named listener takes, or else to Password."""
    password_from: PasswordSource | None = None
    """Where a password of your own is. Without it the operator makes one."""
    acls: Annotated[list[Acl], Field(max_length=200)] = Field(default_factory=list)
    """What the user may do, if the cluster has authorization: acl."""
    quotas: ByteRates | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.password_from and self.credential == "Certificate":
            raise ValueError(f"passwordFrom: {_NO_PASSWORD}")
        return self


class UserStatus(Model):
    """What the operator last saw."""

    observed_generation: int | None = None
    """The generation of the spec that this status is for."""
    principal: str | None = None
    """The user as ACLs and superUsers name it."""
    listener: str | None = None
    """The listener that the Secret is for."""
    credential: CredentialKind | None = None
    """What the Secret holds."""
    certificate_expiry: Timestamp | None = None
    """When its certificate ends."""
    rotated_for: str | None = None
    """The value of the annotation streamcluster.io/rotate that was last acted on."""
    conditions: Conditions = Field(default_factory=list)
    """Ready: the brokers have the user as declared, and the Secret works."""
