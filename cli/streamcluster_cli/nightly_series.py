"""Runs of one StreamBenchmark manifest, each compared with the series' baseline."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from streamcluster_bench import result_map
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.kube_api import KubeApi, Manifest
from streamcluster_bench.report.comparison import compare
from streamcluster_bench.report.comparison_text import markdown
from streamcluster_bench.report.reading import parse_result
from streamcluster_bench.result import Result, Verdict
from streamcluster_cli.stream_benchmarks import OutOfTimeError, StreamBenchmarks
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.crds import MAX_BENCHMARK_NAME

SERIES_LABEL = f"{GROUP}/nightly"
_SOURCE_ANNOTATION = f"{GROUP}/baseline-of"
_MAX_NAME = MAX_BENCHMARK_NAME - len("-20260101-000000")


class Series:
    def __init__(
        self, api: KubeApi, manifest: Manifest, baseline: str | None, say: Callable[[str], None]
    ) -> None:
        self._name = str(manifest["metadata"].get("name", ""))
        if len(self._name) > _MAX_NAME or not re.fullmatch(r"[a-z][-a-z0-9]*", self._name):
            raise BenchmarkError(
                f"metadata.name must start with a letter and have at most {_MAX_NAME} "
                "lower-case letters, digits and dashes, since each run adds its time to it"
            )
        self._baseline = baseline or f"{self._name}-baseline"
        if not re.fullmatch(r"[a-z0-9][-a-z0-9.]*", self._baseline):
            raise BenchmarkError(f"--baseline: {baseline!r} is not the name of a ConfigMap")
        self._api = api
        self._benchmarks = StreamBenchmarks(api)
        self._manifest = manifest
        self._say = say

    def run(self, keep: int, seconds: float) -> bool:
        """Whether the run was sustained, and no worse than the baseline."""
        baseline = self._read_baseline()
        name = self._start()
        # Before the run, so that the history is bounded however this process ends.
        self._prune(keep, spare=name)
        try:
            ended = self._benchmarks.follow(name, self._say, seconds)
        except OutOfTimeError:
            self._benchmarks.delete(name)  # or it would load the cluster by day
            raise
        document = self._benchmarks.result_of(ended)
        result = parse_result(document)
        sustained = result.verdict is Verdict.SUSTAINED
        if baseline:
            comparison = compare([("baseline", baseline), (name, result)])
            self._say(markdown(comparison))
            return sustained and not comparison.regressions and not comparison.unmatched
        if sustained:
            marked = {"metadata": {"annotations": {_SOURCE_ANNOTATION: name}}}
            self._api.merge(self._baseline_path, result_map.pack(document) | marked)
            self._say(f"{name} is now the baseline, in ConfigMap {self._baseline}")
        else:
            self._say("there is no baseline yet, and only a sustained run becomes one")
        return sustained

    @property
    def _baseline_path(self) -> str:
        return self._api.path("configmaps", self._baseline)

    def _read_baseline(self) -> Result | None:
        """Before the run, so that a baseline that cannot be used costs no night."""
        try:
            empty = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": self._baseline}}
            config_map = self._api.get(self._baseline_path) or self._api.create(
                self._api.path("configmaps"), empty
            )
            document = result_map.unpack(config_map)
            return parse_result(document) if document else None
        except BenchmarkError as error:
            raise BenchmarkError(f"the baseline in ConfigMap {self._baseline}: {error}") from None

    def _start(self) -> str:
        name = f"{self._name}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
        given = self._manifest["metadata"]
        labels = given.get("labels", {}) | {SERIES_LABEL: self._name}
        metadata = given | {"name": name, "namespace": self._api.namespace, "labels": labels}
        self._benchmarks.create(self._manifest | {"metadata": metadata})
        self._say(f"created StreamBenchmark {name}")
        return name

    def _prune(self, keep: int, spare: str) -> None:
        runs = self._benchmarks.labelled(SERIES_LABEL, self._name)
        older = [name for each in runs if (name := each["metadata"]["name"]) != spare]
        for name in older[keep - 1 :]:
            self._benchmarks.delete(name)
            self._say(f"deleted StreamBenchmark {name}")
