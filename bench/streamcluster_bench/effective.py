"""A spec's effective settings: laid over its preset, and with all that was left open decided."""

import json
import re

from streamcluster_bench import durations, presets
from streamcluster_bench.combinations import check_combinations, check_workers
from streamcluster_bench.cores import usable_cores
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.layers import Fields, fields_of, overlay
from streamcluster_bench.peers.catalog import PEERS
from streamcluster_bench.spec import ALTERNATIVES, BenchmarkSpec

MIN_ISR = "min.insync.replicas"
_CLIENT_SECURITY = re.compile(r"^(sasl|ssl|security)\.|password|secret|jaas", re.IGNORECASE)
_ORDER = [field.alias or name for name, field in BenchmarkSpec.model_fields.items()]
_NOT_WORKLOAD = {
    "preset",
    "bootstrapServers",
    "thresholds",
    "maxBytes",
    "maxPartitions",
    "scaleDown",
}


def effective_settings(spec: BenchmarkSpec) -> Fields:
    given = fields_of(spec) | {"preset": spec.preset}
    chosen = overlay(_preset(spec), given)
    chosen.setdefault("idempotent", chosen["acks"] == "all")
    _refuse_secrets(chosen["topicConfig"])
    check_combinations(chosen)

    if "topic" in chosen:
        chosen |= {"topicConfig": {}, "commitInterval": "0s"}
    else:
        _fit_min_isr(chosen, given)
        if not chosen["echo"]:
            check_workers(chosen["workers"], chosen["topics"], chosen["partitions"])
    if chosen["driver"] == "disk":
        shards = [usable_cores() if each == "cores" else each for each in chosen.get("shards", [1])]
        chosen["shards"] = list(dict.fromkeys(shards))
    if chosen["driver"] in PEERS and not PEERS[chosen["driver"]].can_flush:
        chosen["flush"] = "never"
    if "fault" in chosen:
        chosen["fault"] = _timed_fault(chosen)
    return {name: chosen[name] for name in _ORDER if name in chosen}


def departures(spec: BenchmarkSpec) -> list[str]:
    """How the user changed the preset's workload."""
    preset = _preset(spec)
    others = {one: other for pair in ALTERNATIVES for one, other in (pair, pair[::-1])}
    found = []
    for name, value in fields_of(spec).items():
        if name == "topicConfig":
            found += [
                f"{key}={setting}"
                for key, setting in value.items()
                if preset[name].get(key) != setting
            ]
        elif name in _NOT_WORKLOAD or preset.get(name) == value:
            continue
        elif name in preset:
            found.append(f"{name} {shown(value)} (preset: {shown(preset[name])})")
        elif other := others.get(name):
            found.append(f"{name} {shown(value)} (preset: {other} {shown(preset[other])})")
        else:
            found.append(f"{name} {shown(value)}")
    return found


def shown(value: object) -> str:
    """As in YAML."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _preset(spec: BenchmarkSpec) -> Fields:
    return overlay(presets.fields(presets.DEFAULTS), presets.fields(spec.preset))


def _refuse_secrets(config: Fields) -> None:
    """A topic's settings are shown in notes and results."""
    if name := next(filter(_CLIENT_SECURITY.search, config), None):
        raise BenchmarkError(
            f"topicConfig.{re.split('[ =:]', name)[0]} is no setting of a topic; give "
            "--credentials, or credentialsSecret in a StreamBenchmark"
        )


def _fit_min_isr(chosen: Fields, given: Fields) -> None:
    """A minimum ISR above the number of replicas would refuse every write."""
    config, replicas = chosen["topicConfig"], chosen["replicationFactor"]
    if not config[MIN_ISR].isdecimal():
        raise BenchmarkError(f"topicConfig.{MIN_ISR}: {config[MIN_ISR]!r} is not a whole number")
    if int(config[MIN_ISR]) > replicas:
        if MIN_ISR in given.get("topicConfig", {}) and chosen["acks"] == "all":
            raise BenchmarkError(
                f"topicConfig.{MIN_ISR} is {config[MIN_ISR]}, but replicationFactor is "
                f"{replicas}, so no write could be acknowledged; lower the one or raise the other"
            )
        chosen["topicConfig"] = config | {MIN_ISR: str(replicas)}


def _timed_fault(chosen: Fields) -> Fields:
    if "records" in chosen:
        measured = chosen["records"] / (chosen.get("rate") or chosen["rates"][0])
    else:
        measured = durations.seconds(chosen["duration"])
    measured *= chosen["rounds"]
    fault: Fields = {"broker": 0, "at": durations.text(measured / 3)} | chosen["fault"]
    if durations.seconds(fault["at"]) >= measured:
        raise BenchmarkError(
            f"fault.at is {fault['at']}, but the run is measured for only "
            f"{durations.text(measured)}"
        )
    return fault
