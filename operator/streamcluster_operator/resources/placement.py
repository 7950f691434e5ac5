"""The pod fields that clusters and benchmarks share."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, WithJsonSchema

from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.model import Model
from streamcluster_operator.resources.security import LocalName

_LABEL_VALUE = r"^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$"
Labels = dict[str, Annotated[str, Field(max_length=63, pattern=_LABEL_VALUE)]]
_Opaque = Annotated[
    dict[str, Any], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
]

# Through these a kubelet, a container runtime or Istio's injector gives a pod more than its
# securityContext and its volumes say: no AppArmor profile, say, or a device or a path of the host.
_LOOSENING = (
    "container.apparmor.security.",
    "container.seccomp.security.",
    "seccomp.security.",
    "security.alpha.kubernetes.io/",
    "kubernetes.io/config.",
    "cdi.k8s.io/",
    "devices.nri.io",
    "mounts.nri.io",
    "cdi-devices.nri.io",
    "io.containerd.",
    "io.kubernetes.cri",
    "io.katacontainers.",
    "dev.gvisor.",
    "org.systemd.",
    "run.oci.",
    "inject.istio.io/templates",
    "sidecar.istio.io/enableCoreDump",
    "sidecar.istio.io/proxyImage",
    "sidecar.istio.io/userVolume",
)


def _confining(annotations: dict[str, str]) -> dict[str, str]:
    for name in annotations:
        if name.lower().startswith(tuple(map(str.lower, _LOOSENING))):
            raise ValueError(f"{name} could loosen a pod's confinement, so it is not passed on")
    return annotations


def _not_ours(labels: dict[str, str]) -> dict[str, str]:
    """With one of them a pod would pass for a broker, to Services and to NetworkPolicies."""
    for name in labels:
        if name.startswith(f"{GROUP}/"):
            raise ValueError(f"{name} is the operator's to set")
    return labels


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
    name: LocalName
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
    labels: Annotated[Labels, AfterValidator(_not_ours)] | None = None
    """Labels for the pods, but none under streamcluster.io/. The operator's own take precedence."""
    annotations: Annotated[dict[str, str], AfterValidator(_confining)] | None = None
    """Annotations for the pods. Those that could loosen their confinement are refused."""
