"""A user's Secret: all that a client needs, and all that the operator remembers of the user."""

import base64
import re
from dataclasses import replace
from typing import NamedTuple

from streamcluster_bench.credentials import Credentials
from streamcluster_bench.credentials.files import folder_contents
from streamcluster_bench.credentials.layout import FILES, JAVA_FILE
from streamcluster_operator.kinds import SECRET, Owner, annotation, secret_field
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.listeners import ListenerStatus
from streamcluster_operator.resources.model import Manifest
from streamcluster_operator.user.credential import Credential, read_pair, read_password

LISTENER_ANNOTATION = f"{GROUP}/listener"
ROTATED_ANNOTATION = f"{GROUP}/rotated-for"
_FORMER_ANNOTATION = f"{GROUP}/former-certificate"


class Contents(NamedTuple):
    credential: Credential
    listener: ListenerStatus
    # The authorities to trust; empty to use the system's.
    bundle: str
    rotated_for: str


def credential_in(secret: Manifest) -> Credential | None:
    """None if it has been damaged."""
    if pair := read_pair(secret_field(secret, "user.crt"), secret_field(secret, "user.key")):
        former = annotation(secret, _FORMER_ANNOTATION)
        return Credential(pair=pair, former=former if re.fullmatch("[0-9a-f]{64}", former) else "")
    password = read_password(secret_field(secret, "password"))
    return Credential(password) if password else None


def user_secret(owner: Owner, contents: Contents) -> Manifest:
    fields = _fields(owner.name, contents)
    data = {name: base64.b64encode(text.encode()).decode() for name, text in fields.items()}
    notes = {
        LISTENER_ANNOTATION: contents.listener.name,
        ROTATED_ANNOTATION: contents.rotated_for,
        _FORMER_ANNOTATION: contents.credential.former,
    }
    secret = owner.child(SECRET, owner.name, data=data)
    secret["metadata"]["annotations"] = {name: text for name, text in notes.items() if text}
    return secret


def secret_patch(live: Manifest, wanted: Manifest) -> Manifest | None:
    """A merge patch of what differs. What others have added stays."""

    def changes(old: Manifest | None, new: Manifest, names: tuple[str, ...]) -> Manifest:
        return {name: new.get(name) for name in names if (old or {}).get(name) != new.get(name)}

    had, has = live["metadata"], wanted["metadata"]
    noted = (LISTENER_ANNOTATION, ROTATED_ANNOTATION, _FORMER_ANNOTATION)
    notes = changes(had.get("annotations"), has["annotations"], noted)
    data = changes(live.get("data"), wanted["data"], (*FILES, JAVA_FILE))
    if not (notes or data):
        return None
    metadata = {"resourceVersion": had["resourceVersion"], "annotations": notes}
    return {"metadata": metadata, "data": data}


def _fields(name: str, contents: Contents) -> dict[str, str]:
    """In the layout that a benchmark reads."""
    listener, pair = contents.listener, contents.credential.pair
    bundle = contents.bundle if listener.tls else ""
    credentials = Credentials(tls=listener.tls, ca=bundle or None)
    if pair:
        credentials = replace(credentials, certificate=pair.certificate, key=pair.key)
    else:
        mechanism, password = listener.authentication.upper(), contents.credential.password
        credentials = replace(credentials, mechanism=mechanism, username=name, password=password)
    return folder_contents(credentials, listener.bootstrap_servers or "")
