"""Reaching Kubernetes, and finding the StreamCluster that is meant."""

import re

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.kube_api import KubeApi, Manifest
from streamcluster_operator.kinds import CLUSTER, Kind

_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")
NO_CRDS = "StreamCluster's CRDs are not installed in this Kubernetes cluster; install the chart"


def connect(namespace: str | None, context: str | None, kubeconfig: str | None) -> KubeApi:
    api = KubeApi.like_kubectl(namespace, context, kubeconfig)
    checked_name(api.namespace, "a namespace")
    api.pauses = (0.5,)  # someone is watching, and can try again
    return api


def checked_name(name: object, what: str) -> str:
    """Names become parts of URLs."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise BenchmarkError(f"{name!r} is not the name of {what}")
    return name


def path_of(api: KubeApi, kind: Kind, name: str = "") -> str:
    return api.path(kind.plural, name, kind.api_version)


def all_of(api: KubeApi, kind: Kind, **query: str) -> list[Manifest]:
    if (found := api.get(path_of(api, kind), **query)) is None:
        raise BenchmarkError(NO_CRDS)
    return list(found["items"])


def find_cluster(api: KubeApi, name: str | None) -> Manifest:
    if name is not None:
        checked_name(name, "a StreamCluster")
        if cluster := api.get(path_of(api, CLUSTER, name)):
            return cluster
    clusters = all_of(api, CLUSTER)
    names = ", ".join(each["metadata"]["name"] for each in clusters)
    where = f"the namespace {api.namespace}"
    if name is not None:
        raise BenchmarkError(f"{where} has no StreamCluster {name}{names and f', only {names}'}")
    if not clusters:
        raise BenchmarkError(f"{where} has no StreamCluster; choose another with -n")
    if len(clusters) > 1:
        raise BenchmarkError(f"{where} has several StreamClusters; name one of {names}")
    return clusters[0]
