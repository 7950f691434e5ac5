"""The StreamBenchmark resource. These fields and their descriptions become its CRD."""

from typing import Annotated, Literal, Self, get_args

from pydantic import ConfigDict, Field, WithJsonSchema, model_validator

from streamcluster_bench.result import Summary
from streamcluster_bench.spec import BenchmarkSpec, PeerName
from streamcluster_broker.settings import LISTENER_NAME
from streamcluster_operator.resources.conditions import Conditions, Timestamp
from streamcluster_operator.resources.model import ClassName, Model, Size, rule, rules
from streamcluster_operator.resources.placement import Placement
from streamcluster_operator.resources.security import LocalName

KIND = "StreamBenchmark"

Phase = Literal["Queued", "Waiting", "Starting", "Running", "Complete", "Failed"]
ENDED = ("Complete", "Failed")

_ONE_TARGET = "set either cluster or bootstrapServers"
_DISK_HAS_NO_SERVERS = "a disk run talks to no broker; leave bootstrapServers out"
_ONLY_DISK_HAS_STORAGE = "storage is only for the disk preset or driver"
_FAULT_NEEDS_CLUSTER = "fault restarts a broker's pod, so it needs cluster"
_LISTENER_NEEDS_CLUSTER = "listener names one of a StreamCluster's, so it needs cluster"
_DISK_HAS_NO_LOGIN = "a disk run talks to no broker; leave listener and credentialsSecret out"
_NEEDS_JAVA = (
    "the kafka-perf driver needs Java and Kafka's tools, which the default image lacks; "
    "set image to one that adds them"
)
_PEERS = list(get_args(PeerName))
_PEER_RUNS_LOCALLY = "this driver measures no cluster; run it with streamcluster bench run"
_IS_DISK = "(has(self.driver) ? self.driver == 'disk' : has(self.preset) && self.preset == 'disk')"


_Quantity = Annotated[
    str | int,
    WithJsonSchema(
        {"x-kubernetes-int-or-string": True, "pattern": r"^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$"}
    ),
]


class Resources(Model):
    requests: dict[str, _Quantity] | None = None
    """As in a container."""
    limits: dict[str, _Quantity] | None = None
    """As in a container."""


class Scratch(Model):
    """The volume that a disk run writes to. It is claimed for the run, and given up after it."""

    class_name: ClassName | None = None
    """The StorageClass to measure. Defaults to that of `cluster`, or else to the class that a
    StreamCluster would get."""
    size: Size = "10Gi"
    """The space to claim."""


class StreamBenchmarkSpec(Placement, BenchmarkSpec):
    """One run: a preset, any fields that override it, and where it runs. It cannot be changed."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(f"{_IS_DISK} || has(self.cluster) != has(self.bootstrapServers)", _ONE_TARGET),
            rule(f"!{_IS_DISK} || !has(self.bootstrapServers)", _DISK_HAS_NO_SERVERS),
            rule(f"{_IS_DISK} || !has(self.storage)", _ONLY_DISK_HAS_STORAGE),
            rule("!has(self.fault) || has(self.cluster)", _FAULT_NEEDS_CLUSTER),
            rule("!has(self.listener) || has(self.cluster)", _LISTENER_NEEDS_CLUSTER),
            rule(
                f"!{_IS_DISK} || !(has(self.listener) || has(self.credentialsSecret))",
                _DISK_HAS_NO_LOGIN,
            ),
            rule(
                "!has(self.driver) || self.driver != 'kafka-perf' || has(self.image)", _NEEDS_JAVA
            ),
            rule(f"!has(self.driver) || !(self.driver in {_PEERS})", _PEER_RUNS_LOCALLY),
            rule(
                "self == oldSelf", "a benchmark runs once; delete it, or apply it under a new name"
            ),
        )
    )

    cluster: Annotated[str, Field(max_length=52, pattern=r"^[a-z][-a-z0-9]*$")] | None = None
    """A StreamCluster in this namespace. The Job is held until that is Ready, and until earlier
    benchmarks on it have ended. A disk run only takes its StorageClass."""
    listener: Annotated[str, Field(max_length=11, pattern=LISTENER_NAME)] | None = None
    """Which of the cluster's listeners to use. Defaults to one that authenticates if there is a
    credentialsSecret, and else to one that does not."""
    credentials_secret: LocalName | None = None
    """A Secret in this namespace with the keys of a StreamUser's, or with client.properties."""
    storage: Scratch | None = None
    resources: Resources | None = None
    """Each worker's. By default it asks for half a CPU and 256Mi, and may use any CPU
    time and 2Gi."""

    @property
    def is_disk(self) -> bool:
        return (self.driver or self.preset) == "disk"

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        has_cluster, has_servers = self.cluster is not None, self.bootstrap_servers is not None
        for is_wrong, message in (
            (self.driver in _PEERS, _PEER_RUNS_LOCALLY),
            (not self.is_disk and has_cluster == has_servers, _ONE_TARGET),
            (self.is_disk and has_servers, _DISK_HAS_NO_SERVERS),
            (not self.is_disk and self.storage is not None, _ONLY_DISK_HAS_STORAGE),
            (self.fault is not None and not has_cluster, _FAULT_NEEDS_CLUSTER),
            (self.listener is not None and not has_cluster, _LISTENER_NEEDS_CLUSTER),
            (self.is_disk and bool(self.listener or self.credentials_secret), _DISK_HAS_NO_LOGIN),
            (self.driver == "kafka-perf" and self.image is None, _NEEDS_JAVA),
        ):
            if is_wrong:
                raise ValueError(message)
        return self


class BenchmarkStatus(Model):
    """How the run goes, and what it found."""

    observed_generation: int | None = None
    """The generation of the spec that this status is for."""
    phase: Phase | None = None
    """Queued (behind another benchmark), Waiting (for the cluster), Starting, Running, Complete
    or Failed."""
    message: str | None = None
    """What the run waits for, or how it ended."""
    job_name: str | None = None
    """The Job, whose log shows the progress. It is made only once."""
    result_config_map: str | None = None
    """The ConfigMap that gets the full result, as result.json, or as result.json.gz if it is
    large. It stays empty if the run reaches no verdict."""
    ticket: int | None = None
    """Orders benchmarks that were made in the same second."""
    turn_time: Timestamp | None = None
    """When no other benchmark was ahead of it any more."""
    completion_time: Timestamp | None = None
    """When the run ended."""
    result: Summary | None = None
    conditions: Conditions = Field(default_factory=list)
    """Complete, only for a sustained run, and Failed."""
