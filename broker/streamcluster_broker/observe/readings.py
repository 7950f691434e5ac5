"""What a shard works out only when its broker is scraped, and the consumer lag that follows."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from streamcluster_broker.observe.histogram import Histogram

# For each shard. The first bounds the series, and the second the time that a scrape takes from it.
MAX_LAG_SERIES = 1000
MAX_LAG_OFFSETS = 20_000

# By topic id and partition. With ids, a deleted topic's or another cluster's offsets match nothing.
Offsets = dict[bytes, dict[int, int]]


class Readings(Struct, kw_only=True):
    shard: int = 0
    # Of the partitions led.
    watermarks: Offsets = {}
    # By group.
    commits: dict[str, Offsets] = {}
    groups_over_limit: int = 0
    # By API name.
    latencies: dict[str, Histogram] = {}
    loop_delays: Histogram | None = None
    # Records that followers lack, by their broker.
    replica_lag: dict[int, int] = {}
    disk_reserve: int = 0


class Lags(NamedTuple):
    # By group and topic name.
    records: dict[tuple[str, str], int]
    omitted_groups: int


def merge_watermarks(parts: Iterable[Offsets]) -> Offsets:
    """During a handover two brokers may both claim a partition; the higher mark is the newer."""
    merged: Offsets = {}
    for part in parts:
        for topic_id, marks in part.items():
            known = merged.setdefault(topic_id, {})
            for index, mark in marks.items():
                known[index] = max(mark, known.get(index, 0))
    return merged


def consumer_lags(
    shards: Iterable[Readings], watermarks: Offsets, topic_names: Mapping[bytes, str]
) -> Lags:
    """A topic with a partition whose end is unknown gets no figure, as any would be too low."""
    records, omitted = {}, 0
    for shard in shards:
        omitted += shard.groups_over_limit
        for group, topics in shard.commits.items():
            is_whole = True
            for topic_id in topics.keys() & topic_names.keys():
                commits, ends = topics[topic_id], watermarks.get(topic_id, {})
                if commits.keys() <= ends.keys():
                    lag = sum(max(ends[index] - offset, 0) for index, offset in commits.items())
                    records[group, topic_names[topic_id]] = lag
                else:
                    is_whole = False
            omitted += not is_whole
    return Lags(records, omitted)
