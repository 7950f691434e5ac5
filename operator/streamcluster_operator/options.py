"""How the operator itself is set up. The chart passes these on the command line."""

from typing import NamedTuple


class Defaults(NamedTuple):
    """What a resource gets where its spec is silent."""

    image: str
    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: tuple[str, ...] = ()
    storage_class: str | None = None


class Options(NamedTuple):
    defaults: Defaults
    # Empty for all.
    namespaces: tuple[str, ...]
    lease_namespace: str
    lease_name: str
    health_port: int
