"""The operator's metrics."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from http import HTTPStatus

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import generate_latest

from streamcluster_operator.kinds import Kind
from streamcluster_operator.kube import RefusedError
from streamcluster_operator.resources.model import Manifest

_PREFIX = "streamcluster_operator_"
_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_RESULTS = ("success", "conflict", "error")
# The label `certificate`, and its field in status.tls.
_EXPIRIES = {
    "brokers": "certificateExpiry",
    "authority": "authorityExpiry",
    "clients-authority": "clientsAuthorityExpiry",
}


class Metrics:
    def __init__(self, queue_depth: Callable[[], int]) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.leader = Gauge(f"{_PREFIX}leader", "1 while it holds the Lease.", registry=registry)
        depth = Gauge(f"{_PREFIX}queue_depth", "Resources that wait for a pass.", registry=registry)
        depth.set_function(queue_depth)
        self._passes = Counter(
            f"{_PREFIX}reconciles_total", "Passes.", ["kind", "result"], registry=registry
        )
        self._durations = Histogram(
            f"{_PREFIX}reconcile_duration_seconds",
            "How long a pass took.",
            ["kind"],
            buckets=_BUCKETS,
            registry=registry,
        )
        # Not `cluster`, which many Prometheus set-ups use for the Kubernetes cluster.
        self._conditions = Gauge(
            f"{_PREFIX}cluster_condition",
            "1 for each condition of a StreamCluster.",
            ["namespace", "stream_cluster", "condition", "status", "reason"],
            registry=registry,
        )
        self._expiries = Gauge(
            f"{_PREFIX}certificate_expiry_timestamp_seconds",
            "When a StreamCluster's certificate ends.",
            ["namespace", "stream_cluster", "certificate"],
            registry=registry,
        )
        self._shown: dict[tuple[str, str], list[tuple[str, str, str]]] = {}

    @contextmanager
    def timing(self, kind: Kind) -> Iterator[None]:
        # All results start at 0, or a rate would miss the first error.
        counters = {result: self._passes.labels(kind.name, result) for result in _RESULTS}
        try:
            with self._durations.labels(kind.name).time():
                yield
        except Exception as error:
            was_edited = isinstance(error, RefusedError) and error.status == HTTPStatus.CONFLICT
            counters["conflict" if was_edited else "error"].inc()
            raise
        counters["success"].inc()

    def show_cluster(self, namespace: str, name: str, resource: Manifest | None) -> None:
        """None once it is deleted."""
        for labels in self._shown.pop((namespace, name), ()):
            self._conditions.remove(namespace, name, *labels)
        tls = (resource or {}).get("status", {}).get("tls", {})
        for certificate, field in _EXPIRIES.items():
            expiry = self._expiries.labels(namespace, name, certificate)
            if field in tls:
                expiry.set(datetime.fromisoformat(tls[field]).timestamp())
            else:
                self._expiries.remove(namespace, name, certificate)
        if resource:
            conditions = resource.get("status", {}).get("conditions", ())
            shown = [(each["type"], each["status"], each["reason"]) for each in conditions]
            self._shown[namespace, name] = shown
            for labels in shown:
                self._conditions.labels(namespace, name, *labels).set(1)

    async def answer(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(self._registry), headers=headers)
