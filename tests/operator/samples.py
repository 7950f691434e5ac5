"""Objects as the API server and the brokers return them, cut down to what the operator reads."""

import base64
from dataclasses import replace
from datetime import UTC, datetime

from msgspec import structs

from streamcluster_broker.config.broker import live_settings
from streamcluster_broker.status import (
    BrokerStatus,
    BrokerView,
    ClusterView,
    CpuReport,
    DiskReport,
    Intent,
    Obstacle,
    Obstacles,
    PartitionCounts,
)
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.claim import Claim
from streamcluster_operator.cluster.decide import decide
from streamcluster_operator.cluster.observed import Action, Observed, Step
from streamcluster_operator.resources.cluster import ClusterSpec

NOW = datetime(2026, 1, 1, 0, 0, 30, tzinfo=UTC)
RUNNING = {"running": {}}
UNPULLABLE = {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}


def pod(
    name: str = "demo-0",
    *,
    container: str = "broker",
    revision: str = "new",
    ready: bool = True,
    state: dict = RUNNING,
    last_state: dict | None = None,
    terminating: bool = False,
    node: str = "node",
    annotations: dict | None = None,
) -> dict:
    metadata = {"name": name, "labels": {"controller-revision-hash": revision}}
    metadata |= {"annotations": annotations or {}, "creationTimestamp": "2026-01-01T00:00:00Z"}
    if terminating:
        metadata["deletionTimestamp"] = "2026-01-01T00:01:00Z"
    since = {"lastTransitionTime": "2026-01-01T00:00:00Z"}
    ours = {"name": container, "image": "image:1", "state": state, "lastState": last_state or {}}
    return {
        "metadata": metadata,
        "spec": {"nodeName": node, "containers": [{"name": container, "image": "image:1"}]},
        "status": {
            "startTime": "2026-01-01T00:00:00Z",
            "conditions": [{"type": "Ready", "status": str(ready), **since}],
            "containerStatuses": [{"name": "a-sidecar", "state": RUNNING}, ours],
        },
    }


def unschedulable_pod(name: str = "demo-0", revision: str = "new") -> dict:
    message = "0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available"
    scheduled = {"type": "PodScheduled", "status": "False", "message": message}
    return pod(name, revision=revision, node="") | {"status": {"conditions": [scheduled]}}


def report(broker_id: int = 0, **changes: object) -> BrokerStatus:
    healthy = BrokerStatus(
        broker_id=broker_id,
        ready=True,
        reason="",
        cluster_id="id",
        revision=1,
        controller=2,
        live_brokers=(0, 1, 2),
        partitions=PartitionCounts(),
        cpu=CpuReport(pinned=True, reason="CPU 1 is its own"),
        disk=DiskReport(local=True, reason="on nvme0n1"),
    )
    return structs.replace(healthy, **changes)


def claim(
    broker_id: int,
    *,
    size: str = "10Gi",
    capacity: str = "10Gi",
    annotations: dict | None = None,
    terminating: bool = False,
    **known: object,
) -> Claim:
    """One without a capacity is not bound."""
    metadata = {"name": f"data-demo-{broker_id}", "annotations": annotations or {}}
    if terminating:
        metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    spec = {"resources": {"requests": {"storage": size}}}
    if not capacity:
        return Claim({"metadata": metadata, "spec": spec}, **known)
    bound = {"spec": spec | {"volumeName": "disk"}, "status": {"capacity": {"storage": capacity}}}
    return Claim({"metadata": metadata, **bound}, **known)


def secret(**fields: str) -> dict:
    return {
        "data": {name: base64.b64encode(text.encode()).decode() for name, text in fields.items()}
    }


def obstacles(reason: str, count: int = 1) -> Obstacles:
    return Obstacles(count=count, first=(Obstacle(topic="orders", partition=4, reason=reason),))


def broker(
    broker_id: int, says: dict | None = None, seen: dict | None = None, **pod_fields: object
) -> Broker:
    """A broker whose pod is ready is healthy, unless it `says` or is `seen` to be otherwise."""
    name = f"demo-{broker_id}"
    speaks = says is not None or pod_fields.get("ready", True)
    said = report(broker_id, **(says or {})) if speaks else None
    view = BrokerView(id=broker_id, live=speaks, incarnation=1, disk_id="disk", replicas=5)
    view = structs.replace(view, **(seen or {}))
    made = pod(name, **pod_fields)
    return Broker(broker_id, name, made, said, view=view, claim=claim(broker_id), placed=True)


def observed(*brokers: Broker, wanted: int = 3, view: dict | None = None, **fields) -> Observed:
    """A cluster that has been told the default spec, with `wanted` brokers."""
    told = Intent(brokers=wanted, settings=live_settings(ClusterSpec().broker_config()))
    views = tuple(each.view for each in (*brokers, *fields.get("departed", ())) if each.view)
    whole = ClusterView(
        cluster_id="id", revision=1, controller=2, format=1, intent=told, brokers=views
    )
    whole = structs.replace(whole, **(view or {}))
    usual = Observed(now=NOW, brokers=brokers, view=whole, revision="new", claimed_size="10Gi")
    return replace(usual, **fields)


def blind(seen: Observed) -> Observed:
    """The same, when no broker gives a view."""
    brokers, departed = (
        tuple(replace(each, view=None) for each in group) for group in (seen.brokers, seen.departed)
    )
    return replace(seen, brokers=brokers, departed=departed, view=None)


def decided(seen: Observed, **spec: object) -> Step:
    return decide(ClusterSpec.model_validate(spec), seen)


def does(seen: Observed, **spec: object) -> tuple[Action, int | None]:
    step = decided(seen, **spec)
    return step.action, step.broker.id if step.broker else None


def waits(seen: Observed, **spec: object) -> str:
    """Why it does."""
    step = decided(seen, **spec)
    assert step.action is Action.WAIT, step
    return step.message
