"""Reads a spec from a StreamBenchmark manifest and from flags, and names what is wrong with it."""

import difflib
from collections.abc import Collection, Hashable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.spec import BenchmarkSpec

KIND = "StreamBenchmark"
API_VERSION = "streamcluster.io/v1alpha1"
KUBERNETES_FIELDS = frozenset(
    {
        "affinity",
        "annotations",
        "cluster",
        "image",
        "imagePullSecrets",
        "labels",
        "nodeSelector",
        "priorityClassName",
        "resources",
        "storage",
        "tolerations",
    }
)
"""Spec fields that say where and how the Job runs, and so mean nothing to the run itself."""

_MANIFEST_FIELDS = {"apiVersion", "kind", "metadata", "spec", "status"}
_SPEC_FIELDS = {field.alias or name for name, field in BenchmarkSpec.model_fields.items()}


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_spec(path: Path) -> BenchmarkSpec:
    try:
        return _spec_of(_manifest(path))
    except BenchmarkError as error:
        raise BenchmarkError(f"{path}: {error}") from None


def override(spec: BenchmarkSpec, flags: Mapping[str, str | None]) -> BenchmarkSpec:
    """`spec` with the flags that were given, by their field's camelCase name."""
    given = {name: value for name, value in flags.items() if value is not None}
    return _validate(spec.model_dump(by_alias=True, exclude_none=True) | given, prefix="")


def _manifest(path: Path) -> dict[str, Any]:
    try:
        documents = list(yaml.load_all(path.read_bytes(), _Loader))
    except OSError as error:
        raise BenchmarkError(str(error.strerror).lower()) from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise BenchmarkError(f"{line}{error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise BenchmarkError(f"not YAML text: {str(error).splitlines()[0]}") from None
    found = [each for each in documents if isinstance(each, dict) and each.get("kind") == KIND]
    if len(found) != 1:
        raise BenchmarkError(f"expected one document with kind: {KIND}, found {len(found)}")
    return found[0]


def _spec_of(manifest: dict[str, Any]) -> BenchmarkSpec:
    _refuse_unknown(manifest, _MANIFEST_FIELDS, prefix="")
    if manifest.get("apiVersion", API_VERSION) != API_VERSION:
        raise BenchmarkError(f"apiVersion is {manifest['apiVersion']}, not {API_VERSION}")
    spec = {} if manifest.get("spec") is None else manifest["spec"]
    if not isinstance(spec, dict):
        raise BenchmarkError("spec must be a mapping of fields")
    _refuse_unknown(spec, _SPEC_FIELDS | KUBERNETES_FIELDS, prefix="spec.")
    ours = {key: value for key, value in spec.items() if key in _SPEC_FIELDS and value is not None}
    return _validate(ours, prefix="spec.")


def _refuse_unknown(mapping: dict[Any, Any], known: Collection[str], prefix: str) -> None:
    for key in mapping:
        if key not in known:
            near = difflib.get_close_matches(str(key), known, n=1)
            hint = f"; did you mean {near[0]}?" if near else ""
            raise BenchmarkError(f"unknown field {prefix}{key}{hint}")


def _validate(fields: dict[str, Any], prefix: str) -> BenchmarkSpec:
    try:
        return BenchmarkSpec.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "value_error":
            problem = str(first["ctx"]["error"])
        else:
            problem = f"{first['msg'].removeprefix('Input ')} (got {first['input']!r})"
        raise BenchmarkError(f"{prefix}{'.'.join(map(str, first['loc']))}: {problem}") from None
