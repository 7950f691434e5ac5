"""An OMB Kafka driver file as spec fields. Of a setting that is not used only the name is shown."""

import re
from pathlib import Path
from typing import Any

import javaproperties

from streamcluster_bench.credentials.properties import SECURITY_PROPERTIES, anchored
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.layers import Fields, Layer
from streamcluster_bench.omb.keys import number, truth, unknown_keys
from streamcluster_bench.validation import validated

_CLIENT_SECTIONS = ("commonConfig", "producerConfig", "consumerConfig")
KEYS = frozenset(
    {"name", "driverClass", "replicationFactor", "topicConfig", "reset", *_CLIENT_SECTIONS}
)

_PRODUCER = {
    "bootstrap.servers": "bootstrapServers",
    "acks": "acks",
    "enable.idempotence": "idempotent",
    "linger.ms": "linger",
    "batch.size": "batchSize",
    "max.in.flight.requests.per.connection": "inFlight",
    "compression.type": "compression",
}
_CONSUMER = {
    "auto.commit.interval.ms": "commitInterval",
    "max.partition.fetch.bytes": "partitionFetchSize",
    "fetch.min.bytes": "fetchMinSize",
    "fetch.max.wait.ms": "fetchWait",
    "max.poll.records": "pollRecords",
}
_TRANSLATED = {
    "commonConfig": _PRODUCER | _CONSUMER,
    "producerConfig": _PRODUCER,
    "consumerConfig": _CONSUMER,
}
_ALWAYS_SO = {
    ("auto.offset.reset", "earliest"),
    ("enable.auto.commit", "true"),
}
_PROPERTY_NAME = re.compile(r"[a-z][a-z0-9_-]*(\.[a-z0-9_-]+)+|retries")


def translate(content: dict[Any, Any], path: Path) -> Layer:
    sections = {name: _properties(name, content.get(name)) for name in _CLIENT_SECTIONS}
    _refuse_other_systems(content)
    unused = unknown_keys(content, KEYS, "driver")
    fields: Fields = {
        "replicationFactor": content.get("replicationFactor"),
        "topicConfig": _properties("topicConfig", content.get("topicConfig")) or None,
    }
    written, notes = {}, []
    for section, properties in sections.items():
        for name, value in properties.items():
            if field := _TRANSLATED[section].get(name):
                written[field] = f"{section}: {name}"
                fields[field] = _value(written[field], value)
            elif name in SECURITY_PROPERTIES or (name, value.lower()) in _ALWAYS_SO:
                continue
            elif name == "enable.auto.commit" and not truth(f"{section}: {name}", value):
                notes.append(
                    "enable.auto.commit=false makes OMB commit at each poll; "
                    "here offsets are committed every commitInterval."
                )
            else:  # what is no property's name may be the rest of a broken line with a secret
                unused.append(name if _PROPERTY_NAME.fullmatch(name) else f"a line of {section}")
    if "reset" in content:
        notes.append("reset is ignored: a run removes only the topics and groups that it made.")
    if unused:
        notes.append(f"Not used from the OMB driver file: {', '.join(dict.fromkeys(unused))}.")
    security = anchored(_security(sections), path.parent)
    return Layer(validated(fields, written=written), notes=notes, security=security)


def _properties(section: str, text: object) -> dict[str, str]:
    if isinstance(text, dict):
        found = {
            key: str(each).lower() if isinstance(each, bool) else each for key, each in text.items()
        }
    elif isinstance(text, str | None):
        try:
            found = javaproperties.loads(text or "")
        except ValueError:
            raise BenchmarkError(f"{section}: has an invalid \\u escape") from None
    else:
        raise BenchmarkError(f"{section}: should be lines of name=value")
    return {str(name): str(value or "").strip() for name, value in found.items()}


def _value(name: str, text: str) -> object:
    if name.endswith(".ms"):
        return f"{number(name, text):.0f}ms"
    if name.endswith(("batch.size", "fetch.min.bytes")) and text == "0":
        return 1  # a batch holds a record, and a fetch waits for a byte, however low these are
    return text


def _refuse_other_systems(content: dict[Any, Any]) -> None:
    name = str(content.get("driverClass") or "kafka").rpartition(".")[2]
    if "kafka" not in name.lower() and "commonConfig" not in content:
        raise BenchmarkError(f"driverClass is {name}, but only Kafka's driver files can be used")


def _security(sections: dict[str, dict[str, str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for section, properties in sections.items():
        for name in properties.keys() & SECURITY_PROPERTIES:
            if found.setdefault(name, properties[name]) != properties[name]:
                raise BenchmarkError(
                    f"{section}: {name} differs from another section's, "
                    "but all of a run's clients share one set of credentials"
                )
    return found
