"""The Job that runs a benchmark."""

import json

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.plan import make_plan
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.kinds import BENCHMARK, CLUSTER, JOB, OWNER_LABELS, Owner
from streamcluster_operator.options import Defaults
from streamcluster_operator.pods import on_other_node_than, pod_template
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.benchmark import StreamBenchmarkSpec
from streamcluster_operator.resources.model import Manifest, dump

CONTAINER = "benchmark"

_SPEC_ANNOTATION = f"{GROUP}/spec"
_SPEC_MOUNT = "/etc/streamcluster"
_WAIT_MINUTES = 10
# For making topics, joining the group and cleaning up.
_SLACK_SECONDS = 600
# A CPU limit would throttle the generator, and that would show as the brokers' latency.
_RESOURCES = {"requests": {"cpu": "500m", "memory": "256Mi"}, "limits": {"memory": "2Gi"}}


def job(owner: Owner, spec: StreamBenchmarkSpec, defaults: Defaults, *, held: bool) -> Manifest:
    """Raises ValueError for a spec that cannot be run."""
    bootstrap = spec.bootstrap_servers or ""
    if spec.cluster:
        bootstrap = Names(owner.namespace, spec.cluster).bootstrap_servers
    workload = BenchmarkSpec(
        **spec.model_dump(include=set(BenchmarkSpec.model_fields) - {"bootstrap_servers"}),
        bootstrap_servers=bootstrap,
    )
    try:
        plan = make_plan(workload)
    except BenchmarkError as error:
        raise ValueError(f"spec: {error}") from None
    run_seconds = plan.warmup + plan.rounds * plan.duration + plan.drain_timeout
    before_seconds = defaults.benchmark_start_seconds + 60 * _WAIT_MINUTES
    disrupted = {"type": "DisruptionTarget", "status": "True"}
    return owner.child(
        JOB,
        owner.name,
        spec={
            "suspend": held,
            # A second try would hide the first one's failure.
            "backoffLimit": 0,
            "podFailurePolicy": {"rules": [{"action": "FailJob", "onPodConditions": [disrupted]}]},
            "activeDeadlineSeconds": round(before_seconds + 2 * run_seconds + _SLACK_SECONDS),
            "template": _template(owner, spec, defaults, workload, plan.bootstrap),
        },
    )


def _template(
    owner: Owner,
    spec: StreamBenchmarkSpec,
    defaults: Defaults,
    workload: BenchmarkSpec,
    bootstrap: str,
) -> Manifest:
    manifest = {"apiVersion": BENCHMARK.api_version, "kind": BENCHMARK.name, "spec": dump(workload)}
    spec_file = {
        "path": "benchmark.json",
        "fieldRef": {"fieldPath": f"metadata.annotations['{_SPEC_ANNOTATION}']"},
    }
    anti_affinity = {}
    if spec.cluster:
        term = on_other_node_than({OWNER_LABELS[CLUSTER]: spec.cluster})
        anti_affinity["preferredDuringSchedulingIgnoredDuringExecution"] = [
            {"weight": 100, "podAffinityTerm": term}
        ]
    container = {
        "name": CONTAINER,
        "command": ["streamcluster", "bench", "run"],
        "args": [
            *("-f", f"{_SPEC_MOUNT}/{spec_file['path']}"),
            *("--bootstrap", bootstrap),
            *("--wait", f"{_WAIT_MINUTES}m"),
            *("--summary", "/dev/termination-log"),
        ],
        "resources": dump(spec.resources) if spec.resources else _RESOURCES,
        "volumeMounts": [{"name": "spec", "mountPath": _SPEC_MOUNT, "readOnly": True}],
    }
    return pod_template(
        owner,
        spec,
        defaults,
        container=container,
        annotations={_SPEC_ANNOTATION: json.dumps(manifest)},
        anti_affinity=anti_affinity,
        spec={
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "volumes": [{"name": "spec", "downwardAPI": {"items": [spec_file]}}],
        },
    )
