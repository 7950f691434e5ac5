"""`restart` and `replace`. Each only sets an annotation: the operator decides when it is safe."""

import sys
from collections.abc import Callable
from datetime import UTC, datetime

import typer

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.kube_api import KubeApi, Manifest, UnreachableError
from streamcluster_bench.report.words import counted, plain
from streamcluster_cli.plugin.clusters import all_of, find_cluster, path_of
from streamcluster_cli.plugin.overview import is_paused
from streamcluster_cli.stream_benchmarks import polls
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.kinds import CLAIM, CLUSTER, POD, Kind, Owner, condition_of, holds
from streamcluster_operator.resources.cluster import (
    PAUSED_ANNOTATION,
    REPLACE_ANNOTATION,
    RESTART_ANNOTATION,
)

# The first of them that does not hold says best what the operator is doing.
_SETTLED = ("VolumesAvailable", "UpToDate", "InSync", "Ready")


def restart(api: KubeApi, name: str | None, broker: int | None, wait: float | None) -> None:
    """`wait` is in seconds."""
    cluster = _running_cluster(api, name)
    owner = Owner.of(cluster)
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    if broker is None:
        old = _pods(api, owner) if wait is not None else []
        _annotate(api, CLUSTER, cluster, RESTART_ANNOTATION, now)
        typer.echo(f"The operator will restart the brokers of {owner.name}, one at a time.")
    else:
        old = [_part_of(api, POD, _pod_name(cluster, broker))]
        _annotate(api, POD, old[0], RESTART_ANNOTATION, now)
        typer.echo(
            f"The operator will restart {_pod_name(cluster, broker)} when the others can spare it."
        )
    if wait is not None:
        _follow(api, owner, wait, lambda pods: not _uids(old) & _uids(pods))


def replace(api: KubeApi, name: str | None, broker: int, yes: bool, wait: float | None) -> None:
    cluster = _running_cluster(api, name)
    owner, pod = Owner.of(cluster), _pod_name(cluster, broker)
    if cluster["spec"]["brokers"] == 1:
        raise BenchmarkError(f"{pod} is the only broker, so no other could refill it")
    claim_name = Names(owner.namespace, owner.name).claim(broker)
    claim = _part_of(api, CLAIM, claim_name)
    typer.echo(_consequences(cluster, broker, pod, claim))
    if not yes:
        if not sys.stdin.isatty():
            raise BenchmarkError("there is no terminal to ask on; give --yes to go ahead")
        if not typer.confirm("Go ahead?"):
            raise BenchmarkError("nothing was changed")
    _annotate(api, CLAIM, claim, REPLACE_ANNOTATION, "true")
    typer.echo("Asked. To take it back while it waits:")
    typer.echo(f"  kubectl annotate -n {owner.namespace} pvc {claim_name} {REPLACE_ANNOTATION}-")

    def is_replaced(_: list[Manifest]) -> bool:
        current = api.get(path_of(api, CLAIM, claim_name))
        return current is not None and _uids([current]) != _uids([claim])

    if wait is not None:
        _follow(api, owner, wait, is_replaced)


def _consequences(cluster: Manifest, broker: int, pod: str, claim: Manifest) -> str:
    brokers = cluster.get("status", {}).get("brokers", ())
    known: Manifest = next((each for each in brokers if each["id"] == broker), {})
    node = f" on {known['node']}" if "node" in known else ""
    held = f"its {counted(known['replicas'], 'partition')}" if "replicas" in known else "its data"
    volume = claim["spec"].get("volumeName")
    return "\n".join(
        map(
            plain,
            [
                f"To replace the volume of {pod}{node}, the operator will:",
                "  1. wait until the other brokers hold all its data, and can spare it;",
                f"  2. delete the pod and its claim, {claim['metadata']['name']};",
                f"  3. start the broker on a new, empty volume, to copy {held} back.",
                f"The old volume, {volume}, is wiped unless its reclaim policy is Retain."
                if volume
                else "The claim has no volume yet.",
                "A free volume must exist, or be provisioned, on a node that the broker may use.",
            ],
        )
    )


def _running_cluster(api: KubeApi, name: str | None) -> Manifest:
    cluster = find_cluster(api, name)
    if is_paused(cluster):
        name = cluster["metadata"]["name"]
        raise BenchmarkError(f"{name} is paused; remove its annotation {PAUSED_ANNOTATION} first")
    return cluster


def _pod_name(cluster: Manifest, broker: int) -> str:
    metadata = cluster["metadata"]
    count = max(cluster["spec"]["brokers"], cluster.get("status", {}).get("replicas", 0))
    if broker >= count:
        raise BenchmarkError(f"{metadata['name']} has no broker {broker}, only 0 to {count - 1}")
    return Names(metadata["namespace"], metadata["name"]).broker(broker)


def _part_of(api: KubeApi, kind: Kind, name: str) -> Manifest:
    if (found := api.get(path_of(api, kind, name))) is None:
        raise BenchmarkError(f"there is no {kind.name} {name} at present")
    return found


def _pods(api: KubeApi, owner: Owner) -> list[Manifest]:
    selector = ",".join(f"{label}={value}" for label, value in owner.selector().items())
    return all_of(api, POD, labelSelector=selector)


def _uids(objects: list[Manifest]) -> set[str]:
    return {each["metadata"]["uid"] for each in objects}


def _annotate(api: KubeApi, kind: Kind, target: Manifest, annotation: str, value: str) -> None:
    """The uid keeps it from a successor of the same name."""
    name, uid = target["metadata"]["name"], target["metadata"]["uid"]
    patch = {"metadata": {"uid": uid, "annotations": {annotation: value}}}
    api.merge(path_of(api, kind, name), patch)


def _follow(
    api: KubeApi, owner: Owner, seconds: float, has_happened: Callable[[list[Manifest]], bool]
) -> None:
    """The objects say whether it has happened, since the status may predate the request."""
    said = "the operator has not begun"
    for _ in polls(seconds):
        try:
            pods = _pods(api, owner)
            is_back = has_happened(pods) and all(holds(pod, "Ready") for pod in pods)
            cluster = find_cluster(api, owner.name)
        except UnreachableError as error:
            standing = str(error)
        else:
            open_ones = [each for each in _SETTLED if not holds(cluster, each)]
            if is_back and not open_ones and len(pods) >= cluster["spec"]["brokers"]:
                typer.echo(f"Done: the brokers of {owner.name} are ready and in sync.")
                return
            telling = ["Paused"] if holds(cluster, "Paused") else open_ones
            standing = condition_of(cluster, telling[0]).get("message", said) if telling else said
        if standing != said:
            typer.echo(f"{datetime.now():%H:%M:%S}  {plain(said := standing)}")
    raise BenchmarkError(f"not done after {seconds:g} s, and the request stands: {said}")
