"""Refuses fields that are each right but cannot go together."""

from collections.abc import Iterator

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.layers import Fields
from streamcluster_bench.peers.catalog import LARGEST_MESSAGE, PEERS

_SMALLEST_PROTOBUF = 64
_MOST_IDEMPOTENT_IN_FLIGHT = 5
_NEVER_BUSY = ("aiokafka", "aiokafka-batch", "librdkafka", "kafka-perf", "disk")

_Rules = Iterator[tuple[object, str]]
"""Whether each rule is broken, and what the user is then told."""


def check_combinations(chosen: Fields) -> None:
    """`chosen` has the defaults laid under it."""
    for rules in (_disk, _kafka_perf, _peer, _pace, _echo, _given_topic, _fault, _clients):
        for broken, message in rules(chosen):
            if broken:
                raise BenchmarkError(message)


def check_workers(workers: int, topics: int, partitions: int) -> None:
    if workers > max(topics, partitions):
        raise BenchmarkError(
            f"{workers} workers cannot share {topics} topic(s) of {partitions} partition(s); "
            f"lower workers, or use {workers} topics or partitions"
        )


def _needs(chosen: Fields, subject: str, **wanted: object) -> _Rules:
    for name, value in wanted.items():
        found = chosen.get(name)
        if value is None:
            yield found is not None, f"{subject} cannot be used with {name}"
        else:
            difference = f"{str(value).lower()}, not {str(found).lower()}"
            yield found != value, f"{subject} needs {name}: {difference}"


def _disk(chosen: Fields) -> _Rules:
    if chosen["driver"] != "disk":
        yield "shards" in chosen, f"shards is for driver: disk, not {chosen['driver']}"
        return
    yield chosen.get("rate") == "search", "driver: disk needs a number or max as rate, not search"
    yield from _needs(chosen, "driver: disk", rates=None, topic=None, fault=None, backlog=0)
    yield from _needs(chosen, "driver: disk", echo=False, reading="afterwards", workers=1)
    yield from _needs(chosen, "driver: disk", topics=1, replicationFactor=1)


def _kafka_perf(chosen: Fields) -> _Rules:
    if chosen["driver"] == "kafka-perf":
        subject = "driver: kafka-perf"
        yield chosen.get("rate") == "search", f"{subject} needs a number or max as rate, not search"
        yield from _needs(chosen, subject, rates=None, fault=None, echo=False, backlog=0)
        yield from _needs(chosen, subject, topic=None)  # its consumer needs a group of its own
        yield from _needs(chosen, subject, timeCap=None)
        yield from _needs(chosen, subject, topics=1, workers=1, burst=1, payload="bytes")
        yield chosen["flush"] == "both", f"{subject} needs flush: never or always, not both"


def _peer(chosen: Fields) -> _Rules:
    if not (peer := PEERS.get(chosen["driver"])):
        return
    subject = f"driver: {chosen['driver']}"
    yield chosen.get("rate") == "max", f"{subject} needs a number or search as rate, not max"
    yield from _needs(chosen, subject, bootstrapServers=None, topic=None, fault=None, backlog=0)
    yield from _needs(chosen, subject, topics=1, partitions=1, replicationFactor=1, keys=0)
    yield from _needs(chosen, subject, producers=1, consumers=1, subscriptions=1)
    yield from _needs(chosen, subject, reading="live", compression="none")
    yield chosen["flush"] == "always" and not peer.can_flush, f"{subject} cannot flush"
    yield chosen["recordSize"] > LARGEST_MESSAGE, f"{subject} needs a recordSize of at most 1Mi"


def _pace(chosen: Fields) -> _Rules:
    rate = chosen.get("rate")
    if rate == "search":
        yield from _needs(chosen, "rate: search", reading="live")
    if "timeCap" in chosen:
        yield rate == "max", "timeCap needs a number or search as rate, not max"
        yield not chosen.keys() & {"records", "warmupRecords"}, "timeCap needs records to cap"
        yield from _needs(chosen, "timeCap", fault=None, backlog=0)
    if rate == "max":
        yield from _needs(chosen, "rate: max", burst=1)
    if chosen["backlog"]:
        yield rate in {"max", "search"}, f"backlog needs a number as rate, not {rate}"
        yield from _needs(chosen, "backlog", reading="live")
        yield "records" in chosen, "backlog needs duration in place of records"
        yield (
            chosen["backlog"] < chosen["recordSize"],
            f"a backlog of {chosen['backlog']} bytes is less than one record; add a unit, like Gi",
        )


def _echo(chosen: Fields) -> _Rules:
    if chosen["echo"]:
        yield from _needs(chosen, "echo", topic=None, topics=1, subscriptions=1, reading="live")
        yield chosen["workers"] > 2, f"echo needs workers: 1 or 2, not {chosen['workers']}"


def _given_topic(chosen: Fields) -> _Rules:
    if "topic" in chosen:
        yield from _needs(chosen, "an existing topic", flush="never", topics=1)


def _fault(chosen: Fields) -> _Rules:
    if "fault" in chosen:
        yield from _needs(chosen, "fault", reading="live")
        yield chosen.get("rate") == "search", "fault needs a number or max as rate, not search"
        yield len(chosen.get("rates", [])) > 1, "fault needs one rate, not a ladder of rates"
        yield chosen["flush"] == "both", "fault needs flush: never or always, not both"
        yield (
            chosen.get("rate") == "max" and "records" in chosen,
            "fault with rate: max needs duration in place of records",
        )


def _clients(chosen: Fields) -> _Rules:
    if chosen["unixSocket"]:
        yield from _needs(chosen, "unixSocket", driver="native")
    if chosen["driver"] in _NEVER_BUSY:
        yield from _needs(chosen, f"driver: {chosen['driver']}", polling="events")
    yield (
        chosen["payload"] == "protobuf" and chosen["recordSize"] < _SMALLEST_PROTOBUF,
        f"payload: protobuf needs a recordSize of {_SMALLEST_PROTOBUF} or more, "
        f"not {chosen['recordSize']}",
    )
    if chosen["idempotent"]:
        yield from _needs(chosen, "idempotent", acks="all")
        yield (
            chosen["inFlight"] > _MOST_IDEMPOTENT_IN_FLIGHT,
            f"an idempotent producer has at most {_MOST_IDEMPOTENT_IN_FLIGHT} requests in flight, "
            f"not {chosen['inFlight']}; lower inFlight, or set idempotent: false",
        )
