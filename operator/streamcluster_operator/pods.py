"""What broker and benchmark pods share: their template, and why one is not running."""

from typing import NamedTuple

from streamcluster_operator.kinds import Owner, condition_of
from streamcluster_operator.options import Defaults
from streamcluster_operator.resources.model import Manifest, dump
from streamcluster_operator.resources.placement import Placement

# The image's own user.
_USER_ID = 10001
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_STARTING = ("ContainerCreating", "PodInitializing")

IMAGE_PULL_FAILED = "ImagePullFailed"
UNSCHEDULABLE = "Unschedulable"


def pod_template(
    owner: Owner,
    placement: Placement,
    defaults: Defaults,
    *,
    container: Manifest,
    spec: Manifest,
    annotations: dict[str, str],
    anti_affinity: dict[str, list[Manifest]],
) -> Manifest:
    """A pod of one container, placed as the user asks, that passes the `restricted` level."""
    given = dump(placement)
    affinity = given.get("affinity", {})
    for field, terms in anti_affinity.items():
        apart = affinity.setdefault("podAntiAffinity", {})
        apart[field] = [*(apart.get(field) or ()), *terms]
    pull_secrets = [{"name": name} for name in defaults.image_pull_secrets]
    placed = {
        "affinity": affinity,
        "imagePullSecrets": given.get("imagePullSecrets", pull_secrets),
        **{
            field: given.get(field)
            for field in ("nodeSelector", "tolerations", "priorityClassName")
        },
    }
    return {
        "metadata": {
            "labels": (placement.labels or {}) | owner.labels(),
            "annotations": (placement.annotations or {}) | annotations,
        },
        "spec": {
            **spec,
            **{field: value for field, value in placed.items() if value},
            "enableServiceLinks": False,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _USER_ID,
                "runAsGroup": _USER_ID,
                "fsGroup": _USER_ID,
                # Otherwise every start walks all the segments on the volume.
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [
                {
                    **container,
                    "image": placement.image or defaults.image,
                    "imagePullPolicy": defaults.image_pull_policy,
                    "terminationMessagePolicy": "FallbackToLogsOnError",
                    "securityContext": {
                        "allowPrivilegeEscalation": False,
                        "readOnlyRootFilesystem": True,
                        "capabilities": {"drop": ["ALL"]},
                    },
                }
            ],
        },
    }


def on_other_node_than(labels: dict[str, str]) -> Manifest:
    return {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels}}


class Trouble(NamedTuple):
    reason: str
    message: str


def container_status(pod: Manifest, name: str) -> Manifest:
    """By name, since an admission webhook may have added others."""
    statuses = pod.get("status", {}).get("containerStatuses", ())
    return next((status for status in statuses if status["name"] == name), {})


def is_running(pod: Manifest, container: str) -> bool:
    return "running" in container_status(pod, container).get("state", {})


def how_it_ended(terminated: Manifest) -> str:
    if terminated.get("reason") == "OOMKilled":
        return "ran out of memory"
    last_line = terminated.get("message", "").strip().rpartition("\n")[2]
    return f"exited with code {terminated['exitCode']}" + (f": {last_line}" if last_line else "")


def trouble_of(pod: Manifest, container: str, warning: str = "") -> Trouble | None:
    """What keeps a pod from running, if more than time is needed. `warning` is its last Event."""
    name = pod["metadata"]["name"]
    scheduled = condition_of(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        cause = scheduled.get("message", "").partition(" preemption:")[0]
        return Trouble(UNSCHEDULABLE, f"{name} cannot be scheduled: {cause}")
    status = container_status(pod, container)
    state = status.get("state", {})
    waiting = state.get("waiting", {})
    if waiting.get("reason") in _PULL_FAILURES:
        cause = waiting.get("message", waiting["reason"])
        return Trouble(IMAGE_PULL_FAILED, f"{name} cannot pull {status['image']}: {cause}")
    if "running" in state:
        return None
    if ended := state.get("terminated") or status.get("lastState", {}).get("terminated"):
        return Trouble("Crashing", f"{name} {how_it_ended(ended)}")
    if waiting and waiting.get("reason") not in _STARTING:
        warning = waiting.get("message") or waiting.get("reason", "")
    warning = pod.get("status", {}).get("message", warning)
    return Trouble("CannotStart", f"{name} cannot start: {warning}") if warning else None


def is_being_created(pod: Manifest) -> bool:
    """Only Events say what holds such a pod up: a volume that will not mount, say."""
    status = pod.get("status", {})
    reasons = [
        each.get("state", {}).get("waiting", {}).get("reason")
        for each in status.get("containerStatuses", ())
    ]
    return status.get("phase") == "Pending" and any(reason in _STARTING for reason in reasons)
