"""Takes a benchmark from its spec to a released Job, one benchmark at a time on a cluster."""

import asyncio
import secrets
from datetime import datetime
from http import HTTPStatus

from streamcluster_operator.benchmark import access, needs, turns
from streamcluster_operator.benchmark.companions import companions
from streamcluster_operator.benchmark.job import job as wanted_job
from streamcluster_operator.benchmark.job import release
from streamcluster_operator.benchmark.standing import Standing, failed
from streamcluster_operator.benchmark.workload import Workload, workload_of
from streamcluster_operator.children import name_taken
from streamcluster_operator.cluster.statefulset import claimed_class
from streamcluster_operator.cluster.storage_class import choose_class
from streamcluster_operator.kinds import (
    BENCHMARK,
    CLUSTER,
    COMPONENT_LABEL,
    JOB,
    MANAGED_BY_LABEL,
    MANAGER,
    POD,
    STATEFUL_SET,
    STORAGE_CLASS,
    USER,
    Kind,
    Owner,
    kind_of,
    owned_by,
)
from streamcluster_operator.kube import Kube, RefusedError
from streamcluster_operator.options import Options
from streamcluster_operator.resources.benchmark import StreamBenchmarkSpec
from streamcluster_operator.resources.listeners import ListenerStatus
from streamcluster_operator.resources.model import Manifest, parse

_OF_ANY_BENCHMARK = {MANAGED_BY_LABEL: MANAGER, COMPONENT_LABEL: "benchmark"}


class Starter:
    """The operator has one, for all benchmarks. What it knows it reads from the API server."""

    def __init__(self, kube: Kube, options: Options) -> None:
        self._kube = kube
        self._options = options
        # Held from seeing that a cluster is free until a Job is released on it.
        self._releasing = asyncio.Lock()

    async def advance(self, resource: Manifest, job: Manifest | None, now: datetime) -> Standing:
        """`job` is the one of the benchmark's name. The phase is Starting once that is released."""
        try:
            spec = parse(StreamBenchmarkSpec, resource["spec"], "spec")
            workload = workload_of(spec, resource["metadata"]["namespace"])
        except ValueError as error:
            return failed("InvalidSpec", str(error))
        try:
            standing = await self._advance(resource, workload, job, now)
        except RefusedError as error:
            if error.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.CONFLICT):
                raise
            return failed("JobRefused", str(error))
        if standing.phase != "Waiting":
            return standing
        patience = self._options.defaults.benchmark_start_seconds
        return needs.within_patience(standing, resource, now, patience)

    async def _advance(
        self, resource: Manifest, workload: Workload, job: Manifest | None, now: datetime
    ) -> Standing:
        owner, spec = Owner.of(resource), workload.spec
        cluster = None
        if spec.cluster:
            cluster = await self._kube.get(CLUSTER, owner.namespace, spec.cluster)
        if refusal := needs.no_such_broker(workload, cluster):
            return refusal
        listener = access.listener_for(spec, cluster)
        if isinstance(listener, Standing) and listener.phase == "Failed":
            return listener
        if isinstance(listener, ListenerStatus):
            workload = workload_of(spec, owner.namespace, listener)
        made = await self._job(owner, workload, cluster, job)
        if isinstance(made, Standing) and made.phase == "Failed":
            return made
        if ahead := turns.waiting_ahead(resource, await self._everywhere(BENCHMARK)):
            return _queued(ahead)
        if isinstance(made, Standing):
            return made
        async with self._releasing:
            jobs = await self._everywhere(JOB, _OF_ANY_BENCHMARK)
            pods = await self._everywhere(POD, _OF_ANY_BENCHMARK)
            if ahead := turns.still_loading(resource, jobs, pods, now):
                return _queued(ahead)
            if waiting := needs.awaiting_cluster(workload, cluster):
                return waiting
            if isinstance(listener, Standing):
                return listener
            if secret := spec.credentials_secret:
                user = await self._kube.get(USER, owner.namespace, secret)
                if waiting := needs.awaiting_user(user):
                    return waiting
            if obstacle := await self._make_companions(owner, workload):
                return obstacle
            await self._kube.merge(made, release(made, workload))
        return Standing("Starting", "PodNotStarted", "the pod has not started")

    async def _job(
        self, owner: Owner, workload: Workload, cluster: Manifest | None, live: Manifest | None
    ) -> Manifest | Standing:
        """It is made before its turn, so that a spec that Kubernetes refuses fails at once."""
        if live:
            return _obstacle(owner, live) or live
        storage_class = None
        if workload.spec.is_disk:
            chosen = await self._storage_class(workload.spec, cluster)
            if isinstance(chosen, Standing):
                return chosen
            storage_class = chosen
        defaults, token = self._options.defaults, secrets.token_hex(16)
        # Unlike a plain create, apply refuses a misspelt field in `affinity`.
        return await self._kube.apply(wanted_job(owner, workload, defaults, token, storage_class))

    async def _storage_class(
        self, spec: StreamBenchmarkSpec, cluster: Manifest | None
    ) -> str | Standing:
        wanted = spec.storage.class_name if spec.storage else None
        if wanted is None and cluster:
            of = Owner.of(cluster)
            brokers = await self._kube.get(STATEFUL_SET, of.namespace, of.name)
            wanted = cluster["spec"]["storage"].get("className")
            if brokers and of.may_adopt(brokers):
                wanted = claimed_class(brokers)
        elif wanted is None and spec.cluster:
            return needs.no_such_cluster(spec.cluster)
        classes = await self._kube.find(STORAGE_CLASS, None)
        choice = choose_class(wanted or self._options.defaults.storage_class, classes)
        return choice.name or Standing("Waiting", choice.finding.reason, choice.finding.message)

    async def _make_companions(self, owner: Owner, workload: Workload) -> Standing | None:
        for wanted in companions(owner, workload):
            name = wanted["metadata"]["name"]
            live = await self._kube.get(kind_of(wanted), owner.namespace, name)
            if live is None:
                await self._kube.create(wanted)
            elif obstacle := _obstacle(owner, live):
                return obstacle
        return None

    async def _everywhere(self, kind: Kind, labels: dict[str, str] | None = None) -> list[Manifest]:
        return [
            each
            for namespace in self._options.namespaces or (None,)
            for each in await self._kube.find(kind, namespace, labels)
        ]


def _queued(ahead: str) -> Standing:
    return Standing("Queued", "Queued", f"behind StreamBenchmark {ahead}, on the same cluster")


def _obstacle(owner: Owner, live: Manifest) -> Standing | None:
    """Nothing is adopted: a predecessor's ConfigMap would pass its result off as this run's."""
    if owned_by(live, owner.uid):
        return None
    owners = live["metadata"].get("ownerReferences", ())
    if any((each["kind"], each["name"]) == (BENCHMARK.name, owner.name) for each in owners):
        message = f"the {live['kind']} of an earlier benchmark of this name is still there"
        return Standing("Waiting", "EarlierRunRemains", message)
    return failed("NameTaken", str(name_taken(live)))
