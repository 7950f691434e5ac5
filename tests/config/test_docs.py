"""The manual's tables say what the catalogue says. A failure prints the row that is missing."""

import re
from pathlib import Path

from streamcluster_broker.config.broker import BROKER_SETTINGS, LIVE_SETTINGS
from streamcluster_broker.config.group_settings import GROUP_SETTINGS
from streamcluster_broker.config.setting import INT_MAX, LONG_MAX, Setting, spell
from streamcluster_broker.config.throttles import THROTTLE_SETTINGS
from streamcluster_broker.config.topic_settings import TOPIC_SETTINGS
from streamcluster_broker.observe.metrics import BrokerCollector, Snapshot
from streamcluster_broker.settings import BrokerSettings

DOCS = Path(__file__).parents[2] / "docs"


def rows_under(page, heading):
    section = (DOCS / page).read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    return [line for line in section.splitlines() if line.startswith("| `")]


def names_under(page, heading):
    cells = (row.split("|")[1] for row in rows_under(page, heading))
    return sorted(name for cell in cells for name in re.findall("`(.+?)`", cell))


def values(setting: Setting):
    if setting.kind == "boolean":
        return "true, false"
    if setting.choices:
        return ", ".join(setting.choices)
    if setting.maximum in (INT_MAX, LONG_MAX):
        return f"{setting.kind} ≥ {setting.minimum}"
    return f"{setting.minimum} to {setting.maximum}"


def default(setting: Setting):
    return {None: "", LONG_MAX: "2^63-1"}.get(setting.default, spell(setting.default))


def broker_rows():
    return [
        f"| `{name}` | {default(setting)} | {values(setting)} "
        f"| {'yes' if name in LIVE_SETTINGS else 'no'} | {setting.doc} |"
        for name, setting in BROKER_SETTINGS.items()
    ]


def honoured_rows():
    return [
        f"| `{name}` | `{entry.broker_name}` | {entry.setting.doc} |"
        for name, entry in TOPIC_SETTINGS.items()
        if entry.broker_name
    ]


def other_rows():
    return [
        f"| `{name}` | {entry.setting.doc} |"
        for name, entry in TOPIC_SETTINGS.items()
        if not entry.broker_name
    ]


def test_broker_settings():
    assert rows_under("configuration.md", "Broker settings") == broker_rows()


def test_throttles():
    rows = [f"| `{name}` | {setting.doc} |" for name, setting in THROTTLE_SETTINGS.items()]
    assert rows_under("configuration.md", "Throttles") == rows


def test_group_settings():
    rows = [f"| `{name}` | {entry.setting.doc} |" for name, entry in GROUP_SETTINGS.items()]
    assert rows_under("configuration.md", "Group settings") == rows


def test_topic_settings():
    assert rows_under("configuration.md", "Topic settings") == honoured_rows()
    assert rows_under("configuration.md", "Kafka's other topic settings") == other_rows()


def test_fields_of_the_settings_file():
    fields = sorted(BrokerSettings.__struct_encode_fields__)
    assert names_under("configuration.md", "The settings file") == fields


def test_metrics():
    text = BrokerCollector(Snapshot()).render().decode()
    served = re.findall(r"# TYPE streamcluster_(\w+)", text)
    assert names_under("monitoring.md", "Broker metrics") == sorted(served)
