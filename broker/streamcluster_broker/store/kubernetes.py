"""The register in one Kubernetes Secret, guarded by its resourceVersion.

It needs `get` and `patch` on that Secret and nothing else. A merge patch that names a
resourceVersion is refused with 409 unless that version is current, and touches no other field.
"""

import base64
import http.client
import json
import os
import secrets
import ssl
import threading
from pathlib import Path
from typing import Any
from urllib.parse import quote

from streamcluster_broker.errors import StartupError
from streamcluster_broker.store.base import Stored, StoreUnavailableError
from streamcluster_broker.store.http import HTTP_FAULTS, Endpoint

DATA_KEY = "register"
# Writing the same bytes would keep the version and so fence nothing: every swap changes this too.
NONCE_KEY = "nonce"
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class KubernetesStore:
    def __init__(
        self,
        namespace: str,
        name: str,
        *,
        url: str | None = None,
        ca_file: str | Path = SERVICE_ACCOUNT / "ca.crt",
        token_file: str | Path = SERVICE_ACCOUNT / "token",
        token: str | None = None,
        timeout: float = 3.0,
    ) -> None:
        """The defaults are the pod's own API server and service account."""
        url = url or _in_cluster_url()
        try:
            context = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise StartupError(f"{ca_file}: cannot read the API server's CA: {error}") from None
        # Python 3.13's strict mode rejects the CAs of many older clusters, which kubectl accepts.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._endpoint = Endpoint(url, timeout, lambda: context)
        self._path = (
            f"/api/v1/namespaces/{quote(namespace, safe='')}/secrets/{quote(name, safe='')}"
        )
        self._title = f"the Secret {namespace}/{name}"
        self._token = token
        self._token_file = Path(token_file)
        self._lock = threading.Lock()

    def read(self) -> Stored:
        return self._stored(*self._call("GET"))

    def swap(self, version: str, value: bytes) -> str | None:
        if version in ("", "0"):
            return None  # The API server would take these as "overwrite whatever is there".
        data = {DATA_KEY: value, NONCE_KEY: secrets.token_bytes(12)}
        patch = {
            "metadata": {"resourceVersion": version},
            "data": {key: base64.b64encode(content).decode() for key, content in data.items()},
        }
        status, body = self._call("PATCH", json.dumps(patch).encode())
        return None if status == http.client.CONFLICT else self._stored(status, body).version

    def close(self) -> None:
        self._endpoint.close()

    def _call(self, method: str, body: bytes | None = None) -> tuple[int, bytes]:
        with self._lock:
            try:
                # The kubelet replaces the token before it expires.
                token = self._token or self._token_file.read_text().strip()
                headers = {
                    "Authorization": f"Bearer {token}",
                    "Accept": "application/json",
                    "Content-Type": "application/merge-patch+json",
                }
                return self._endpoint.call(method, self._path, body, headers)
            except HTTP_FAULTS as error:
                raise StoreUnavailableError(f"cannot reach {self._title}: {error}") from error

    def _stored(self, status: int, body: bytes) -> Stored:
        if status == http.client.NOT_FOUND:
            raise StoreUnavailableError(f"{self._title}, which holds the register, does not exist")
        try:
            document: Any = json.loads(body)
            if status != http.client.OK:
                raise StoreUnavailableError(f"{self._title}: HTTP {status}: {document['message']}")
            value = base64.b64decode((document.get("data") or {}).get(DATA_KEY) or "")
            return Stored(value, document["metadata"]["resourceVersion"])
        except (ValueError, LookupError, TypeError, AttributeError):
            raise StoreUnavailableError(
                f"{self._title}: HTTP {status} with a body that is not the API server's"
            ) from None


def _in_cluster_url() -> str:
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    if not host:
        raise StartupError(
            "store: the kubernetes store works only in a pod (KUBERNETES_SERVICE_HOST is not set)"
        )
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
