"""Objects as the API server and the brokers return them, cut down to what the operator reads."""

from msgspec import structs

from streamcluster_broker.status import BrokerStatus, CpuReport, DiskReport, PartitionCounts
from streamcluster_operator.cluster.broker import Broker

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
) -> dict:
    metadata = {"name": name, "labels": {"controller-revision-hash": revision}}
    if terminating:
        metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    ours = {"name": container, "image": "image:1", "state": state, "lastState": last_state or {}}
    return {
        "metadata": metadata,
        "status": {
            "startTime": "2026-01-01T00:00:00Z",
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "containerStatuses": [{"name": "a-sidecar", "state": RUNNING}, ours],
        },
    }


def unschedulable_pod(name: str = "demo-0", revision: str = "new") -> dict:
    message = "0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available"
    scheduled = {"type": "PodScheduled", "status": "False", "message": message}
    return pod(name, revision=revision) | {"status": {"conditions": [scheduled]}}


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


def broker(broker_id: int, says: dict | None = None, **pod_fields: object) -> Broker:
    """A broker whose pod is ready reports that it is healthy, unless it `says` otherwise."""
    name = f"demo-{broker_id}"
    speaks = says is not None or pod_fields.get("ready", True)
    said = report(broker_id, **(says or {})) if speaks else None
    return Broker(broker_id, name, pod(name, **pod_fields), said)
