"""The operator's calls to the API server, on plain manifests. Nothing is read from a cache."""

import json
import os
from http import HTTPStatus

import aiohttp
from kubernetes.aio import client, config

from streamcluster_broker.errors import StartupError
from streamcluster_operator.kinds import EVENT, MANAGER, POD, Kind, kind_of
from streamcluster_operator.resources.model import Manifest

_TIMEOUT_SECONDS = 10


class UnreachableError(Exception):
    """The API server did not answer, or could not serve. Trying again may help."""


class RefusedError(Exception):
    """The API server said no. The message is its own."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _path(manifest: Manifest) -> str:
    metadata = manifest["metadata"]
    return kind_of(manifest).path(metadata["namespace"], metadata["name"])


def _same_object(manifest: Manifest) -> Manifest:
    """Keeps a deletion from hitting a successor of the same name."""
    return {"preconditions": {"uid": manifest["metadata"]["uid"]}}


def in_cluster() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ


class Kube:
    def __init__(self, api: client.ApiClient) -> None:
        self._api = api
        self._api.user_agent = MANAGER

    @classmethod
    async def connect(cls) -> "Kube":
        configuration = client.Configuration()
        try:
            if in_cluster():
                config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
            else:
                await config.load_kube_config(client_configuration=configuration)  # type: ignore[no-untyped-call]
        except (config.ConfigException, OSError) as error:
            raise StartupError(f"no Kubernetes credentials: {error}") from None
        return cls(client.ApiClient(configuration))

    async def aclose(self) -> None:
        await self._api.close()  # type: ignore[no-untyped-call]

    async def get(self, kind: Kind, namespace: str | None, name: str) -> Manifest | None:
        return await self._unless_gone("GET", kind.path(namespace, name))

    async def find(
        self, kind: Kind, namespace: str | None, labels: dict[str, str] | None = None
    ) -> list[Manifest]:
        selector = ",".join(f"{name}={value}" for name, value in (labels or {}).items())
        return await self.search(kind, namespace, {"labelSelector": selector})

    async def search(
        self, kind: Kind, namespace: str | None, query: dict[str, str]
    ) -> list[Manifest]:
        found = await self._call("GET", kind.path(namespace), query=query)
        return [item | {"kind": kind.name} for item in found["items"]]

    async def last_warning(self, about: Manifest) -> str:
        """The newest warning Event of an object, or nothing."""
        metadata = about["metadata"]
        # A pod that starts well has often had these two on the way.
        passing = "reason!=FailedScheduling,reason!=Unhealthy"
        about_it = f"involvedObject.uid={metadata['uid']},{passing}"
        return await self._last_warning(metadata["namespace"], about_it)

    async def last_claim_warning(self, namespace: str, name: str) -> str:
        about_it = f"involvedObject.kind=PersistentVolumeClaim,involvedObject.name={name}"
        return await self._last_warning(namespace, about_it)

    async def _last_warning(self, namespace: str, selector: str) -> str:
        query = {"fieldSelector": f"{selector},type=Warning"}
        events = (await self._call("GET", EVENT.path(namespace), query=query))["items"]
        events.sort(key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "")
        return str(events[-1].get("message", "")) if events else ""

    async def create(self, manifest: Manifest) -> Manifest:
        path = kind_of(manifest).path(manifest["metadata"]["namespace"])
        return await self._call("POST", path, manifest, {"fieldManager": MANAGER})

    async def replace(self, manifest: Manifest) -> Manifest:
        """Refused with a conflict unless the manifest's resourceVersion is still current."""
        return await self._call("PUT", _path(manifest), manifest, {"fieldManager": MANAGER})

    async def apply(self, manifest: Manifest) -> Manifest:
        query = {"fieldManager": MANAGER, "force": "true"}
        return await self._call(
            "PATCH", _path(manifest), manifest, query, "application/apply-patch+yaml"
        )

    async def merge(self, manifest: Manifest, patch: Manifest) -> Manifest:
        """Changes a few fields of this very object, whatever has become of the others."""
        metadata = patch.get("metadata", {}) | {"uid": manifest["metadata"]["uid"]}
        body = patch | {"metadata": metadata}
        query = {"fieldManager": MANAGER}
        return await self._call(
            "PATCH", _path(manifest), body, query, "application/merge-patch+json"
        )

    async def set_status(self, resource: Manifest, status: Manifest) -> None:
        if resource.get("status") != status:
            await self._unless_gone(
                "PUT", f"{_path(resource)}/status", resource | {"status": status}
            )

    async def delete(self, manifest: Manifest, **how: object) -> None:
        options = {"propagationPolicy": "Background", **how, **_same_object(manifest)}
        await self._unless_gone("DELETE", _path(manifest), options)

    async def evict(self, pod: Manifest) -> None:
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name, "namespace": namespace},
            "deleteOptions": _same_object(pod),
        }
        await self._unless_gone("POST", f"{POD.path(namespace, name)}/eviction", eviction)

    async def _unless_gone(
        self, method: str, path: str, body: Manifest | None = None
    ) -> Manifest | None:
        try:
            return await self._call(method, path, body)
        except RefusedError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def _call(
        self,
        method: str,
        path: str,
        body: Manifest | None = None,
        query: dict[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Manifest:
        request = await self._api.param_serialize(
            method,
            path,
            query_params=list((query or {}).items()),
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = await self._api.call_api(*request, _request_timeout=_TIMEOUT_SECONDS)
            text = (await response.read()).decode(errors="replace")  # type: ignore[no-untyped-call]
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UnreachableError(f"{method} {path}: {str(error) or 'timed out'}") from None
        try:
            answer: Manifest = json.loads(text)
        except ValueError:
            answer = {"message": text.strip()[:200]}
        if response.status < HTTPStatus.BAD_REQUEST:
            return answer
        message = answer.get("message", response.reason)
        # Server-side apply answers 500 to a manifest with an unknown or mistyped field.
        if response.status >= HTTPStatus.INTERNAL_SERVER_ERROR and "typed patch" not in message:
            raise UnreachableError(f"{method} {path}: {message}")
        raise RefusedError(response.status, message)
