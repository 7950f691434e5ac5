"""The register in etcd, through the JSON gateway of its v3 API.

One transaction writes the value and, beside it, a random token. A version is the value's revision
and that token, since etcd's revisions repeat once it is restored from a snapshot.
"""

import base64
import json
import secrets
import ssl
import threading
from collections import deque
from http import HTTPStatus
from pathlib import Path
from typing import Any

from streamcluster_broker.errors import StartupError
from streamcluster_broker.settings import EtcdStoreSettings
from streamcluster_broker.store.base import Stored, StoreUnavailableError
from streamcluster_broker.store.http import HTTP_FAULTS, Endpoint

_UNWRITTEN = "0:"


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


class EtcdStore:
    def __init__(self, settings: EtcdStoreSettings, timeout: float = 3.0) -> None:
        self._settings = settings
        self._value_key = _encoded(f"{settings.prefix}/register".encode())
        self._token_key = _encoded(f"{settings.prefix}/token".encode())
        # The first is the one in use.
        self._endpoints = deque(Endpoint(url, timeout, self._tls) for url in settings.endpoints)
        self._session = ""
        self._lock = threading.Lock()
        try:
            self._tls()
            self._password()
        except OSError as error:
            raise StartupError(f"store: {error}") from None

    def read(self) -> Stored:
        reads = [{"request_range": {"key": key}} for key in (self._value_key, self._token_key)]
        answer = self._transact({"success": reads})
        try:
            value, token = (
                each["response_range"].get("kvs", [{}])[0] for each in answer["responses"]
            )
            content, mark = (base64.b64decode(each.get("value", "")) for each in (value, token))
            version = f"{value['mod_revision']}:{mark.hex()}" if value else _UNWRITTEN
        except (ValueError, LookupError, TypeError, AttributeError):
            raise StoreUnavailableError("etcd's answer lacks what was asked for") from None
        return Stored(content, version)

    def swap(self, version: str, value: bytes) -> str | None:
        revision, colon, mark = version.partition(":")
        if not colon:
            return None
        # A key that does not exist has revision 0, and no value that could be compared.
        guards = [{"key": self._value_key, "target": "MOD", "mod_revision": revision}]
        if mark:
            old_token = _encoded(bytes.fromhex(mark))
            guards.append({"key": self._token_key, "target": "VALUE", "value": old_token})
        token = secrets.token_bytes(12)
        writes = [
            {"request_put": {"key": key, "value": _encoded(content)}}
            for key, content in ((self._value_key, value), (self._token_key, token))
        ]
        answer = self._transact({"compare": guards, "success": writes})
        return f"{answer['header']['revision']}:{token.hex()}" if answer.get("succeeded") else None

    def close(self) -> None:
        for endpoint in self._endpoints:
            endpoint.close()

    def _transact(self, transaction: dict[str, Any]) -> dict[str, Any]:
        """A failure leaves the next member to the caller's retry, which knows what is in doubt."""
        with self._lock:
            endpoint = self._endpoints[0]
            try:
                status, answer = self._post("/v3/kv/txn", transaction)
                if status != HTTPStatus.OK and _wants_login(answer) and self._settings.username:
                    status, answer = self._log_in()
                    if status == HTTPStatus.OK:
                        status, answer = self._post("/v3/kv/txn", transaction)
                if status == HTTPStatus.OK and "revision" in answer.get("header", ()):
                    return answer
                fault = f"HTTP {status}: {answer.get('message', 'the answer is not from etcd')}"
            except HTTP_FAULTS as error:
                fault = str(error)
            endpoint.close()
            self._endpoints.rotate(-1)
            raise StoreUnavailableError(f"etcd at {endpoint.url}: {fault}")

    def _log_in(self) -> tuple[int, dict[str, Any]]:
        self._session = ""
        login = {"name": self._settings.username, "password": self._password()}
        status, answer = self._post("/v3/auth/authenticate", login)
        self._session = answer.get("token", "")
        return status, answer

    def _post(self, path: str, document: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        # Without the last, a member that is cut off would hold the call until it times out.
        headers = {"Content-Type": "application/json", "Grpc-Metadata-hasleader": "true"}
        if self._session:
            headers["Authorization"] = self._session
        status, body = self._endpoints[0].call("POST", path, json.dumps(document).encode(), headers)
        try:
            answer = json.loads(body)
        except ValueError:
            answer = {"message": body[:200].decode(errors="replace").strip()}
        return status, answer if isinstance(answer, dict) else {}

    def _password(self) -> str:
        if (path := self._settings.password_file) is None:
            return ""
        try:
            return Path(path).read_text("utf-8-sig", errors="replace").rstrip("\r\n")
        except OSError as error:
            raise OSError(f"cannot read {path}: {error.strerror}") from None

    def _tls(self) -> ssl.SSLContext:
        settings = self._settings
        file = settings.ca_file
        try:
            context = ssl.create_default_context(cafile=file)
            if file := settings.cert_file:
                context.load_cert_chain(file, settings.key_file, password="")
        except OSError as error:
            raise OSError(f"cannot use {file}: {error.strerror}") from None
        return context


def _wants_login(answer: dict[str, Any]) -> bool:
    """etcd checks this before it does anything, so the request may be sent again."""
    causes = ("user name is empty", "invalid auth token", "revision of auth store is old")
    return any(cause in str(answer.get("message")) for cause in causes)
