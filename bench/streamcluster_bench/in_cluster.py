"""What a run does to Kubernetes from its pod. The operator grants just these two rights."""

import asyncio
from typing import TYPE_CHECKING

from streamcluster_bench import result_map
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.result import Result

if TYPE_CHECKING:
    from streamcluster_bench.kube_api import KubeApi


class InCluster:
    def __init__(self, api: "KubeApi | None" = None) -> None:
        """Build it before the load starts: importing the Kubernetes client takes a second."""
        from streamcluster_bench.kube_api import KubeApi

        self._api = api or KubeApi.of_this_pod()

    def store_result(self, name: str, result: Result) -> None:
        """Into a ConfigMap that exists."""
        try:
            patch = result_map.pack(result.to_json().encode())
            self._api.merge(self._api.path("configmaps", name), patch)
        except BenchmarkError as error:
            raise BenchmarkError(f"cannot store the result in ConfigMap {name}: {error}") from None

    async def restart_pod(self, name: str) -> None:
        """Returns once the pod has been told to stop. Its StatefulSet brings it back."""
        try:
            await asyncio.to_thread(self._api.delete_once, self._api.path("pods", name))
        except BenchmarkError as error:
            raise BenchmarkError(f"cannot restart pod {name}: {error}") from None
