"""The StreamCluster resource. These fields and their descriptions become its CRD."""

from typing import Annotated, Literal, Self

import yaml
from pydantic import ConfigDict, Field, model_validator

from streamcluster_broker.config.broker import parse_broker_config
from streamcluster_broker.settings import MAX_BROKERS, MAX_SHARDS, ConfigValue
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.broker_config import (
    FROM_REPLICATION_FACTOR,
    BrokerConfigValues,
)
from streamcluster_operator.resources.conditions import Conditions
from streamcluster_operator.resources.listeners import (
    Listeners,
    ListenerStatus,
    check_node_ports,
    plain_listener,
)
from streamcluster_operator.resources.model import (
    MEBIBYTE,
    NUMBER,
    ClassName,
    Model,
    Size,
    parse,
    rule,
    rules,
    size_in_bytes,
    size_in_cel,
)
from streamcluster_operator.resources.peers import NetworkPolicy
from streamcluster_operator.resources.placement import Placement
from streamcluster_operator.resources.security import Etcd, Principal, Tls, TlsStatus

KIND = "StreamCluster"

# On the resource, any new value restarts every broker. On a pod, any value restarts that one.
RESTART_ANNOTATION = f"{GROUP}/restart"
# "true" on the resource.
PAUSED_ANNOTATION = f"{GROUP}/paused"
# "true" on a broker's claim.
REPLACE_ANNOTATION = f"{GROUP}/replace"

_MEMORY_PER_CPU = 256 * MEBIBYTE
_TOO_LITTLE_MEMORY = "must be at least 256Mi for each of cpus"
_TOO_MANY_REPLICAS = "must not be more than brokers"
_NEEDS_POLICY = "allowFrom and metricsFrom need networkPolicy.enabled"


class Storage(Model):
    """Each broker's volume. It outlives the resource, unless deletionPolicy is Delete."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(f"{size_in_cel('self.size')} >= 1073741824.0", "must be at least 1Gi", ".size"),
            rule(
                f"{size_in_cel('self.size')} >= {size_in_cel('oldSelf.size')}",
                "may grow, but not shrink",
                ".size",
            ),
            rule(
                "has(self.className) == has(oldSelf.className)"
                " && (!has(self.className) || self.className == oldSelf.className)",
                "cannot be changed; delete the StreamCluster and apply it again",
                ".className",
            ),
        )
    )

    class_name: ClassName | None = None
    """A StorageClass of local volumes that binds with WaitForFirstConsumer. Defaults to the class
    of the chart's localVolumes, or else to the Kubernetes cluster's default class."""
    size: Size = "10Gi"
    """The space that each broker claims. It may grow, but not shrink."""
    replace_lost: bool = True
    """Give a broker a new, empty volume once its node is gone for good, if the other brokers hold
    all its data."""


class ClusterSpec(Placement):
    """The brokers that are wanted. An empty spec gives three, at replication factor 3."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "self.replicationFactor <= self.brokers", _TOO_MANY_REPLICAS, ".replicationFactor"
            ),
            rule(
                f"{size_in_cel('self.memory')} >= double(self.cpus) * {_MEMORY_PER_CPU}.0",
                _TOO_LITTLE_MEMORY,
                ".memory",
            ),
            rule(
                "has(self.etcd) == has(oldSelf.etcd)"
                " && (!has(self.etcd) || self.etcd == oldSelf.etcd)",
                "cannot be added, changed or removed",
                ".etcd",
            ),
            rule(
                "!has(self.networkPolicy) || self.networkPolicy.enabled"
                " || (!has(self.networkPolicy.metricsFrom)"
                " && (!has(self.listeners) || self.listeners.all(l, !has(l.allowFrom))))",
                _NEEDS_POLICY,
            ),
        )
    )

    brokers: Annotated[int, Field(ge=1, le=MAX_BROKERS), NUMBER] = 3
    """How many brokers there are. Partitions move onto new ones, and off those that are to go."""
    replication_factor: Annotated[int, Field(ge=1, le=MAX_BROKERS), NUMBER] = 3
    """Replicas of each partition, for topics that name no factor and for internal topics."""
    cpus: Annotated[int, Field(ge=1, le=MAX_SHARDS), NUMBER] = 1
    """Whole CPUs for each broker. It runs one shard on each."""
    memory: Size = "1Gi"
    """Memory for each broker, its page cache included; at least 256Mi for each CPU."""
    storage: Storage = Storage()
    isolation: Literal["Required", "Preferred", "None"] = "Preferred"
    """Preferred runs one broker a node with whole CPUs, and reports in the conditions CPUsPinned
    and LocalStorage what the brokers really got. Required also withholds Ready unless both hold.
    None lets brokers share a node and its CPUs, for a laptop."""
    config: BrokerConfigValues = Field(default_factory=dict)
    """Broker settings by Kafka's names, quoted or not. Those that cannot change live restart the
    brokers in turn."""
    metadata_format: Annotated[int, Field(ge=1, le=1000), NUMBER] | None = None
    """Raises the metadata's format to this, once every broker supports it. Builds that know only
    older formats cannot run after that. It is never lowered."""
    deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """Delete makes the claims, the register and the key go with this resource, and so all data."""
    listeners: Listeners = Field(default_factory=plain_listener)
    """The ways in for clients. Without any there is one, named plain, inside Kubernetes on port
    9092, with no TLS or authentication."""
    tls: Tls | None = None
    """Where certificates come from. Brokers use TLS among themselves if this is set, even to {},
    or if any listener has TLS."""
    authorization: Literal["none", "acl"] = "none"
    """With acl, a client may do only what an ACL allows."""
    super_users: Annotated[list[Principal], Field(max_length=64)] | None = None
    """Principals that need no ACL, like User:admin."""
    network_policy: NetworkPolicy | None = None
    """The NetworkPolicy that keeps all but the listeners and the metrics shut."""
    etcd: Etcd | None = None
    """Keeps the metadata in this etcd, and not in a Secret. It cannot be changed later."""

    @property
    def has_tls(self) -> bool:
        return self.tls is not None or any(each.has_tls for each in self.listeners)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.replication_factor > self.brokers:
            raise ValueError(
                f"replicationFactor ({self.replication_factor}) {_TOO_MANY_REPLICAS} "
                f"({self.brokers})"
            )
        if size_in_bytes(self.memory) < self.cpus * _MEMORY_PER_CPU:
            raise ValueError(f"memory ({self.memory}) {_TOO_LITTLE_MEMORY} ({self.cpus})")
        parse_broker_config(self.broker_config(), self.brokers)
        check_node_ports(self.listeners, self.cpus)
        policy = self.network_policy or NetworkPolicy()
        peers = (policy.metrics_from, *(each.allow_from for each in self.listeners))
        if any(peers) and not policy.enabled:
            raise ValueError(_NEEDS_POLICY)
        return self

    def broker_config(self) -> dict[str, ConfigValue]:
        """The `config` of every broker's settings file."""
        factors = dict.fromkeys(FROM_REPLICATION_FACTOR, self.replication_factor)
        return dict(sorted({**factors, **self.config}.items()))


class BrokerSummary(Model):
    """One broker. What is unknown at present is left out."""

    name: str
    """Of its pod and its Service."""
    id: int
    """Its id, as Kafka clients see it."""
    node: str | None = None
    """The node of its pod."""
    zone: str | None = None
    """That node's zone, which is the broker's rack."""
    ready: bool = False
    """It serves clients."""
    live: bool | None = None
    """The controller counts it as alive."""
    controller: bool | None = None
    """It is the controller."""
    image: str | None = None
    """The image of its pod."""
    up_to_date: bool = False
    """Its pod matches the spec, and no restart is due."""
    replicas: int | None = None
    """Partitions that it holds."""
    leaders: int | None = None
    """Partitions that it leads."""
    catching_up: int | None = None
    """Partitions for which it is out of sync."""
    pinned: bool | None = None
    """It has CPUs of its own."""
    disk: str | None = None
    """The device that its data is on."""
    capacity: str | None = None
    """The size of its claim's volume."""
    disk_used_percent: int | None = None
    """How full the file system of its data is, to within 2 points."""


class ClusterStatus(Model):
    """What the operator last saw."""

    observed_generation: int | None = None
    """The generation of the spec that this status is for."""
    bootstrap_servers: str | None = None
    """The first listener's address."""
    listeners: list[ListenerStatus] = Field(default_factory=list)
    """Each listener, in the spec's order."""
    tls: TlsStatus | None = None
    """The certificates, if the cluster has TLS."""
    cluster_id: str | None = None
    """The cluster's id, as Kafka clients see it."""
    ready_brokers: int = 0
    """How many brokers are ready."""
    replicas: int = 0
    """How many brokers there are, with those that are still being emptied."""
    selector: str | None = None
    """The label selector of the brokers' pods."""
    metadata_format: int | None = None
    """The format that the metadata is in."""
    under_replicated_partitions: int | None = None
    """Partitions with a replica that is out of sync."""
    offline_partitions: int | None = None
    """Partitions without a leader."""
    deletion_policy: Literal["Retain", "Delete"] | None = None
    """The one that the claims and Secrets are marked with at present."""
    brokers: list[BrokerSummary] = Field(default_factory=list)
    """Each broker, by id."""
    conditions: Conditions = Field(default_factory=list)
    """Ready, UpToDate, InSync, VolumesAvailable, VolumesSized, CPUsPinned, LocalStorage,
    StorageClassSuitable, ListenersReady, CertificatesValid and Paused."""


def load_cluster_spec(text: str) -> ClusterSpec:
    """The spec of the one StreamCluster in a YAML file; else ValueError, with one clear line."""
    try:
        documents = list(yaml.safe_load_all(text))
        for node in yaml.compose_all(text, yaml.SafeLoader):
            _refuse_repeated_keys(node)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{line}not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise ValueError("not YAML text") from None
    clusters = [each for each in documents if isinstance(each, dict) and each.get("kind") == KIND]
    if len(clusters) != 1:
        raise ValueError(f"expected one document with kind: {KIND}, but found {len(clusters)}")
    for field in clusters[0]:
        if field not in ("apiVersion", "kind", "metadata", "spec", "status"):
            raise ValueError(f"{field!r} is not a top-level field; does it belong under spec?")
    return parse(ClusterSpec, _without_nulls(clusters[0]).get("spec", {}), "spec")


def _refuse_repeated_keys(node: yaml.Node, depth: int = 6) -> None:
    """PyYAML would silently keep the last."""
    if depth and isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if key.value in seen:
                raise ValueError(f"line {key.start_mark.line + 1}: {key.value!r} is set twice")
            seen.add(key.value)
            _refuse_repeated_keys(value, depth - 1)
    elif depth and isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _refuse_repeated_keys(item, depth - 1)


def _without_nulls(mapping: dict[str, object], depth: int = 3) -> dict[str, object]:
    """Kubernetes reads a field that was left blank as absent."""
    return {
        key: _without_nulls(value, depth - 1) if depth and isinstance(value, dict) else value
        for key, value in mapping.items()
        if value is not None
    }
