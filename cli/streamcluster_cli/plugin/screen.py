"""`status`: a cluster on one screen. It reads the resource, its Events and its StreamTopics."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.kube_api import KubeApi, Manifest
from streamcluster_bench.report.table import text_console
from streamcluster_bench.report.words import ABSENT, plain
from streamcluster_cli.plugin.clusters import all_of, find_cluster
from streamcluster_cli.plugin.overview import overview
from streamcluster_operator.kinds import EVENT, TOPIC, Kind

_NAMED_TOPICS = 3
_GAP = 2
_NARROWEST_NODE = 12


def show_status(api: KubeApi, name: str | None, output: str | None) -> None:
    if output not in (None, "json"):
        raise BenchmarkError(f"--output: the only format is json, not {output!r}")
    cluster = find_cluster(api, name)
    events = _if_allowed(
        api, EVENT, fieldSelector=f"involvedObject.uid={cluster['metadata']['uid']}"
    )
    seen = overview(cluster, events, _if_allowed(api, TOPIC))
    if output:
        print(json.dumps(seen, indent=2))
    else:
        draw(text_console(), seen, datetime.now(UTC))


def _if_allowed(api: KubeApi, kind: Kind, **query: str) -> list[Manifest] | None:
    try:
        return all_of(api, kind, **query)
    except BenchmarkError:
        return None


def draw(console: Console, seen: Manifest, now: datetime) -> None:
    state = _text("Ready", "green") if seen["ready"] else _text("not Ready", "red")
    console.print(
        Text.assemble(
            _text(f"{seen['namespace']}/{seen['name']}", "bold"),
            " is ",
            state,
            _text(" and paused" if seen["paused"] else "", "yellow"),
            f", with {seen['readyBrokers']} of {seen['wantedBrokers']} brokers",
        )
    )
    if not seen["statusIsCurrent"]:
        console.print("The operator has not seen the latest spec. Is it running?", style="yellow")
    _print_rows(console, _facts(seen))
    if seen["brokers"]:
        console.print()
        _print_brokers(console, seen["brokers"])

    if seen["problems"]:
        console.print("\nBlocked or wrong", style="bold")
        _print_rows(console, _problems(seen["problems"], now))
    elif seen["statusIsCurrent"]:
        console.print("\nNothing is blocked.")

    if seen["events"] is None:
        console.print("\nThe Events could not be read.")
    elif seen["events"]:
        console.print("\nLatest events", style="bold")
        _print_rows(console, [_event(each, now) for each in seen["events"]])


def _text(words: object, style: str = "") -> Text:
    return Text(ABSENT if words is None else plain(str(words)), style)


def _print_rows(console: Console, rows: Sequence[Sequence[Text]]) -> None:
    """The last column takes the room that the others leave."""
    if rows:
        labels = (Column(no_wrap=True) for _ in rows[0][1:])
        table = Table.grid(*labels, Column(overflow="fold"), padding=(0, _GAP))
        for row in rows:
            table.add_row(*row)
        for line in console.render_lines(table, pad=False):
            text = Text.assemble(*((each.text, each.style or "") for each in line))
            text.rstrip()
            console.print(text)


def _facts(seen: Manifest) -> list[list[Text]]:
    facts = {}
    if seen["bootstrapServers"] and len(seen["listeners"]) < 2:
        facts["Bootstrap"] = _text(seen["bootstrapServers"])
    for each in seen["listeners"]:
        login = each["authentication"].replace("tls", "client certificates")
        traits = [each["type"], "TLS" if each["tls"] else "no TLS"]
        traits.append("no authentication" if login == "none" else login)
        traits += [] if each.get("ready") else ["not ready"]
        address = "" if "Bootstrap" in facts else f"{each.get('bootstrapServers', 'no address')}: "
        words = address + ", ".join(traits)
        facts[f"Listener {each['name']}"] = _text(words, "" if each.get("ready") else "yellow")
    behind, offline = seen["underReplicatedPartitions"], seen["offlinePartitions"]
    if behind is not None:
        counts = f"{behind} under-replicated, {offline} offline"
        facts["Partitions"] = _text(counts, "red" if offline else "yellow" if behind else "")
    if (topics := seen["topics"]) and topics["declared"]:
        wrong = [f"{name} ({reason})" for name, reason in topics["notReady"].items()]
        ready = f"{topics['declared'] - len(wrong)} of {topics['declared']} are Ready"
        named = ", ".join(wrong[:_NAMED_TOPICS]) + (", ..." if wrong[_NAMED_TOPICS:] else "")
        facts["Topics"] = _text(f"{ready}; not {named}", "yellow") if wrong else _text(ready)
    return [[_text(label), fact] for label, fact in facts.items()]


def _print_brokers(console: Console, brokers: list[Manifest]) -> None:
    rows = [_broker(each) for each in brokers]
    columns = {name: [_text(name, "bold"), *(row[name] for row in rows)] for name in rows[0]}

    def width(name: str) -> int:
        return max(cell.cell_len for cell in columns[name])

    def excess() -> int:
        return sum(width(name) + _GAP for name in columns) - _GAP - console.width

    if not any(each.get("zone") for each in brokers):
        del columns["ZONE"]
    if excess() > 0 or len({each.get("image") for each in brokers}) == 1:
        del columns["IMAGE"]
    if excess() > 0:
        columns["NODE"] = [_text(cell.plain.partition(".")[0]) for cell in columns["NODE"]]
    if excess() > 0:
        columns.pop("ZONE", None)
    room = max(width("NODE") - excess(), _NARROWEST_NODE)
    # The nodes of one pool differ at the end of their names.
    columns["NODE"] = [
        cell if len(cell) <= room else _text(f"...{cell.plain[3 - room :]}")
        for cell in columns["NODE"]
    ]
    _print_rows(console, list(zip(*columns.values(), strict=True)))


def _broker(broker: Manifest) -> dict[str, Text]:
    behind, pinned = broker.get("catchingUp"), broker.get("pinned")
    leads = f"{broker['leaders']}/{broker['replicas']}" if "leaders" in broker else None
    disk = " ".join(filter(None, (broker.get("disk"), broker.get("capacity"))))
    used = broker.get("diskUsedPercent")
    return {
        "ID": _text(f"{broker['id']}{'*' if broker.get('controller') else ''}"),
        "STATE": _state(broker),
        "NODE": _text(broker.get("node")),
        "ZONE": _text(broker.get("zone")),
        "LEADS": _text(leads),
        "LAGGING": _text(behind, "yellow" if behind else ""),
        "PINNED": _text(None if pinned is None else "yes" if pinned else "no"),
        "DISK": _text(disk or None),
        "USED": _text(None if used is None else f"{used}%"),
        "IMAGE": _text(broker.get("image", ABSENT).rpartition("/")[2]),
    }


def _state(broker: Manifest) -> Text:
    if not broker.get("ready") or broker.get("live") is False:
        return _text("not ready" if broker.get("live") else "down", "red")
    return _text("ready", "green") if broker.get("upToDate") else _text("outdated", "yellow")


def _problems(conditions: list[Manifest], now: datetime) -> list[list[Text]]:
    """One cause often shows in several conditions, and is said once."""
    first: dict[str, Manifest] = {}
    for condition in conditions:
        first.setdefault(condition["message"], condition)
    return [
        [_age(each["lastTransitionTime"], now), _text(_label(each), "yellow"), _text(message)]
        for message, each in first.items()
    ]


def _label(condition: Manifest) -> str:
    return f"{condition['type']}={condition['status']}"


def _event(event: Manifest, now: datetime) -> list[Text]:
    reason = _text(event["reason"], "yellow" if event["type"] == "Warning" else "")
    return [_age(event["time"], now), reason, _text(event["message"])]


def _age(time: str, now: datetime) -> Text:
    seconds = max(int((now - datetime.fromisoformat(time)).total_seconds()), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return _text(f"{seconds // size}{unit}")
    return _text(f"{seconds}s")
