"""The brokers' StatefulSet. It never restarts a pod by itself: `decide` does that."""

from streamcluster_operator.cluster import names
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.services import shard_ports
from streamcluster_operator.cluster.settings import config_digest
from streamcluster_operator.kinds import STATEFUL_SET, Owner
from streamcluster_operator.options import Defaults
from streamcluster_operator.pods import on_other_node_than, pod_template
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.model import Manifest


def stateful_set(
    owner: Owner, named: Names, spec: ClusterSpec, defaults: Defaults, storage_class: str
) -> Manifest:
    claim = {
        "metadata": {"name": "data"},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": storage_class,
            "resources": {"requests": {"storage": spec.storage.size}},
        },
    }
    return owner.child(
        STATEFUL_SET,
        owner.name,
        spec={
            "replicas": spec.brokers,
            "serviceName": named.peers,
            "selector": {"matchLabels": owner.selector()},
            # A new cluster forms only when all its brokers are up.
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"},
            "persistentVolumeClaimRetentionPolicy": {
                "whenDeleted": "Retain",
                "whenScaled": "Retain",
            },
            "template": _template(owner, named, spec, defaults),
            "volumeClaimTemplates": [claim],
        },
    )


def claimed_class(live: Manifest) -> str:
    return str(live["spec"]["volumeClaimTemplates"][0]["spec"].get("storageClassName", ""))


def _template(owner: Owner, named: Names, spec: ClusterSpec, defaults: Defaults) -> Manifest:
    one_a_node = {
        "requiredDuringSchedulingIgnoredDuringExecution": [on_other_node_than(owner.selector())]
    }
    over_zones = {
        "topologyKey": "topology.kubernetes.io/zone",
        "maxSkew": 1,
        # A local volume ties a broker to its node, whatever the zones then look like.
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": owner.selector()},
    }
    return pod_template(
        owner,
        spec,
        defaults,
        container=_container(spec),
        annotations={
            f"{GROUP}/config-digest": config_digest(spec),
            names.SHARDS_ANNOTATION: str(spec.cpus),
        },
        anti_affinity={} if spec.isolation == "None" else one_a_node,
        spec={
            "serviceAccountName": named.account,
            "terminationGracePeriodSeconds": 60,
            "topologySpreadConstraints": [over_zones],
            # No emptyDir: one would stop a plain `kubectl drain`, and the cluster autoscaler.
            "volumes": [
                {"name": "settings", "configMap": {"name": named.settings}},
                {"name": "key", "secret": {"secretName": named.key, "defaultMode": 0o440}},
            ],
        },
    )


def _container(spec: ClusterSpec) -> Manifest:
    ports = {
        **shard_ports("kafka", names.KAFKA_PORT, spec.cpus),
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
        "args": ["--config", f"{names.SETTINGS_MOUNT}/$(POD_NAME).json"],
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
            {"name": "data", "mountPath": names.DATA_MOUNT},
            {"name": "settings", "mountPath": names.SETTINGS_MOUNT, "readOnly": True},
            {"name": "key", "mountPath": names.KEY_MOUNT, "readOnly": True},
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
