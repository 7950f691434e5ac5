"""How the operator itself is set up. The chart passes these on the command line."""

from typing import NamedTuple


class Defaults(NamedTuple):
    """What a resource gets where its spec is silent."""

    image: str
    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: tuple[str, ...] = ()
    storage_class: str | None = None
    # How long a benchmark waits for its cluster, and then for its pod.
    benchmark_start_seconds: int = 600
    # NetworkPolicies let the operator's pods in from here.
    operator_namespace: str = "default"


class Options(NamedTuple):
    defaults: Defaults
    # Empty for all.
    namespaces: tuple[str, ...]
    lease_namespace: str
    lease_name: str
    health_port: int
    metrics_port: int = 8081
