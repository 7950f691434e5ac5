"""An OMB workload file as spec fields."""

from pathlib import Path
from typing import Any

from streamcluster_bench import durations
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.layers import Fields, Layer
from streamcluster_bench.omb.keys import number, truth, unknown_keys
from streamcluster_bench.validation import validated

_AS_THEY_ARE = {
    "topics": "topics",
    "partitions": "partitionsPerTopic",
    "recordSize": "messageSize",
    "subscriptions": "subscriptionsPerTopic",
    "producers": "producersPerTopic",
    "consumers": "consumerPerSubscription",
    "backlogDrainRatio": "backlogDrainRatio",
}
_SOURCES = _AS_THEY_ARE | {
    "rate": "producerRate",
    "warmup": "warmupDurationMinutes",
    "duration": "testDurationMinutes",
    "backlog": "consumerBacklogSizeGB",
    "keys": "keyDistributor",
    "randomShare": "randomBytesRatio",
}
_POOL = "randomizedPayloadPoolSize"
KEYS = frozenset({*_SOURCES.values(), "name", "useRandomizedPayloads", "payloadFile", _POOL})

_OMB_DEFAULTS = {
    "producerRate": 0,
    "warmupDurationMinutes": 1,
    "consumerBacklogSizeGB": 0,
    "keyDistributor": "NO_KEY",
    "useRandomizedPayloads": False,
    "randomBytesRatio": 0,
}
_KEY_COUNTS = {"NO_KEY": 0, "KEY_ROUND_ROBIN": 10_000, "RANDOM_NANO": 10_000}
_FLAT_OUT = 10_000_000


def translate(content: dict[Any, Any], path: Path) -> Layer:
    unused = unknown_keys(content, KEYS, "workload")
    given = _OMB_DEFAULTS | {key: value for key, value in content.items() if value is not None}
    distributor = str(given["keyDistributor"]).strip().upper()
    if distributor not in _KEY_COUNTS:
        choices = ", ".join(_KEY_COUNTS)
        raise BenchmarkError(f"keyDistributor: should be one of {choices} (got {distributor!r})")
    randomized = truth("useRandomizedPayloads", given["useRandomizedPayloads"])

    fields: Fields = {field: given.get(key) for field, key in _AS_THEY_ARE.items()} | _load(given)
    fields["keys"] = _KEY_COUNTS[distributor]
    fields["randomShare"] = given["randomBytesRatio"] if randomized else None
    fields = validated(fields, written=_SOURCES)

    notes, sample = [], None
    if distributor == "RANDOM_NANO":
        notes.append("keyDistributor RANDOM_NANO: the 10,000 keys are taken in turn.")
    if randomized:
        unused += [key for key in (_POOL, "payloadFile") if key in given]
    elif "payloadFile" in given:
        name = str(given["payloadFile"])
        sample = _payload(name, path, fields.get("recordSize"))
        if sample is None:
            notes.append(f"payloadFile {name} was not found, so the values are generated.")
    if unused:
        notes.append(f"Not used from the OMB workload: {', '.join(unused)}.")
    title = " ".join(str(given.get("name", "")).split()) or path.stem
    return Layer(fields, title=title, sample_value=sample, notes=notes)


def _load(given: dict[Any, Any]) -> Fields:
    def amount(field: str) -> float:
        return number(_SOURCES[field], given[_SOURCES[field]])

    rate = amount("rate")
    if rate % 1:
        raise BenchmarkError(f"producerRate: should be a whole number (got {rate})")
    fields: Fields = {
        "rate": "search" if rate == 0 else "max" if rate >= _FLAT_OUT else int(rate),
        "warmup": durations.text(amount("warmup") * 60),
        "backlog": int(amount("backlog") * (1 << 30)),
    }
    if _SOURCES["duration"] in given:
        fields["duration"] = durations.text(amount("duration") * 60)
    return fields


def _payload(name: str, workload: Path, size: int | None) -> bytes | None:
    """OMB looks in the current folder, which in its own tree is the one above the workloads."""
    for folder in (Path(), workload.parent, workload.absolute().parent.parent):
        file = folder / name
        try:
            if not file.is_file():
                continue
            if file.stat().st_size != size:
                raise BenchmarkError(
                    f"payloadFile {name} has {file.stat().st_size} bytes, "
                    f"but messageSize is {size or 'not given'}"
                )
            return file.read_bytes()
        except OSError as error:
            raise BenchmarkError(f"payloadFile {name}: {str(error.strerror).lower()}") from None
    return None
