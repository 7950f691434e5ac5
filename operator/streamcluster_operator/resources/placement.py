"""The pod fields that clusters and benchmarks share."""

from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from streamcluster_operator.resources.model import Model

_LABEL_VALUE = r"^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$"
Labels = dict[str, Annotated[str, Field(max_length=63, pattern=_LABEL_VALUE)]]
_Opaque = Annotated[
    dict[str, Any], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
]


class Toleration(Model):
    key: str | None = None
    """The taint's key. Leave it out, with operator Exists, to match every taint."""
    operator: Literal["Equal", "Exists"] | None = None
    """Equal (the default) compares the value too."""
    value: str | None = None
    """The taint's value."""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The taint's effect. Leave it out to match all effects."""
    toleration_seconds: int | None = None
    """How long the pod stays on a node after a NoExecute taint appears."""


class Affinity(Model):
    node_affinity: _Opaque | None = None
    """As in a pod."""
    pod_affinity: _Opaque | None = None
    """As in a pod."""
    pod_anti_affinity: _Opaque | None = None
    """As in a pod. The operator's own terms are added to these."""


class SecretName(Model):
    name: str
    """A Secret in this namespace."""


class Placement(Model):
    image: Annotated[str, Field(pattern=r"^\S+$")] | None = None
    """The container image. Defaults to the operator's own."""
    image_pull_secrets: list[SecretName] | None = None
    """Secrets in this namespace to pull the image with. Defaults to the names in the chart."""
    node_selector: Labels | None = None
    """Labels that a node must have."""
    tolerations: list[Toleration] | None = None
    """Taints that the pods tolerate."""
    affinity: Affinity | None = None
    """Scheduling constraints, as in a pod."""
    priority_class_name: str | None = None
    """The pods' PriorityClass."""
    labels: Labels | None = None
    """Labels for the pods. The operator's own labels take precedence."""
    annotations: dict[str, str] | None = None
    """Annotations for the pods."""
