"""What one user's credential and Secret should be."""

from datetime import datetime
from typing import NamedTuple

from streamcluster_operator.kinds import USER, annotation
from streamcluster_operator.resources.conditions import Finding
from streamcluster_operator.resources.listeners import ListenerStatus
from streamcluster_operator.resources.user import ROTATE_ANNOTATION, CredentialKind, UserSpec
from streamcluster_operator.user.credential import (
    Credential,
    certificate_for,
    new_password,
    supplied_password,
)
from streamcluster_operator.user.facts import Declared, Setting
from streamcluster_operator.user.secret import LISTENER_ANNOTATION, ROTATED_ANNOTATION, Contents

EARLIER_SECRET = "EarlierSecretRemains"
WAITING_FOR_LISTENER = "WaitingForListener"
_KINDS: dict[str, CredentialKind] = {
    "plain": "Password",
    "scram-sha-256": "Password",
    "scram-sha-512": "Password",
    "tls": "Certificate",
}


class Plan(NamedTuple):
    # What to report if all goes well.
    finding: Finding
    # What the brokers should accept. With None they are told nothing.
    credential: Credential | None
    # For the Secret, once the brokers have that.
    contents: Contents | None = None
    # For the Secret until then: the credential that it has, with today's address and authorities.
    meanwhile: Contents | None = None


def plan(user: Declared, setting: Setting, now: datetime) -> Plan:
    """Whatever is wrong, a user keeps the credential in its Secret and gains no other."""
    spec, held = user.spec, user.held
    if isinstance(spec, str):
        return Plan(Finding(False, "InvalidSpec", spec), held)
    if conflict := _conflict(user, setting):
        return Plan(conflict, None)
    listener = _listener(spec, setting, user.noted(LISTENER_ANNOTATION))
    if isinstance(listener, Finding):
        return Plan(listener, held)
    kind, bundle = _KINDS[listener.authentication], setting.ring.bundle if setting.ring else ""
    usable = held if held and held.kind == kind else None
    done, asked = user.noted(ROTATED_ANNOTATION), annotation(user.resource, ROTATE_ANNOTATION)
    meanwhile = Contents(usable, listener, bundle, done) if usable else None
    kept = usable if asked in ("", done) else None
    if kind == "Certificate":
        credential = certificate_for(user.name, kept, setting.ring, setting.certificate_days, now)
    elif spec.password_from:
        credential = supplied_password(spec.password_from, user.source)
    else:
        credential = kept or new_password()
    if isinstance(credential, Finding):
        return Plan(credential, held, meanwhile, meanwhile)
    contents = Contents(credential, listener, bundle, asked or done)
    return Plan(_ready(user, spec, setting, listener), credential, contents, meanwhile)


def _conflict(user: Declared, setting: Setting) -> Finding | None:
    if user.own_secret:
        return None
    if user.secret is None:
        if cluster := setting.named_secrets.get(user.name):
            message = f"the StreamCluster {cluster} expects a Secret {user.name} of its own"
            return Finding(False, "NameTaken", message)
        return None
    owners = user.secret["metadata"].get("ownerReferences", ())
    if any((each["kind"], each["name"]) == (USER.name, user.name) for each in owners):
        return Finding(False, EARLIER_SECRET, f"an earlier Secret {user.name} is still to go")
    message = f"Secret {user.name} exists and was not made for this user; rename either"
    return Finding(False, "NameTaken", message)


def _listener(spec: UserSpec, setting: Setting, current: str) -> ListenerStatus | Finding:
    """A Secret stays with its listener while that fits, and moves only to one that is ready."""
    cluster, listeners = setting.cluster, setting.listeners
    if not listeners:
        return Finding(False, WAITING_FOR_LISTENER, f"{cluster} has no listener yet")
    kind = spec.credential or ("Password" if spec.password_from or not spec.listener else None)
    fitting = [
        each
        for each in listeners
        if spec.listener in (None, each.name)
        and each.authentication in _KINDS
        and kind in (None, _KINDS[each.authentication])
    ]
    if not fitting:
        named = f" named {spec.listener}" if spec.listener else ""
        offered = ", ".join(f"{each.name} ({each.authentication})" for each in listeners)
        what = (kind or "credential").lower()
        message = f"{cluster} has no listener{named} that takes a {what}; it has {offered}"
        return Finding(False, "NoSuitableListener", message)
    chosen = min(fitting, key=lambda each: (each.name != current, each.type != "Internal"))
    has_authorities = setting.ring or not chosen.tls
    if chosen.bootstrap_servers and has_authorities and (chosen.ready or chosen.name == current):
        return chosen
    return Finding(False, WAITING_FOR_LISTENER, f"listener {chosen.name} of {cluster} is not ready")


def _ready(user: Declared, spec: UserSpec, setting: Setting, listener: ListenerStatus) -> Finding:
    message = f"Secret {user.name} works on listener {listener.name}"
    if spec.acls and not setting.has_acls:
        message += f", and may do anything until {setting.cluster} has authorization: acl"
        return Finding(True, "AclsNotEnforced", message)
    return Finding(True, "AsDeclared", message)
