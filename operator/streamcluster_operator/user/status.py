"""A StreamUser's status and Events."""

from datetime import datetime

from streamcluster_operator.cluster.tls import pem
from streamcluster_operator.resources.conditions import Finding, conditions_from, timestamp
from streamcluster_operator.resources.user import UserStatus
from streamcluster_operator.user.credential import NO_AUTHORITY, Credential
from streamcluster_operator.user.decide import EARLIER_SECRET, WAITING_FOR_LISTENER
from streamcluster_operator.user.facts import Declared
from streamcluster_operator.user.secret import LISTENER_ANNOTATION, ROTATED_ANNOTATION

UNAVAILABLE = "ClusterUnavailable"
# Time ends these, so they get no Event and an early next pass.
PASSING = (UNAVAILABLE, EARLIER_SECRET, WAITING_FOR_LISTENER, NO_AUTHORITY.reason)


def _previous(user: Declared) -> UserStatus:
    return UserStatus.model_validate(user.resource.get("status", {}), extra="ignore")


def status_of(user: Declared, finding: Finding, now: datetime) -> UserStatus:
    generation, held = user.resource["metadata"]["generation"], user.held
    pair = held.pair if held else None
    return UserStatus(
        observed_generation=generation,
        principal=f"User:{user.name}",
        listener=user.noted(LISTENER_ANNOTATION) or None,
        credential=held.kind if held else None,
        certificate_expiry=timestamp(pem.expiry(pair.certificate)) if pair else None,
        rotated_for=user.noted(ROTATED_ANNOTATION) or None,
        conditions=conditions_from({"Ready": finding}, _previous(user).conditions, generation, now),
    )


def needs_warning(user: Declared, finding: Finding) -> bool:
    said = [(each.reason, each.message) for each in _previous(user).conditions]
    return finding.reason not in ("AsDeclared", *PASSING) and finding[1:] not in said


def change_of(name: str, old: Credential | None, new: Credential) -> tuple[str, str] | None:
    """The reason and the message of an Event."""
    what = new.kind.lower()
    if old is None:
        return "Issued", f"put a {what} in Secret {name}"
    if old == new:
        return None
    if new.former:
        return "Renewed", f"Secret {name} has a new certificate; the old one works until it expires"
    return "Rotated", f"Secret {name} has a new {what}; the old {old.kind.lower()} no longer works"
