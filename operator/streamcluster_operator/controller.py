"""Runs the reconcilers. Watches only make them prompt: resyncs and timers alone would do."""

import asyncio
import logging
from http import HTTPStatus
from typing import NamedTuple

import aiohttp

from streamcluster_operator.benchmark.reconcile import BenchmarkReconciler
from streamcluster_operator.benchmark.standing import is_over
from streamcluster_operator.benchmark.start import Starter
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.reconcile import ClusterReconciler
from streamcluster_operator.kinds import (
    BENCHMARK,
    CLUSTER,
    OF_A_CLUSTER,
    TOPIC,
    USER,
    Kind,
    Owner,
    is_terminating,
)
from streamcluster_operator.kube import Kube, RefusedError, UnreachableError
from streamcluster_operator.metrics import Metrics
from streamcluster_operator.options import Options
from streamcluster_operator.resources.model import Manifest
from streamcluster_operator.topic.reconcile import TopicsPass
from streamcluster_operator.user.reconcile import UsersPass
from streamcluster_operator.work_queue import RetryError, WorkQueue

log = logging.getLogger(__name__)

_WORKERS = 8
_RESYNC_SECONDS = 30.0
_LOOKOUT_SECONDS = 1.0
_PASS_TIMEOUT_SECONDS = 60.0
_CONFLICT_SECONDS = 0.1


class Key(NamedTuple):
    """StreamTopics and StreamUsers go by their cluster's name, and share its key."""

    kind: Kind
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}"


class Controller:
    def __init__(self, kube: Kube, http: aiohttp.ClientSession, options: Options) -> None:
        self.queue = WorkQueue(self._reconcile)
        self.metrics = Metrics(self.queue.depth)
        self._kube = kube
        self._http = http
        self._options = options
        self._starter = Starter(kube, options)
        self._reconcilers: dict[Key, ClusterReconciler | BenchmarkReconciler] = {}

    def is_stalled(self) -> bool:
        return self.queue.stalled_seconds() > 2 * _PASS_TIMEOUT_SECONDS

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(_WORKERS):
                tasks.create_task(self.queue.work())
            tasks.create_task(self._look_out())
            while True:
                await asyncio.sleep(_RESYNC_SECONDS)
                try:
                    await self.resync()
                except (RefusedError, UnreachableError) as error:
                    log.warning("cannot list the resources: %s", error)

    async def resync(self) -> None:
        for kind in (CLUSTER, BENCHMARK):
            for namespace in self._options.namespaces or (None,):
                for resource in await self._kube.find(kind, namespace):
                    owner = Owner.of(resource)
                    key = Key(kind, owner.namespace, owner.name)
                    if self._needs_pass(key, resource):
                        self.queue.add(key)
                    if kind == CLUSTER:  # even with none of them left, a deletion may be due
                        for part in OF_A_CLUSTER:
                            self.queue.add(key._replace(kind=part))
        for part in OF_A_CLUSTER:
            for namespace in self._options.namespaces or (None,):
                for each in await self._kube.find(part, namespace):
                    key = Key(part, each["metadata"]["namespace"], each["spec"]["cluster"])
                    self.queue.add(key)

    def _needs_pass(self, key: Key, resource: Manifest) -> bool:
        """A cluster that has not been edited has a timer of its own."""
        if key.kind == BENCHMARK:
            return not is_over(resource)
        known = self._reconcilers.get(key)
        version = known.version if isinstance(known, ClusterReconciler) else None
        return bool(version != resource["metadata"]["resourceVersion"])

    async def _look_out(self) -> None:
        async def ask(key: Key, reconciler: object) -> None:
            if isinstance(reconciler, ClusterReconciler) and await reconciler.lookout.has_news():
                self.queue.add(key)

        while True:
            await asyncio.sleep(_LOOKOUT_SECONDS)
            await asyncio.gather(*(ask(*each) for each in self._reconcilers.items()))

    async def _reconcile(self, key: Key) -> float | None:
        try:
            with self.metrics.timing(key.kind):
                async with asyncio.timeout(_PASS_TIMEOUT_SECONDS):
                    return await self._pass(key)
        except (RefusedError, UnreachableError, TimeoutError) as error:
            if isinstance(error, RefusedError) and error.status == HTTPStatus.CONFLICT:
                return _CONFLICT_SECONDS  # it was edited during the pass
            raise RetryError(str(error) or "the pass took too long") from None

    async def _pass(self, key: Key) -> float | None:
        if key.kind == TOPIC:
            return await TopicsPass(self._kube, Names(key.namespace, key.name)).run()
        if key.kind == USER:
            return await UsersPass(self._kube, self._http, Names(key.namespace, key.name)).run()
        resource = await self._kube.get(*key)
        if key.kind == CLUSTER:
            self.metrics.show_cluster(key.namespace, key.name, resource)
        if resource is None or is_terminating(resource):
            self._reconcilers.pop(key, None)  # owner references do the cleaning up
            return None
        return await self._reconciler(key, Owner.of(resource)).reconcile(resource)

    def _reconciler(self, key: Key, owner: Owner) -> ClusterReconciler | BenchmarkReconciler:
        if key not in self._reconcilers or self._reconcilers[key].owner != owner:
            options = self._options
            defaults = options.defaults._replace(operator_namespace=options.lease_namespace)
            self._reconcilers[key] = (
                ClusterReconciler(self._kube, self._http, defaults, owner)
                if key.kind == CLUSTER
                else BenchmarkReconciler(self._kube, self._starter, defaults, owner)
            )
        return self._reconcilers[key]
