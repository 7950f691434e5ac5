"""Generates the CRDs from the models. `make crds` runs this module in the repository's root."""

from pathlib import Path

import yaml
from pydantic import BaseModel

from streamcluster_operator.resources import GROUP, VERSION, benchmark, cluster, topic, user
from streamcluster_operator.resources.model import Manifest, rule, rules
from streamcluster_operator.resources.schema import defaulted, structural_schema

# A pod's revision label holds its StatefulSet's name and an 11-character suffix, in 63.
MAX_CLUSTER_NAME = 52
# The workers' Service and their host names add to it, in 63.
MAX_BENCHMARK_NAME = 52

_HEADER = "# Generated from the operator's models by `make crds`. Do not edit.\n"


def _column(name: str, kind: str, path: str, *, wide: bool = False) -> Manifest:
    return {"name": name, "type": kind, "jsonPath": path, **({"priority": 1} if wide else {})}


def _condition(name: str, field: str = "status") -> str:
    return f'.status.conditions[?(@.type=="{name}")].{field}'


def _label_rule(longest_name: int) -> Manifest:
    return rule(
        f"self.metadata.name.matches('^[a-z][-a-z0-9]{{0,{longest_name - 1}}}$')",
        f"metadata.name must start with a letter, have no dot, and be at most "
        f"{longest_name} characters long",
    )


def _crd(
    kind: str,
    short_name: str,
    description: str,
    spec: Manifest,
    status: type[BaseModel],
    name_rules: list[Manifest],
    columns: list[Manifest],
    **subresources: Manifest,
) -> Manifest:
    plural = f"{kind.lower()}s"
    schema = {
        "type": "object",
        "description": description,
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
            "status": structural_schema(status, defaults=False),
        },
        **rules(*name_rules),
    }
    age = _column("Age", "date", ".metadata.creationTimestamp")
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{GROUP}",
            # Deleting a CRD deletes every resource of its kind.
            "annotations": {"helm.sh/resource-policy": "keep"},
        },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "plural": plural,
                "singular": kind.lower(),
                "shortNames": [short_name],
                "categories": ["streams"],
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}, **subresources},
                    "additionalPrinterColumns": sorted(
                        [*columns, age], key=lambda column: column.get("priority", 0)
                    ),
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


def cluster_crd() -> Manifest:
    return _crd(
        cluster.KIND,
        "stc",
        "Replicating Kafka-protocol brokers on local volumes and exclusive CPUs.",
        defaulted(structural_schema(cluster.ClusterSpec, defaults=True)),
        cluster.ClusterStatus,
        [_label_rule(MAX_CLUSTER_NAME)],
        [
            _column("Ready", "string", _condition("Ready")),
            _column("Reason", "string", _condition("Ready", "reason")),
            _column("Brokers", "integer", ".status.readyBrokers"),
            _column("Up-to-date", "string", _condition("UpToDate")),
            _column("Pinned", "string", _condition("CPUsPinned")),
            _column("Local", "string", _condition("LocalStorage")),
            _column("Bootstrap", "string", ".status.bootstrapServers"),
            _column("Message", "string", _condition("Ready", "message"), wide=True),
            _column("Step", "string", _condition("UpToDate", "message"), wide=True),
        ],
        scale={
            "specReplicasPath": ".spec.brokers",
            "statusReplicasPath": ".status.replicas",
            "labelSelectorPath": ".status.selector",
        },
    )


def benchmark_crd() -> Manifest:
    result = ".status.result"
    return _crd(
        benchmark.KIND,
        "stb",
        "One benchmark run, as a Job, against a StreamCluster or any Kafka-protocol cluster.",
        structural_schema(benchmark.StreamBenchmarkSpec, defaults=True),
        benchmark.BenchmarkStatus,
        [_label_rule(MAX_BENCHMARK_NAME)],
        [
            _column("Cluster", "string", ".spec.cluster"),
            _column("Phase", "string", ".status.phase"),
            _column("Verdict", "string", f"{result}.verdict"),
            _column("Records/s", "number", f"{result}.produce.recordsPerSecond"),
            _column("Produce-p99-ms", "number", f"{result}.produce.latencyMs.p99"),
            _column("E2E-p99-ms", "number", f"{result}.endToEnd.latencyMs.p99"),
            _column("Lost", "integer", f"{result}.records.lost"),
            _column("Message", "string", ".status.message", wide=True),
        ],
    )


def topic_crd() -> Manifest:
    return _crd(
        topic.KIND,
        "stt",
        "One topic of a StreamCluster, kept as declared.",
        structural_schema(topic.TopicSpec, defaults=True),
        topic.TopicStatus,
        topic.NAME_RULES,
        [
            _column("Cluster", "string", ".spec.cluster"),
            _column("Ready", "string", _condition("Ready")),
            _column("Reason", "string", _condition("Ready", "reason")),
            _column("Partitions", "integer", ".status.partitions"),
            _column("Replicas", "integer", ".status.replicationFactor"),
            _column("On-delete", "string", ".status.deletionPolicy"),
            _column("Topic", "string", ".status.topicName", wide=True),
            _column("Message", "string", _condition("Ready", "message"), wide=True),
        ],
    )


def user_crd() -> Manifest:
    return _crd(
        user.KIND,
        "stu",
        "One user of a StreamCluster, with its ACLs, its quotas and a Secret to connect with.",
        structural_schema(user.UserSpec, defaults=True),
        user.UserStatus,
        user.NAME_RULES,
        [
            _column("Cluster", "string", ".spec.cluster"),
            _column("Ready", "string", _condition("Ready")),
            _column("Reason", "string", _condition("Ready", "reason")),
            _column("Listener", "string", ".status.listener"),
            _column("Credential", "string", ".status.credential"),
            _column("Expires", "string", ".status.certificateExpiry", wide=True),
            _column("Message", "string", _condition("Ready", "message"), wide=True),
        ],
    )


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def generated_files() -> dict[Path, str]:
    """The chart has them as templates, because Helm never upgrades a chart's `crds/` folder."""
    files = {}
    for crd in (cluster_crd(), benchmark_crd(), topic_crd(), user_crd()):
        name = f"{crd['spec']['names']['plural']}.yaml"
        text = _HEADER + yaml.dump(crd, Dumper=_Dumper, sort_keys=False, width=100)
        files[Path("crds", name)] = text
        files[Path("charts/streamcluster/templates/crds", name)] = (
            "{{- if .Values.crds.install }}\n" + text + "{{- end }}\n"
        )
    return files


if __name__ == "__main__":
    for path, content in generated_files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
