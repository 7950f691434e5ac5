"""From what was given on the command line to a plan. Later layers win: preset, files, flags."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from streamcluster_bench import yamlfile
from streamcluster_bench.credentials.files import read_properties, read_text
from streamcluster_bench.credentials.layout import BOOTSTRAP
from streamcluster_bench.credentials.properties import CA, PROTOCOL, Properties, credentials_from
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.layers import Fields, Layer, overlay
from streamcluster_bench.plan import Plan, make_plan
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_bench.specfile import read_layer
from streamcluster_bench.validation import validated


def requested_plan(
    files: Sequence[Path] = (),
    flags: Mapping[str, object] | None = None,
    assignments: Sequence[str] = (),
    credentials: Sequence[Path] = (),
    ca: Path | None = None,
) -> Plan:
    """`flags` are by their field's name, None if not given. `assignments` are FIELD=VALUE."""
    layers = [read_layer(path) for path in files]
    fields = requested_fields(layers, flags or {}, assignments)
    security = _security(layers, credentials, ca)
    if BOOTSTRAP in security:
        fields.setdefault("bootstrapServers", security[BOOTSTRAP])
    titles = [layer.title for layer in layers if layer.title]
    if not titles and "preset" not in fields:
        titles = [path.stem for path, layer in zip(files, layers, strict=True) if layer.bare][:1]
    plan = make_plan(BenchmarkSpec.model_validate(fields), titles[-1] if titles else None)
    if plan.driver != "disk":
        plan = replace(plan, credentials=credentials_from(security))
    notes = [note for layer in layers for note in layer.notes]
    return _with_sample(replace(plan, notes=[*plan.notes, *dict.fromkeys(notes)]), layers)


def _security(layers: list[Layer], paths: Sequence[Path], ca: Path | None) -> Properties:
    """Credentials of their own replace all those of the files."""
    sources = [read_properties(path) for path in paths] or [layer.security for layer in layers]
    merged = {name: value for source in sources for name, value in source.items()}
    if ca:
        if merged.get(PROTOCOL, "").upper().endswith("PLAINTEXT"):
            raise BenchmarkError(f"--ca needs TLS, but {PROTOCOL} turns that off")
        merged[CA] = read_text(ca) or "empty"
    return merged


def requested_fields(
    layers: Sequence[Layer], flags: Mapping[str, object], assignments: Sequence[str]
) -> Fields:
    fields: Fields = {}
    for layer in layers:
        fields = overlay(fields, layer.fields)
    fields = overlay(fields, validated(dict(flags)))
    for assignment in assignments:
        fields = _assigned(fields, assignment)
    return fields


def _assigned(fields: Fields, assignment: str) -> Fields:
    path, _, text = (part.strip() for part in assignment.partition("="))
    name, _, inner = path.partition(".")
    if not name or not text:
        raise BenchmarkError(f"--set {assignment!r}: write FIELD=VALUE, like partitions=6")
    try:
        value = yamlfile.value(text)
    except BenchmarkError as error:
        raise BenchmarkError(f"--set {path}: {error}") from None
    try:
        layer = validated({name: {inner: value} if inner else value})
    except BenchmarkError as error:
        raise BenchmarkError(f"--set: {error}") from None
    if name not in layer:  # null takes back what a file set
        return {key: each for key, each in fields.items() if key != name}
    return overlay(fields, layer)


def _with_sample(plan: Plan, layers: list[Layer]) -> Plan:
    samples = [layer.sample_value for layer in layers if layer.title]
    if not samples or samples[-1] is None:
        return plan
    if len(samples[-1]) == plan.record_size and plan.payload == "bytes":
        return replace(plan, sample_value=samples[-1])
    note = "payloadFile is not used, since recordSize or payload was changed."
    return replace(plan, notes=[*plan.notes, note])
