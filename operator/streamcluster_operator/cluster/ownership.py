"""`deletionPolicy`: an owner reference on each claim and Secret is what makes it go too."""

from collections.abc import Iterable
from typing import Literal

from streamcluster_operator.kinds import Owner, owned_by
from streamcluster_operator.resources.model import Manifest


def ownership_patch(owner: Owner, data: Manifest, policy: str) -> Manifest:
    """For the object's metadata; empty if it is as the policy wants it."""
    if owned_by(data, owner.uid) == (policy == "Delete"):
        return {}
    others = [each for each in _references(data) if each["uid"] != owner.uid]
    return {"ownerReferences": [*others, owner.reference()] if policy == "Delete" else others}


def policy_in_force(owner: Owner, data: Iterable[Manifest]) -> Literal["Retain", "Delete"]:
    return "Delete" if any(owned_by(each, owner.uid) for each in data) else "Retain"


def doomed(owner: Owner, data: Iterable[Manifest]) -> Manifest | None:
    """An object that is going with an earlier cluster of this name, and must not be built on."""
    for each in data:
        for reference in _references(each):
            if reference["kind"] == owner.kind.name and reference["uid"] != owner.uid:
                return each
    return None


def _references(manifest: Manifest) -> list[Manifest]:
    return list(manifest["metadata"].get("ownerReferences", ()))
