"""A user's Secret: all that a client needs, and all that the operator remembers of the user."""

import base64
import re
from typing import NamedTuple

from streamcluster_operator.kinds import SECRET, Owner, annotation, secret_field
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.listeners import ListenerStatus
from streamcluster_operator.resources.model import Manifest
from streamcluster_operator.user.credential import Credential, read_pair, read_password

LISTENER_ANNOTATION = f"{GROUP}/listener"
ROTATED_ANNOTATION = f"{GROUP}/rotated-for"
_FORMER_ANNOTATION = f"{GROUP}/former-certificate"
_FIELDS = (
    "bootstrap.servers",
    "security.protocol",
    "sasl.mechanism",
    "username",
    "password",
    "ca.crt",
    "user.crt",
    "user.key",
    "client.properties",
)
_PLAIN_MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule"
_SCRAM_MODULE = "org.apache.kafka.common.security.scram.ScramLoginModule"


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
    data = {name: base64.b64encode(text.encode()).decode() for name, text in fields.items() if text}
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
    data = changes(live.get("data"), wanted["data"], _FIELDS)
    if not (notes or data):
        return None
    metadata = {"resourceVersion": had["resourceVersion"], "annotations": notes}
    return {"metadata": metadata, "data": data}


def _fields(name: str, contents: Contents) -> dict[str, str]:
    credential, listener = contents.credential, contents.listener
    bundle = contents.bundle if listener.tls else ""
    common = {
        "bootstrap.servers": listener.bootstrap_servers or "",
        "security.protocol": listener.protocol,
    }
    java = {"ssl.truststore.type": "PEM", "ssl.truststore.certificates": bundle} if bundle else {}
    if credential.pair:
        own = {"user.crt": credential.pair.certificate, "user.key": credential.pair.key}
        java |= {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.certificate.chain": credential.pair.certificate,
            "ssl.keystore.key": credential.pair.key,
        }
    else:
        own = {"username": name, "password": credential.password}
        common["sasl.mechanism"] = listener.authentication.upper()
        module = _PLAIN_MODULE if listener.authentication == "plain" else _SCRAM_MODULE
        options = " ".join(f"{option}={_jaas_string(value)}" for option, value in own.items())
        java["sasl.jaas.config"] = f"{module} required {options};"
    lines = (f"{key}={_property(value)}\n" for key, value in (common | java).items())
    return common | own | {"ca.crt": bundle, "client.properties": "".join(lines)}


def _jaas_string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _property(text: str) -> str:
    """On one line and in ASCII, since Java reads such a file as Latin-1."""

    def units(match: re.Match[str]) -> str:
        return "\\u" + match[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")

    return re.sub(r"[^ -~]", units, text.replace("\\", "\\\\").replace("\n", "\\n"))
