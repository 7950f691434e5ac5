"""The nodes that `e2e/run` starts, and their disks. All that differs on kind is here."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from e2e.kube import ROOT, Manifest, Namespace, run

TESTBED = ROOT / "e2e/k8s-testbed"
ON_KIND = os.environ.get("E2E_ON") == "kind"
*PINNING_NODES, PLAIN_NODE = (
    [f"streamcluster-e2e-worker{n}" for n in ("", 2, 3, 4)]
    if ON_KIND
    else [f"node{n}" for n in (1, 2, 3, 4)]
)
# The examples tolerate the first. The second keeps them off the node that pins nothing.
DEDICATED = {"key": "streamcluster.io/dedicated", "operator": "Exists"}
PLAIN = {"key": "e2e.streamcluster.io/plain", "operator": "Exists"}
ON_PLAIN_NODE = {"nodeSelector": {"kubernetes.io/hostname": PLAIN_NODE}, "tolerations": [PLAIN]}


def on_node(node: str, *command: str) -> str:
    if ON_KIND:
        return run("docker", "exec", node, *command)
    return run(TESTBED, "node-exec", node.removeprefix("node"), "--", *command)


def add_node(zone: str) -> str:
    """On the testbed only. Returns its name."""
    return run(TESTBED, "add-node", zone).strip()


def delete_node(node: str) -> None:
    """On the testbed only. Its disks go with it."""
    run(TESTBED, "delete-node", node.removeprefix("node"))


@contextmanager
def stopped(node: str) -> Iterator[None]:
    """As by a power cut. The node boots again afterwards, with its disks."""
    number = node.removeprefix("node")
    run(*(("docker", "kill", node) if ON_KIND else (TESTBED, "stop-node", number)))
    try:
        yield
    finally:
        run(*(("docker", "start", node) if ON_KIND else (TESTBED, "start-node", number)))


def new_disk(node: str, *, in_memory: bool = False) -> Manifest:
    """An entry for the chart's localVolumes."""
    path = f"{'/var' if ON_KIND else '/mnt'}/disks/{secrets.token_hex(4)}"
    on_node(node, "mkdir", "-p", path)
    if in_memory:
        on_node(node, "mount", "-n", "-t", "tmpfs", "tmpfs", path)
    return {"node": node, "path": path, "size": "10Gi"}


def offer(namespace: Namespace, disks: list[Manifest]) -> Manifest:
    """Makes a StorageClass of these disks, and returns the `storage` that names it."""
    values = {"localVolumes": disks, "localStorageClass": namespace.name}
    only = ("--show-only", "templates/local-volumes.yaml")
    volumes = namespace.helm("template", ROOT / "charts/streamcluster", *only, values=values)
    namespace.kubectl("apply", "-f", "-", stdin=volumes)
    return {"className": namespace.name}
