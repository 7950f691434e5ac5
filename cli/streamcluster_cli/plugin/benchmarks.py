"""`bench` and `report`: a StreamBenchmark from the command line, and its result."""

import re
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import typer
import yaml

from streamcluster_bench.credentials.properties import asks_for_security
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.kube_api import KubeApi, Manifest, RefusedError
from streamcluster_bench.plan import make_plan
from streamcluster_bench.report.commands import write_out
from streamcluster_bench.report.page import render
from streamcluster_bench.report.reading import parse_result
from streamcluster_bench.report.table import print_result
from streamcluster_bench.report.words import plain
from streamcluster_bench.request import requested_fields
from streamcluster_bench.result import Verdict
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_bench.specfile import KUBERNETES_FIELDS, read_layer
from streamcluster_cli.plugin.clusters import NO_CRDS, all_of, checked_name, find_cluster
from streamcluster_cli.stream_benchmarks import StreamBenchmarks, kubernetes_parts, manifest_of
from streamcluster_operator.kinds import BENCHMARK
from streamcluster_operator.resources.crds import MAX_BENCHMARK_NAME

_SUSTAINED, _NOT_SUSTAINED = 0, 1
# The API server adds five characters after the dash.
_LONGEST_STEM = MAX_BENCHMARK_NAME - 6


class Request(NamedTuple):
    preset: str | None
    files: list[Path]
    assignments: list[str]
    cluster: str | None
    # Only if it was given; it wins over a file's.
    namespace: str | None


def run_benchmark(api: KubeApi, request: Request, out: str | None, seconds: float | None) -> int:
    """It is followed for `seconds`, or not at all."""
    if out and seconds is None:
        raise BenchmarkError("--out needs the result, so it cannot go with --detach")
    if out and not Path(out).parent.is_dir():
        raise BenchmarkError(f"cannot write {out}: there is no such folder")
    metadata, fields = _requested(request)
    api.namespace = checked_name(
        request.namespace or metadata.get("namespace", api.namespace), "a namespace"
    )
    is_disk = fields.get("driver", fields.get("preset")) == "disk"
    if "cluster" in fields or not (is_disk or "bootstrapServers" in fields):
        fields["cluster"] = find_cluster(api, fields.get("cluster"))["metadata"]["name"]

    benchmarks = StreamBenchmarks(api)
    name = _create(benchmarks, manifest_of(metadata | {"namespace": api.namespace}, fields))
    if seconds is None:
        typer.echo(name)
        return _SUSTAINED
    try:
        _say(f"Created StreamBenchmark {name}. Ctrl-C stops and deletes it.")
        ended = benchmarks.follow(name, _say, seconds)
    except KeyboardInterrupt:
        benchmarks.delete(name)
        _say(f"Deleted StreamBenchmark {name}.")
        raise
    result = parse_result(benchmarks.result_of(ended))
    if out != "-":
        print_result(result)
    if out:
        write_out(render(result), out, [str(each) for each in request.files])
    return _SUSTAINED if result.verdict is Verdict.SUSTAINED else _NOT_SUSTAINED


def show_report(api: KubeApi, name: str, out: str | None) -> None:
    benchmarks = StreamBenchmarks(api)
    try:
        benchmark = benchmarks.get(checked_name(name, "a StreamBenchmark"))
    except RefusedError:
        raise
    except BenchmarkError:
        all_of(api, BENCHMARK)  # a missing CRD is the better explanation
        raise
    result = parse_result(benchmarks.result_of(benchmark))
    if out:
        write_out(render(result), out, [])
    else:
        print_result(result)


def _requested(request: Request) -> tuple[Manifest, Manifest]:
    """The metadata and the spec. Later layers win, as in `bench run`: preset, files, flags."""
    layers = [read_layer(file) for file in request.files]
    metadata: Manifest = {}
    placement: Manifest = {}
    for parts in filter(None, map(kubernetes_parts, request.files)):
        metadata |= parts[0]
        placement |= parts[1]
    of_the_workload = [each for each in request.assignments if not _places(placement, each)]
    fields = requested_fields(layers, {"preset": request.preset}, of_the_workload)
    make_plan(BenchmarkSpec.model_validate(fields))  # refuses here what the Job would refuse
    for layer in layers:
        if asks_for_security(layer.security):
            if "credentialsSecret" not in placement:
                raise BenchmarkError(
                    "a Job takes no TLS or SASL settings from a driver file; put them in a Secret "
                    "as client.properties, and give --credentials-secret"
                )
            _say("note: the Secret replaces the driver file's TLS and SASL settings.")
        for note in layer.notes:
            _say(f"note: {note}")
        if layer.sample_value is not None:
            _say("note: payloadFile is not used, since the Job cannot read it.")
    if request.cluster:
        placement["cluster"] = request.cluster
        fields.pop("bootstrapServers", None)

    usual = request.files[0].stem if request.files else "quick"
    title = str(metadata.pop("name", None) or fields.get("preset") or usual).lower()
    stem = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "-", title))[:_LONGEST_STEM]
    return metadata | {"generateName": f"{stem.rstrip('-') or 'bench'}-"}, fields | placement


def _places(placement: Manifest, assignment: str) -> bool:
    """Takes an assignment to a field that says where the Job runs."""
    path, _, text = (part.strip() for part in assignment.partition("="))
    name, _, inner = path.partition(".")
    if name not in KUBERNETES_FIELDS or not text:
        return False
    is_text = name in ("cluster", "image", "listener", "credentialsSecret") or (
        inner and name in ("nodeSelector", "labels", "annotations")
    )
    try:
        value = text.strip("\"'") if is_text else yaml.safe_load(text)
    except (yaml.YAMLError, ValueError):
        raise BenchmarkError(f"--set {path}: {text!r} is not valid YAML") from None
    others = placement[name] if isinstance(placement.get(name), dict) else {}
    placement[name] = others | {inner: value} if inner else value
    return True


def _create(benchmarks: StreamBenchmarks, manifest: Manifest) -> str:
    try:
        return str(benchmarks.create(manifest)["metadata"]["name"])
    except RefusedError as error:
        if error.status == HTTPStatus.NOT_FOUND and "namespaces" not in str(error):
            raise BenchmarkError(NO_CRDS) from None
        raise


def _say(text: str) -> None:
    typer.echo(plain(text), err=True)
