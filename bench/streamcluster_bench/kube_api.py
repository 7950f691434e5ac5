"""Blocking calls to Kubernetes' API on plain manifests, with one-line errors."""

import json
import os
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any

import urllib3
import yaml
from kubernetes import client, config

from streamcluster_bench.errors import BenchmarkError

Manifest = dict[str, Any]

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_TIMEOUT_SECONDS = 10
_PAUSES_SECONDS = (0.5, 1, 2, 4, 8)


class RefusedError(BenchmarkError):
    """The API server said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class UnreachableError(BenchmarkError):
    """The API server did not answer, or could not serve. Trying again may help."""


class KubeApi:
    """The objects of one namespace."""

    def __init__(self, configuration: client.Configuration, namespace: str) -> None:
        self.namespace = namespace
        # Before each further try of a call that may be repeated.
        self.pauses: tuple[float, ...] = _PAUSES_SECONDS
        configuration.retries = 0
        self._client = client.ApiClient(configuration)

    @classmethod
    def of_this_pod(cls, namespace: str | None = None) -> "KubeApi":
        configuration = client.Configuration()
        try:
            config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
            return cls(configuration, namespace or _OWN_NAMESPACE.read_text().strip())
        except (config.ConfigException, OSError) as error:
            raise BenchmarkError(f"not in a pod with a service account: {error}") from None

    @classmethod
    def like_kubectl(
        cls, namespace: str | None = None, context: str | None = None, kubeconfig: str | None = None
    ) -> "KubeApi":
        """By a kubeconfig's context, the current one by default, or else by this pod's account."""
        named = kubeconfig or os.environ.get("KUBECONFIG")
        file = named or str(Path("~/.kube/config").expanduser())
        exists = any(Path(each).expanduser().is_file() for each in file.split(os.pathsep))
        if "KUBERNETES_SERVICE_HOST" in os.environ and not (named or context or exists):
            return cls.of_this_pod(namespace)
        if not exists:
            raise BenchmarkError(f"no Kubernetes credentials: there is no kubeconfig at {file}")
        configuration = client.Configuration()
        try:
            merged = config.kube_config.KubeConfigMerger(file)  # type: ignore[no-untyped-call]
            loader = config.kube_config.KubeConfigLoader(  # type: ignore[no-untyped-call]
                merged.config, context, config_base_path=None, config_persister=merged.save_changes
            )
            loader.load_and_set(configuration)  # type: ignore[no-untyped-call]
            usual = loader.current_context["context"].get("namespace")
        except (config.ConfigException, OSError) as error:
            raise BenchmarkError(f"no Kubernetes credentials in {file}: {error}") from None
        except yaml.YAMLError:  # its message would quote a line, which may hold a token
            raise BenchmarkError(f"{file} is not valid YAML") from None
        except (TypeError, AttributeError, ValueError):
            raise BenchmarkError(f"{file} is not a kubeconfig") from None
        return cls(configuration, namespace or usual or "default")

    def path(self, plural: str, name: str = "", api_version: str = "v1") -> str:
        root = "apis" if "/" in api_version else "api"
        return f"/{root}/{api_version}/namespaces/{self.namespace}/{plural}/{name}".rstrip("/")

    def get(self, path: str, **query: str) -> Manifest | None:
        return self._unless_gone("GET", path, query)

    def create(self, path: str, manifest: Manifest) -> Manifest:
        return self._once("POST", path, manifest, {"fieldValidation": "Strict"})

    def merge(self, path: str, patch: Manifest) -> Manifest:
        return self._patiently("PATCH", path, patch, {})

    def delete(self, path: str) -> None:
        self._unless_gone("DELETE", path, {})

    def delete_once(self, path: str) -> None:
        """For an object that comes back under its name, which a second try would hit too."""
        self._once("DELETE", path, None, {})

    def _unless_gone(self, method: str, path: str, query: dict[str, str]) -> Manifest | None:
        try:
            return self._patiently(method, path, None, query)
        except RefusedError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def _patiently(
        self, method: str, path: str, body: Manifest | None, query: dict[str, str]
    ) -> Manifest:
        for pause in self.pauses:
            try:
                return self._once(method, path, body, query)
            except UnreachableError:
                time.sleep(pause)
        return self._once(method, path, body, query)

    def _once(
        self, method: str, path: str, body: Manifest | None, query: dict[str, str]
    ) -> Manifest:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = self._client.call_api(*request, _request_timeout=_TIMEOUT_SECONDS)
            text = response.read().decode(errors="replace")  # type: ignore[no-untyped-call]
        except (urllib3.exceptions.HTTPError, client.ApiException) as error:
            cause = " ".join(str(getattr(error, "reason", error)).split())
            raise UnreachableError(f"Kubernetes does not answer: {cause}") from None
        try:
            answer: Manifest = json.loads(text)
        except ValueError:
            answer = {"message": text[:200]}
        if response.status < HTTPStatus.MULTIPLE_CHOICES:
            return answer
        message = " ".join(str(answer.get("message") or response.reason).split())
        if (
            response.status >= HTTPStatus.INTERNAL_SERVER_ERROR
            or response.status == HTTPStatus.TOO_MANY_REQUESTS
        ):
            raise UnreachableError(f"Kubernetes cannot serve: {message}")
        raise RefusedError(response.status, message)
