"""Which StorageClass a cluster's claims use, and whether it suits local volumes."""

from typing import NamedTuple

from streamcluster_operator.resources.conditions import Finding
from streamcluster_operator.resources.model import Manifest

_DEFAULT_ANNOTATION = "storageclass.kubernetes.io/is-default-class"


class Choice(NamedTuple):
    # None while no claim should be made: claims outlive the resource, and so would a typo.
    name: str | None
    finding: Finding
    may_expand: bool = False


def choose_class(wanted: str | None, classes: list[Manifest]) -> Choice:
    if wanted is None:
        defaults = [each for each in classes if _is_default(each)]
        if not defaults:
            return Choice(
                None,
                Finding(
                    False,
                    "NoDefaultStorageClass",
                    "there is no default StorageClass; list disks in the chart's localVolumes, "
                    "or set spec.storage.className",
                ),
            )
        # Kubernetes also takes the newest of several.
        newest = max(defaults, key=lambda each: each["metadata"]["creationTimestamp"])
        wanted = newest["metadata"]["name"]
    by_name = {each["metadata"]["name"]: each for each in classes}
    if wanted not in by_name:
        others = f"; there are: {', '.join(sorted(by_name))}" if by_name else ""
        message = f"StorageClass {wanted} does not exist{others}"
        return Choice(None, Finding(False, "StorageClassNotFound", message))
    may_expand = bool(by_name[wanted].get("allowVolumeExpansion"))
    if by_name[wanted].get("volumeBindingMode") != "WaitForFirstConsumer":
        message = (
            f"StorageClass {wanted} binds at once, so volumes may land where their brokers cannot "
            "run; use a class with volumeBindingMode: WaitForFirstConsumer"
        )
        return Choice(wanted, Finding(False, "BindsImmediately", message), may_expand)
    message = f"StorageClass {wanted} binds once a broker is scheduled"
    return Choice(wanted, Finding(True, "WaitsForFirstConsumer", message), may_expand)


def _is_default(storage_class: Manifest) -> bool:
    return bool(storage_class["metadata"].get("annotations", {}).get(_DEFAULT_ANNOTATION) == "true")
