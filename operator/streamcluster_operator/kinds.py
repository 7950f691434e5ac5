"""The kinds of object that the operator touches, and the labels that mark its own."""

import base64
from typing import NamedTuple
from urllib.parse import quote

from streamcluster_operator.resources import API_VERSION, GROUP, benchmark, cluster, topic, user
from streamcluster_operator.resources.model import Manifest

MANAGER = "streamcluster-operator"
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
COMPONENT_LABEL = "app.kubernetes.io/component"


class Kind(NamedTuple):
    api_version: str
    name: str
    plural: str

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        """A name from a spec stays one part of the path, so it cannot lead out of `namespace`."""
        root = "apis" if "/" in self.api_version else "api"
        scope = f"/namespaces/{namespace}" if namespace else ""
        one = f"/{quote(name, safe='')}" if name else ""
        return f"/{root}/{self.api_version}{scope}/{self.plural}{one}"


CLUSTER = Kind(API_VERSION, cluster.KIND, "streamclusters")
BENCHMARK = Kind(API_VERSION, benchmark.KIND, "streambenchmarks")
TOPIC = Kind(API_VERSION, topic.KIND, "streamtopics")
USER = Kind(API_VERSION, user.KIND, "streamusers")
# Each belongs to the cluster in its spec, and one pass covers all of a cluster's.
OF_A_CLUSTER = (TOPIC, USER)

BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
DEFINITION = Kind(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"
)
EVENT = Kind("v1", "Event", "events")
JOB = Kind("batch/v1", "Job", "jobs")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
NAMESPACE = Kind("v1", "Namespace", "namespaces")
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
NODE = Kind("v1", "Node", "nodes")
POD = Kind("v1", "Pod", "pods")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role", "roles")
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings")
SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses")
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes")

# Secrets are children too, but the operator may not list or watch them: the resync finds those.
WATCHED_CHILDREN = (
    BUDGET,
    CLAIM,
    CONFIG_MAP,
    JOB,
    NETWORK_POLICY,
    POD,
    ROLE,
    ROLE_BINDING,
    SERVICE,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
)
_BY_NAME = {
    kind.name: kind
    for kind in (*WATCHED_CHILDREN, *OF_A_CLUSTER, CLUSTER, BENCHMARK, EVENT, SECRET, LEASE)
}

# On every child, with its owner's name as the value.
OWNER_LABELS = {CLUSTER: f"{GROUP}/cluster", BENCHMARK: f"{GROUP}/benchmark", USER: f"{GROUP}/user"}
_COMPONENTS = {CLUSTER: "broker", BENCHMARK: "benchmark", USER: "user"}


def kind_of(manifest: Manifest) -> Kind:
    return _BY_NAME[manifest["kind"]]


class Owner(NamedTuple):
    """One of our resources, as its children and Events refer to it."""

    kind: Kind
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, resource: Manifest) -> "Owner":
        metadata = resource["metadata"]
        return cls(kind_of(resource), metadata["namespace"], metadata["name"], metadata["uid"])

    def selector(self) -> dict[str, str]:
        return {OWNER_LABELS[self.kind]: self.name}

    def labels(self) -> dict[str, str]:
        return {
            "app.kubernetes.io/name": "streamcluster",
            COMPONENT_LABEL: _COMPONENTS[self.kind],
            MANAGED_BY_LABEL: MANAGER,
            **self.selector(),
        }

    def reference(self) -> Manifest:
        kind = self.kind
        return {
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "name": self.name,
            "uid": self.uid,
        }

    def child(self, kind: Kind, name: str, *, outlives: bool = False, **body: object) -> Manifest:
        metadata: Manifest = {"name": name, "namespace": self.namespace, "labels": self.labels()}
        if not outlives:
            metadata["ownerReferences"] = [self.reference() | {"controller": True}]
        return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **body}

    def may_adopt(self, live: Manifest) -> bool:
        """Whether an object in a child's place is ours, or a predecessor's of the same name."""
        metadata = live["metadata"]
        labelled = metadata.get("labels", {}).get(OWNER_LABELS[self.kind]) == self.name
        return labelled or owned_by(live, self.uid)


def owned_by(manifest: Manifest, uid: str) -> bool:
    return any(owner["uid"] == uid for owner in manifest["metadata"].get("ownerReferences", ()))


def annotation(manifest: Manifest, name: str) -> str:
    """Empty if the object has no such annotation."""
    return str(manifest["metadata"].get("annotations", {}).get(name, ""))


def secret_field(secret: Manifest | None, name: str) -> bytes:
    """Empty if there is no such Secret or field."""
    return base64.b64decode(((secret or {}).get("data") or {}).get(name) or "")


def is_terminating(manifest: Manifest) -> bool:
    return "deletionTimestamp" in manifest["metadata"]


def condition_of(manifest: Manifest, name: str) -> Manifest:
    """Empty if the object has no such condition."""
    conditions = manifest.get("status", {}).get("conditions", ())
    return next((each for each in conditions if each["type"] == name), {})


def holds(manifest: Manifest, condition: str) -> bool:
    return condition_of(manifest, condition).get("status") == "True"
