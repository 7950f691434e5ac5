"""A local cluster's certificates, and the credentials of its super user."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from streamcluster_broker.settings import Authentication, BrokerSettings, TlsSettings
from streamcluster_broker.status import OPERATOR_USER, operator_password
from streamcluster_cli.local.ports import LOOPBACK

CREDENTIALS = "credentials"
# The subject of the client certificate.
ADMIN = "streamcluster-admin"
ADMIN_PRINCIPAL = f"User:CN={ADMIN}"
CA_FILE, _CA_KEY_FILE, _CERT_FILE, _KEY_FILE = "ca.crt", "ca.key", "broker.crt", "broker.key"
_LIFETIME = timedelta(days=3650)


def tls_settings(authentication: Authentication = "none") -> TlsSettings:
    client_ca_file = CA_FILE if authentication == "tls" else None
    return TlsSettings(cert_file=_CERT_FILE, key_file=_KEY_FILE, client_ca_file=client_ca_file)


def secret_files(
    brokers: Sequence[BrokerSettings], cluster_key: bytes, bootstraps: Mapping[str, str]
) -> dict[str, str]:
    """By their paths in the folder. `bootstraps` are by listener."""
    listeners = [each for each in brokers[0].listeners if each.protocol != "PLAINTEXT"]
    if not (listeners or brokers[0].tls):
        return {}
    from streamcluster_bench.credentials import Credentials
    from streamcluster_bench.credentials.files import folder_contents
    from streamcluster_operator.certificates import issue, new_authority

    now = datetime.now(UTC)
    authority = new_authority("streamcluster local", now, _LIFETIME)
    files = {}
    if brokers[0].tls:
        serving = issue(authority, "broker", now, _LIFETIME, (LOOPBACK, "localhost"))
        names = (CA_FILE, _CA_KEY_FILE, _CERT_FILE, _KEY_FILE)
        files = dict(zip(names, (*authority, *serving), strict=True))
    for listener in listeners:
        identity = {}
        if listener.authentication == "tls":
            identity = issue(authority, ADMIN, now, _LIFETIME)._asdict()
        elif listener.authentication != "none":
            identity = {
                "mechanism": listener.authentication.upper(),
                "username": OPERATOR_USER,
                "password": operator_password(cluster_key),
            }
        ca = authority.certificate if listener.tls else None
        credentials = Credentials(tls=bool(ca), ca=ca, check_hostname=True, **identity)
        for name, text in folder_contents(credentials, bootstraps[listener.name]).items():
            files[f"{CREDENTIALS}/{listener.name}/{name}"] = text
    return files
