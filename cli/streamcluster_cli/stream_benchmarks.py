"""StreamBenchmarks from a client's side: create one, follow it, and fetch its result."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import yaml

from streamcluster_bench import result_map
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.kube_api import KubeApi, Manifest, UnreachableError
from streamcluster_bench.specfile import KUBERNETES_FIELDS, read_layer
from streamcluster_operator.kinds import BENCHMARK
from streamcluster_operator.resources.benchmark import ENDED, StreamBenchmarkSpec
from streamcluster_operator.resources.model import dump, parse

_POLL_SECONDS = 1.0


class OutOfTimeError(BenchmarkError):
    """The benchmark has not ended, and may still run."""


def manifest_from(file: Path) -> Manifest:
    """The file's StreamBenchmark, checked, with quoted numbers as the API server wants them."""
    workload = read_layer(file).fields
    if (parts := kubernetes_parts(file)) is None:
        raise BenchmarkError(f"{file}: expected a manifest with kind: {BENCHMARK.name}")
    metadata, placement = parts
    try:
        return manifest_of(metadata, workload | placement)
    except BenchmarkError as error:
        raise BenchmarkError(f"{file}: {error}") from None


def kubernetes_parts(file: Path) -> tuple[Manifest, Manifest] | None:
    """The metadata, and the spec's fields that `read_layer` skips. None if it is no manifest."""
    try:
        # Read again as kubectl would, since no model knows which values in `affinity` are numbers.
        documents = [e for e in yaml.safe_load_all(file.read_bytes()) if isinstance(e, dict)]
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise BenchmarkError(f"{file}: {' '.join(str(error).split())}") from None
    manifest = next((each for each in documents if each.get("kind") == BENCHMARK.name), None)
    if manifest is None:
        return None
    metadata, given = manifest.get("metadata") or {}, manifest.get("spec") or {}
    if not isinstance(metadata, dict) or not isinstance(metadata.get("labels") or {}, dict):
        raise BenchmarkError(f"{file}: metadata and its labels must be mappings")
    kept = ("name", "namespace", "labels", "annotations")
    return (
        {field: metadata[field] for field in kept if metadata.get(field)},
        {name: given[name] for name in KUBERNETES_FIELDS & given.keys()},
    )


def manifest_of(metadata: Manifest, fields: Manifest) -> Manifest:
    try:
        spec = parse(StreamBenchmarkSpec, fields, "spec")
    except ValueError as error:
        raise BenchmarkError(str(error)) from None
    kind = {"apiVersion": BENCHMARK.api_version, "kind": BENCHMARK.name}
    return kind | {"metadata": metadata, "spec": dump(spec)}


class StreamBenchmarks:
    """Those of one namespace. Every failure is a `BenchmarkError`."""

    def __init__(self, api: KubeApi) -> None:
        self._api = api

    def create(self, manifest: Manifest) -> Manifest:
        return self._api.create(self._path(), manifest)

    def get(self, name: str) -> Manifest:
        if (benchmark := self._api.get(self._path(name))) is None:
            raise BenchmarkError(f"there is no StreamBenchmark {name} in {self._api.namespace}")
        return benchmark

    def labelled(self, label: str, value: str) -> list[Manifest]:
        """The newest first."""
        found = self._api.get(self._path(), labelSelector=f"{label}={value}") or {"items": []}
        return sorted(
            found["items"],
            key=lambda each: (each["metadata"]["creationTimestamp"], each["metadata"]["name"]),
            reverse=True,
        )

    def delete(self, name: str) -> None:
        self._api.delete(self._path(name))

    def follow(self, name: str, say: Callable[[str], None], seconds: float) -> Manifest:
        """Says each change of its standing, and returns the benchmark once it has ended."""
        said = "no operator has seen it"
        for _ in polls(seconds):
            try:
                benchmark = self.get(name)
            except UnreachableError as error:  # the run goes on without the API server
                status, standing = {}, str(error)
            else:
                status = benchmark.get("status", {})
                standing = f"{status['phase']}: {status['message']}" if status else said
            if standing != said:
                say(said := standing)
            if status.get("phase") in ENDED:
                return benchmark
        raise OutOfTimeError(f"{name} did not end within {seconds:g} s; {said}")

    def result_of(self, benchmark: Manifest) -> bytes:
        """The full result as JSON, whatever its verdict."""
        name, status = benchmark["metadata"]["name"], benchmark.get("status", {})
        if "result" not in status:
            raise BenchmarkError(f"{name} has no result: {status.get('message', 'it is new')}")
        place = status.get("resultConfigMap")
        config_map = place and self._api.get(self._api.path("configmaps", place))
        if not (document := config_map and result_map.unpack(config_map)):
            raise BenchmarkError(f"the full result of {name} is not in its ConfigMap")
        return bytes(document)

    def _path(self, name: str = "") -> str:
        return self._api.path(BENCHMARK.plural, name, BENCHMARK.api_version)


def polls(seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    yield
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, _POLL_SECONDS))
        yield
