"""The brokers' StatefulSet. It never restarts a pod by itself: `decide` does that."""

from typing import NamedTuple

from streamcluster_operator.cluster import names
from streamcluster_operator.cluster.claim import is_smaller, requested_size
from streamcluster_operator.cluster.layout import LAYOUT_ANNOTATION, Layout
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.observed import Observed
from streamcluster_operator.cluster.services import door_ports, shard_ports
from streamcluster_operator.cluster.settings import Setup, config_digest
from streamcluster_operator.kinds import STATEFUL_SET, Owner, annotation, is_terminating
from streamcluster_operator.options import Defaults
from streamcluster_operator.pods import on_other_node_than, pod_template
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.cluster import RESTART_ANNOTATION, ClusterSpec
from streamcluster_operator.resources.model import Manifest

_FOUNDERS_ANNOTATION = f"{GROUP}/founders"
_RESTARTED_ANNOTATION = f"{GROUP}/restarted-for"


class Shape(NamedTuple):
    """What the StatefulSet takes from the cluster's past, and not from the spec alone."""

    replicas: int
    storage_class: str
    size: str
    founders: str
    restart: str = ""


class _Mounted(NamedTuple):
    volume: str
    name: str
    path: str


def shape_of(
    spec: ClusterSpec, observed: Observed, live: Manifest | None, storage_class: str, restart: str
) -> Shape:
    replicas, size = len(observed.brokers), claimed_size(live) if live else spec.storage.size
    if live and is_smaller(size, spec.storage.size):
        replicas = live["spec"]["replicas"]  # new brokers wait for the new claim template
    pods = [broker.pod for broker in observed.brokers if broker.pod]
    pods.sort(key=lambda pod: pod["metadata"]["creationTimestamp"])
    before = live["spec"]["template"] if live else pods[-1] if pods else {"metadata": {}}
    # Brokers wait for all their seeds until the cluster exists; only then is no restart needed.
    founders = annotation(before, _FOUNDERS_ANNOTATION) if observed.founded else ""
    # Taking the annotation off, as a GitOps tool may, is no reason for another restart.
    restart = restart or annotation(before, _RESTARTED_ANNOTATION)
    return Shape(replicas, storage_class, size, founders or str(replicas), restart)


def stateful_set(
    owner: Owner, named: Names, spec: ClusterSpec, defaults: Defaults, shape: Shape, setup: Setup
) -> Manifest:
    claim = {
        "metadata": {"name": names.VOLUME, "labels": owner.labels()},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": shape.storage_class,
            "resources": {"requests": {"storage": shape.size}},
        },
    }
    return owner.child(
        STATEFUL_SET,
        owner.name,
        spec={
            "replicas": shape.replicas,
            "serviceName": named.peers,
            "selector": {"matchLabels": owner.selector()},
            # A new cluster forms only when all its brokers are up.
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"},
            "persistentVolumeClaimRetentionPolicy": {
                "whenDeleted": "Retain",
                "whenScaled": "Retain",
            },
            "template": _template(owner, named, spec, defaults, shape, setup),
            "volumeClaimTemplates": [claim],
        },
    )


def claimed_class(live: Manifest) -> str:
    return str(live["spec"]["volumeClaimTemplates"][0]["spec"].get("storageClassName", ""))


def claimed_size(live: Manifest) -> str:
    return requested_size(live["spec"]["volumeClaimTemplates"][0])


def revision_of(live: Manifest) -> str | None:
    """Of its pod template, once its controller has seen that."""
    seen = live.get("status", {}).get("observedGeneration") == live["metadata"]["generation"]
    return str(live["status"]["updateRevision"]) if seen and not is_terminating(live) else None


def _template(
    owner: Owner, named: Names, spec: ClusterSpec, defaults: Defaults, shape: Shape, setup: Setup
) -> Manifest:
    # Every new pod would ask for a restart, for ever. Under another name, it restarts them once.
    given = dict(spec.annotations or {})
    if RESTART_ANNOTATION in given:
        given[f"{RESTART_ANNOTATION}-in-spec"] = given.pop(RESTART_ANNOTATION)
    one_a_node = {
        "requiredDuringSchedulingIgnoredDuringExecution": [on_other_node_than(owner.selector())]
    }
    over_zones = {
        "topologyKey": names.ZONE_LABEL,
        "maxSkew": 1,
        # A local volume ties a broker to its node, whatever the zones then look like.
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": owner.selector()},
    }
    secrets = _secrets(named, spec, setup.layout)
    return pod_template(
        owner,
        spec.model_copy(update={"annotations": given}),
        defaults,
        container=_container(spec, setup.layout, secrets),
        annotations={
            f"{GROUP}/config-digest": config_digest(spec, setup),
            LAYOUT_ANNOTATION: setup.layout.text(),
            names.SHARDS_ANNOTATION: str(spec.cpus),
            _FOUNDERS_ANNOTATION: shape.founders,
            **({_RESTARTED_ANNOTATION: shape.restart} if shape.restart else {}),
        },
        anti_affinity={} if spec.isolation == "None" else one_a_node,
        spec={
            "serviceAccountName": named.account,
            "terminationGracePeriodSeconds": 60,
            "topologySpreadConstraints": [over_zones],
            # No emptyDir: one would stop a plain `kubectl drain`, and the cluster autoscaler.
            "volumes": [
                {"name": "settings", "configMap": {"name": named.settings}},
                *(
                    {"name": each.volume, "secret": {"secretName": each.name, "defaultMode": 0o440}}
                    for each in secrets
                ),
            ],
        },
    )


def _secrets(named: Names, spec: ClusterSpec, layout: Layout) -> list[_Mounted]:
    secrets = [_Mounted("key", named.key, names.KEY_MOUNT)]
    if layout.tls:
        secrets.append(_Mounted("tls", named.serving, names.TLS_MOUNT))
    if spec.etcd and spec.etcd.secret_name:
        secrets.append(_Mounted("etcd", spec.etcd.secret_name, names.ETCD_MOUNT))
    return secrets


def _container(spec: ClusterSpec, layout: Layout, secrets: list[_Mounted]) -> Manifest:
    ports = {
        **{name: n for door in layout.doors for name, n in door_ports(door, spec.cpus).items()},
        **shard_ports("operator", names.OPERATOR_PORT, spec.cpus),
        **shard_ports("peer", names.PEER_PORT, spec.cpus),
        "admin": names.ADMIN_PORT,
        "metrics": names.METRICS_PORT,
    }
    # Equal requests and limits of whole CPUs are what the static CPU policy pins.
    amounts = {"cpu": str(spec.cpus), "memory": spec.memory}
    guaranteed = {"requests": amounts, "limits": amounts}
    shared = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": spec.memory}}
    return {
        "name": names.CONTAINER,
        "command": ["streamcluster", "broker"],
        "args": ["--config", f"{names.SETTINGS_MOUNT}/{layout.settings_file('$(POD_NAME)')}"],
        "env": [
            {"name": name, "valueFrom": {"fieldRef": {"fieldPath": field}}}
            for name, field in (
                ("POD_NAME", "metadata.name"),
                ("STREAMCLUSTER_PEER_HOST", "status.podIP"),
            )
        ],
        "ports": [
            {"name": name, "containerPort": port, "protocol": "TCP"} for name, port in ports.items()
        ],
        "resources": shared if spec.isolation == "None" else guaranteed,
        "volumeMounts": [
            {"name": names.VOLUME, "mountPath": names.DATA_MOUNT},
            {"name": "settings", "mountPath": names.SETTINGS_MOUNT, "readOnly": True},
            *({"name": each.volume, "mountPath": each.path, "readOnly": True} for each in secrets),
        ],
        # Recovering large logs after a crash may take long, and killing it only starts it over.
        "startupProbe": _probe("/healthz", period=1, failures=1800),
        "livenessProbe": _probe("/healthz", period=10, failures=6),
        "readinessProbe": _probe("/readyz", period=2, failures=3),
    }


def _probe(path: str, *, period: int, failures: int) -> Manifest:
    return {
        "httpGet": {"path": path, "port": "metrics"},
        "periodSeconds": period,
        "timeoutSeconds": 5,
        "failureThreshold": failures,
    }
