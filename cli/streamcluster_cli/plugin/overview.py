"""What `status` says about a cluster, as plain data. It is also the output of `-o json`."""

from streamcluster_bench.kube_api import Manifest
from streamcluster_operator.kinds import annotation, condition_of, holds
from streamcluster_operator.resources.cluster import PAUSED_ANNOTATION

_EVENTS = 5
_NOT_ISOLATED = ("CPUsPinned", "LocalStorage")


def is_paused(cluster: Manifest) -> bool:
    return annotation(cluster, PAUSED_ANNOTATION) == "true"


def overview(
    cluster: Manifest, events: list[Manifest] | None, topics: list[Manifest] | None
) -> Manifest:
    """What could not be read is None."""
    metadata, status = cluster["metadata"], cluster.get("status", {})
    return {
        "name": metadata["name"],
        "namespace": metadata["namespace"],
        "ready": holds(cluster, "Ready"),
        "paused": is_paused(cluster),
        "statusIsCurrent": status.get("observedGeneration") == metadata["generation"],
        "wantedBrokers": cluster["spec"]["brokers"],
        "readyBrokers": status.get("readyBrokers", 0),
        "bootstrapServers": status.get("bootstrapServers"),
        "listeners": status.get("listeners", []),
        "underReplicatedPartitions": status.get("underReplicatedPartitions"),
        "offlinePartitions": status.get("offlinePartitions"),
        "brokers": status.get("brokers", []),
        "problems": [each for each in status.get("conditions", ()) if _is_problem(cluster, each)],
        "topics": None if topics is None else _topics(metadata["name"], topics),
        "events": None if events is None else _latest(events),
    }


def _is_problem(cluster: Manifest, condition: Manifest) -> bool:
    if condition["type"] in _NOT_ISOLATED and cluster["spec"].get("isolation") == "None":
        return False
    return bool(condition["status"] != ("False" if condition["type"] == "Paused" else "True"))


def _topics(cluster: str, topics: list[Manifest]) -> Manifest:
    ours = [each for each in topics if each["spec"]["cluster"] == cluster]
    not_ready = {
        each["metadata"]["name"]: condition_of(each, "Ready").get("reason", "New")
        for each in ours
        if not holds(each, "Ready")
    }
    return {"declared": len(ours), "notReady": not_ready}


def _latest(events: list[Manifest]) -> list[Manifest]:
    told = [
        {
            "time": event.get("lastTimestamp")
            or event.get("eventTime")
            or event["metadata"]["creationTimestamp"],
            **{field: event.get(field, "") for field in ("type", "reason", "message")},
        }
        for event in events
    ]
    return sorted(told, key=lambda event: event["time"])[-_EVENTS:]
