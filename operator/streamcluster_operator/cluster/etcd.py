"""The brokers' settings for a register in etcd."""

from streamcluster_broker.settings import EtcdStoreSettings
from streamcluster_operator.cluster import names
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.kinds import secret_field
from streamcluster_operator.resources.conditions import Finding
from streamcluster_operator.resources.model import Manifest
from streamcluster_operator.resources.security import Etcd

_FIELDS = (names.CA_FIELD, names.CERTIFICATE_FIELD, names.PRIVATE_KEY_FIELD, "username", "password")


def etcd_store(named: Names, etcd: Etcd, secret: Manifest | None) -> EtcdStoreSettings | Finding:
    """Or else what is wrong with the Secret."""

    def unusable(fault: str) -> Finding:
        return Finding(False, "EtcdSecretUnusable", f"Secret {etcd.secret_name} {fault}")

    ca, certificate, key, username, password = files = [
        f"{names.ETCD_MOUNT}/{field}" if secret_field(secret, field).strip() else None
        for field in _FIELDS
    ]
    if etcd.secret_name and not any(files):
        return unusable(f"has none of {', '.join(_FIELDS)}" if secret else "is not there")
    if bool(certificate) != bool(key):
        return unusable("must have both tls.crt and tls.key, or neither")
    if bool(username) != bool(password):
        return unusable("must have both username and password, or neither")
    if (ca or certificate) and any(url.startswith("http:") for url in etcd.endpoints):
        return unusable("has certificates, but an endpoint is not https")
    return EtcdStoreSettings(
        endpoints=tuple(etcd.endpoints),
        prefix=etcd.prefix or f"/streamcluster/{named.namespace}/{named.cluster}",
        ca_file=ca,
        cert_file=certificate,
        key_file=key,
        username=secret_field(secret, "username").decode("utf-8-sig", "replace").strip() or None,
        password_file=password,
    )
