"""The StreamBenchmark resource. These fields and their descriptions become its CRD."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, WithJsonSchema, model_validator

from streamcluster_bench.result import Summary
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_operator.resources.conditions import Conditions, Timestamp
from streamcluster_operator.resources.model import Model, rule, rules
from streamcluster_operator.resources.placement import Placement

KIND = "StreamBenchmark"

Phase = Literal["Waiting", "Starting", "Running", "Complete", "Failed"]

_ONE_TARGET = "set either cluster or bootstrapServers"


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


class StreamBenchmarkSpec(Placement, BenchmarkSpec):
    """One run: a preset, any fields that override it, and where it runs. It cannot be changed."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            rule("has(self.cluster) != has(self.bootstrapServers)", _ONE_TARGET),
            rule(
                "self == oldSelf", "a benchmark runs once; delete it, or apply it under a new name"
            ),
        )
    )

    cluster: Annotated[str, Field(max_length=52, pattern=r"^[a-z][-a-z0-9]*$")] | None = None
    """A StreamCluster in this namespace. The Job is held until that is Ready."""
    resources: Resources | None = None
    """The load generator's. By default it asks for half a CPU and 256Mi, and may use any CPU
    time and 2Gi."""

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if (self.cluster is None) == (self.bootstrap_servers is None):
            raise ValueError(_ONE_TARGET)
        return self


class BenchmarkStatus(Model):
    """How the run goes, and what it found."""

    observed_generation: int | None = None
    """The generation of the spec that this status is for."""
    phase: Phase | None = None
    """Waiting (for the cluster), Starting, Running, Complete or Failed."""
    message: str | None = None
    """What the run waits for, or how it ended."""
    job_name: str | None = None
    """The Job, whose log shows the progress. It is made only once."""
    completion_time: Timestamp | None = None
    """When the run ended."""
    result: Summary | None = None
    conditions: Conditions = Field(default_factory=list)
    """Complete, only for a sustained run, and Failed."""
