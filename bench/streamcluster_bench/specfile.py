"""Reads a file given with -f: a StreamBenchmark manifest, a bare spec, or one of OMB's files."""

from pathlib import Path
from typing import Any

from streamcluster_bench import yamlfile
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.layers import Fields, Layer
from streamcluster_bench.omb import driver, workload
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_bench.validation import SPEC_FIELDS, refuse_unknown, validated

KIND = "StreamBenchmark"
API_VERSION = "streamcluster.io/v1alpha1"
KUBERNETES_FIELDS = frozenset(
    {
        "affinity",
        "annotations",
        "cluster",
        "credentialsSecret",
        "image",
        "imagePullSecrets",
        "labels",
        "listener",
        "nodeSelector",
        "priorityClassName",
        "resources",
        "storage",
        "tolerations",
    }
)
"""Spec fields that say where and how the Job runs, and so mean nothing to the run itself."""

_MANIFEST_FIELDS = {"apiVersion", "kind", "metadata", "spec", "status"}


def read_layer(path: Path) -> Layer:
    try:
        return _layer(yamlfile.documents(path), path)
    except BenchmarkError as error:
        raise BenchmarkError(f"{path}: {error}") from None


def read_spec(path: Path) -> BenchmarkSpec:
    return BenchmarkSpec.model_validate(read_layer(path).fields)


def _layer(documents: list[object], path: Path) -> Layer:
    mappings = [each for each in documents if isinstance(each, dict)]
    if any(each.keys() & {"apiVersion", "kind", "spec"} for each in mappings):
        return Layer(_manifest(mappings))
    if not documents:
        raise BenchmarkError("the file is empty")
    if len(documents) > 1:
        raise BenchmarkError(f"found {len(documents)} documents; give each its own file and -f")
    if not mappings:
        raise BenchmarkError("expected a mapping of fields, with lines like rate: 5000")

    # By majority, so that a stray key is named as such, whichever kind of file it is in.
    content = mappings[0]
    as_spec = len(content.keys() & SPEC_FIELDS)
    as_workload = len(content.keys() & workload.KEYS)
    as_driver = len(content.keys() & driver.KEYS) + isinstance(content.get("topicConfig"), str)
    if as_spec >= max(as_workload, as_driver):
        return Layer(_spec(content, prefix=""), bare=True)
    if as_workload >= as_driver:
        return workload.translate(content, path)
    return driver.translate(content, path)


def _manifest(documents: list[dict[Any, Any]]) -> Fields:
    found = [each for each in documents if each.get("kind") == KIND]
    if not found:
        kinds = ", ".join(str(each.get("kind") or "no kind") for each in documents)
        raise BenchmarkError(f"expected a document with kind: {KIND}, but found {kinds}")
    if len(found) > 1:
        raise BenchmarkError(f"expected one document with kind: {KIND}, found {len(found)}")
    manifest = found[0]
    refuse_unknown(manifest, _MANIFEST_FIELDS)
    if manifest.get("apiVersion", API_VERSION) != API_VERSION:
        raise BenchmarkError(f"apiVersion is {manifest['apiVersion']}, not {API_VERSION}")
    spec = {} if manifest.get("spec") is None else manifest["spec"]
    if not isinstance(spec, dict):
        raise BenchmarkError("spec must be a mapping of fields")
    return _spec(spec, prefix="spec.")


def _spec(spec: dict[Any, Any], prefix: str) -> Fields:
    refuse_unknown(spec, SPEC_FIELDS | KUBERNETES_FIELDS, prefix)
    return validated({key: value for key, value in spec.items() if key in SPEC_FIELDS}, prefix)
