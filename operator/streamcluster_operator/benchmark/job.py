"""The Job that runs a benchmark. It is made suspended, and released when its turn comes."""

import json

from streamcluster_operator.benchmark import access, names
from streamcluster_operator.benchmark.turns import targets_of
from streamcluster_operator.benchmark.workload import Workload, longest_seconds
from streamcluster_operator.kinds import BENCHMARK, CLUSTER, JOB, OWNER_LABELS, Owner
from streamcluster_operator.options import Defaults
from streamcluster_operator.pods import on_other_node_than, pod_template
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.benchmark import Scratch
from streamcluster_operator.resources.model import Manifest, dump

_SPEC_ANNOTATION = f"{GROUP}/spec"
_SPEC_MOUNT = "/etc/streamcluster"
_SPEC_FILE = "benchmark.json"
_DATA_MOUNT = "/var/lib/streamcluster"
_SHORTEST_WAIT_SECONDS = 600
_SLACK_SECONDS = 600
# A CPU limit would throttle the generator, and that would show as the brokers' latency.
_RESOURCES = {"requests": {"cpu": "500m", "memory": "256Mi"}, "limits": {"memory": "2Gi"}}


def job(
    owner: Owner, workload: Workload, defaults: Defaults, token: str, storage_class: str | None
) -> Manifest:
    """`token` lets the run's workers know each other. Only a disk run has a `storage_class`."""
    workers = workload.plan.workers
    # A second try would hide the first one's failure.
    tries: Manifest = {"backoffLimit": 0}
    if workers > 1:
        # By index, or one worker's failure would delete the leader, and what it has to say.
        tries = {
            "completionMode": "Indexed",
            "completions": workers,
            "parallelism": workers,
            "backoffLimitPerIndex": 0,
        }
    disrupted = {"type": "DisruptionTarget", "status": "True"}
    before_seconds = defaults.benchmark_start_seconds + _wait_seconds(defaults)
    return owner.child(
        JOB,
        owner.name,
        spec={
            "suspend": True,
            **tries,
            "podFailurePolicy": {"rules": [{"action": "FailJob", "onPodConditions": [disrupted]}]},
            "activeDeadlineSeconds": round(
                before_seconds + longest_seconds(workload.plan) + _SLACK_SECONDS
            ),
            "template": _template(owner, workload, defaults, token, storage_class),
        },
    )


def release(made: Manifest, workload: Workload) -> Manifest:
    """The patch that starts it. The listener may have been unknown when the Job was made, and
    annotations are all of the template that can still change."""
    spec: Manifest = {"suspend": False}
    wanted = _instructions(workload)
    if not wanted.items() <= made["spec"]["template"]["metadata"]["annotations"].items():
        spec["template"] = {"metadata": {"annotations": wanted}}
    return {"spec": spec}


def _instructions(workload: Workload) -> dict[str, str]:
    manifest = {
        "apiVersion": BENCHMARK.api_version,
        "kind": BENCHMARK.name,
        "spec": dump(workload.for_the_tool),
    }
    return {_SPEC_ANNOTATION: json.dumps(manifest), **access.annotations(workload)}


def _wait_seconds(defaults: Defaults) -> int:
    """The operator gives up on a late worker before the leader does, as it knows the cause."""
    return max(_SHORTEST_WAIT_SECONDS, defaults.benchmark_start_seconds + 60)


def _arguments(owner: Owner, workload: Workload, defaults: Defaults) -> list[str]:
    options = {
        "-f": f"{_SPEC_MOUNT}/{_SPEC_FILE}",
        "--folder": _DATA_MOUNT if workload.spec.is_disk else None,
        "--leader": names.leader_address(owner) if workload.plan.workers > 1 else None,
        "--fault-pod": workload.fault_pod,
        "--wait": f"{_wait_seconds(defaults)}s",
        "--summary": "/dev/termination-log",
        "--result-config-map": names.result_map(owner),
    }
    pairs = [*options.items(), *(("--credentials", each) for each in access.volumes(workload))]
    return [word for option, value in pairs if value for word in (option, value)]


def _template(
    owner: Owner, workload: Workload, defaults: Defaults, token: str, storage_class: str | None
) -> Manifest:
    spec = workload.spec
    spec_file = {
        "path": _SPEC_FILE,
        "fieldRef": {"fieldPath": f"metadata.annotations['{_SPEC_ANNOTATION}']"},
    }
    volumes: list[Manifest] = [
        {"name": "spec", "downwardAPI": {"items": [spec_file]}},
        {"name": "tmp", "emptyDir": {}},
    ]
    mounts = [
        {"name": "spec", "mountPath": _SPEC_MOUNT, "readOnly": True},
        {"name": "tmp", "mountPath": "/tmp"},
    ]
    for path, volume in access.volumes(workload).items():
        volumes.append(volume)
        mounts.append({"name": volume["name"], "mountPath": path, "readOnly": True})
    if storage_class:
        volumes.append(_scratch_volume(storage_class, (spec.storage or Scratch()).size))
        mounts.append({"name": names.VOLUME, "mountPath": _DATA_MOUNT})
    container: Manifest = {
        "name": names.CONTAINER,
        "command": ["streamcluster", "bench", "run"],
        "args": _arguments(owner, workload, defaults),
        "resources": dump(spec.resources) if spec.resources else _RESOURCES,
        "volumeMounts": mounts,
    }
    pod = {"restartPolicy": "Never", "serviceAccountName": names.account(owner), "volumes": volumes}
    # Sharing a node with a broker skews a run more than sharing one with another worker.
    apart = [(100, {OWNER_LABELS[CLUSTER]: spec.cluster})] if spec.cluster else []
    if workload.plan.workers > 1:
        container["env"] = [{"name": "STREAMCLUSTER_RUN_TOKEN", "value": token}]
        pod["subdomain"] = names.workers_service(owner)
        apart.append((20, owner.selector()))
    terms = [
        {"weight": weight, "podAffinityTerm": on_other_node_than(labels)}
        for weight, labels in apart
    ]
    return pod_template(
        owner,
        spec,
        defaults,
        container=container,
        annotations={
            **_instructions(workload),
            names.TARGETS_ANNOTATION: ",".join(sorted(targets_of(dump(spec), owner.namespace))),
        },
        anti_affinity={"preferredDuringSchedulingIgnoredDuringExecution": terms} if terms else {},
        spec=pod,
    )


def _scratch_volume(storage_class: str, size: str) -> Manifest:
    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
        "resources": {"requests": {"storage": size}},
    }
    return {"name": names.VOLUME, "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}
